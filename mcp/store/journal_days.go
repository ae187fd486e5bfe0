package store

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// A day's file is named by its date in UTC, and by the version of its format.
	daySuffix = ".v1"
	// fullDay is the size of a file that takes no more claims. It bounds both the
	// memory of its index and the time to read it after a start.
	fullDay = 256 << 20
)

// days are the files of a journal. They are only ever appended to, and the last
// line about a key counts.
type days struct {
	folder string
	fullAt int64
	claims keyLocks

	mu sync.Mutex
	// known are in the order of their dates.
	known []*day
	// named is the last file whose name has been synced.
	named fs.FileInfo
}

// A day is the index of one file. It is made only by reading that, so it is the
// same after a restart, and shows what the command line has written meanwhile.
type day struct {
	path    string
	file    fs.FileInfo
	indexed int64
	lines   map[tag]span
}

type span struct{ start, size int64 }

// list finds the days that there are, and deletes those that have expired.
func (d *days) list() error {
	entries, err := os.ReadDir(d.folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var found []*day
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(d.folder, entry.Name())
		date, version, _ := strings.Cut(name, ".v")
		start, err := time.Parse(time.DateOnly, date)
		switch i := slices.IndexFunc(d.known, func(k *day) bool { return k.path == path }); {
		case err != nil || version == "" || strings.Trim(version, "0123456789") != "": // not ours
		case time.Since(start) > 24*time.Hour+RecordTTL:
			_ = os.Remove(path) // it is never read, and is tried again
		case !strings.HasSuffix(name, daySuffix):
			return fmt.Errorf("store: %s was written by a newer version", path)
		case i >= 0:
			found = append(found, d.known[i])
		default:
			found = append(found, &day{path: path})
		}
	}
	d.known = found
	return nil
}

// catchUp indexes the whole lines that have been added to the file.
func (d *day) catchUp() error {
	now, err := os.Stat(d.path)
	if err != nil {
		return err
	}
	if !os.SameFile(now, d.file) || now.Size() < d.indexed {
		*d = day{path: d.path, file: now, lines: map[tag]span{}}
	}
	added := now.Size() - d.indexed
	if added == 0 {
		return nil
	}
	file, err := os.Open(d.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for in := bufio.NewReaderSize(io.NewSectionReader(file, d.indexed, added), int(min(added, 64<<10))); ; {
		part, err := in.ReadSlice('\n')
		t, tagged := tagIn(part)
		size := len(part)
		for ; errors.Is(err, bufio.ErrBufferFull); size += len(part) {
			part, err = in.ReadSlice('\n')
		}
		if err == io.EOF { // the rest of this line may be yet to come
			return nil
		} else if err != nil {
			return err
		}
		if tagged {
			d.lines[t] = span{d.indexed, int64(size - len("\n"))}
		}
		d.indexed += int64(size)
	}
}

// read returns the last record with that tag.
func (d *days) read(t tag) ([]byte, error) {
	path, at, err := d.locate(t)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	line := make([]byte, at.size)
	if _, err := file.ReadAt(line, at.start); err != nil {
		return nil, err
	}
	return recordIn(line, t)
}

func (d *days) locate(t tag) (path string, at span, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.list(); err != nil {
		return "", at, err
	}
	for _, day := range slices.Backward(d.known) {
		if err := day.catchUp(); err != nil {
			return "", at, err
		}
		if at, found := day.lines[t]; found {
			return day.path, at, nil
		}
	}
	return "", at, ErrNotFound
}

// latest returns the day to append to. That is not today if the clock has been set back.
func (d *days) latest() (path string, full bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	path = filepath.Join(d.folder, time.Now().UTC().Format(time.DateOnly)+daySuffix)
	if n := len(d.known) - 1; n >= 0 && d.known[n].path >= path {
		return d.known[n].path, d.known[n].indexed >= d.fullAt
	}
	return path, false
}

// write appends a line, and calls finish on the file. Writes that are synced at
// the same time share the disk's work, since no lock is held.
func (d *days) write(line []byte, finish func(*os.File) error) error {
	if bytes.Count(line, []byte("\n")) > 2 {
		return errors.New("store: a record must be one line")
	}
	path, _ := d.latest()
	if err := os.MkdirAll(d.folder, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(line); err == nil && finish != nil {
		err = finish(file)
	}
	return errors.Join(err, file.Close())
}

// sync makes a file outlast a power failure, with its name.
func (d *days) sync(file *os.File) error {
	info, err := file.Stat()
	if err = errors.Join(err, file.Sync()); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if os.SameFile(info, d.named) && info.Name() == d.named.Name() {
		return nil
	}
	if err = errors.Join(syncFolder(d.folder), syncFolder(filepath.Dir(d.folder))); err == nil {
		d.named = info
	}
	return err
}
