package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
)

// A Folder is [Files] on this machine's file system, as Caddy's default storage is.
type Folder interface {
	Files
	Filename(name string) string
}

// OnDisk returns files that suit a write's record, which is stored twice. The
// first content is synced together with its name, which the Folder's own renaming
// leaves to chance. The second is appended without a sync: a power failure can
// only bring back the first.
//
// Such a file holds
//
//	version (1 byte) | one or two of: size (4) | CRC-32 (4) | content
//
// A file of any other version is one content, as the Folder has stored it.
func OnDisk(folder Folder) Files { return disk{folder} }

type disk struct{ Folder }

const (
	framedVersion = 2
	frameHeader   = 4 + 4
)

func (d disk) Store(ctx context.Context, name string, content []byte) error {
	path := d.Filename(name)
	err := create(path, appendFrame([]byte{framedVersion}, content))
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	stored, err := d.Folder.Load(ctx, name)
	if err != nil {
		return err
	}
	if _, rest, whole := firstFrame(stored); !whole || len(rest) > 0 {
		return d.Folder.Store(ctx, name, content)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(appendFrame(nil, content))
	return errors.Join(err, file.Close())
}

func create(path string, content []byte) error {
	open := func() (*os.File, error) { return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) }
	file, err := open()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			file, err = open()
		}
	}
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(path) // what stays is refused as damaged
	}
	return err
}

func (d disk) Load(ctx context.Context, name string) ([]byte, error) {
	stored, err := d.Folder.Load(ctx, name)
	if err != nil || !isFramed(stored) {
		return stored, err
	}
	first, rest, whole := firstFrame(stored)
	if !whole {
		return nil, fmt.Errorf("store: %s is damaged", name)
	}
	if second, _, whole := cutFrame(rest); whole {
		return second, nil
	}
	return first, nil
}

func isFramed(stored []byte) bool { return len(stored) > 0 && stored[0] == framedVersion }

func firstFrame(stored []byte) (content, rest []byte, whole bool) {
	if !isFramed(stored) {
		return nil, nil, false
	}
	return cutFrame(stored[1:])
}

func appendFrame(dst, content []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(content)))
	return append(binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(content)), content...)
}

// cutFrame takes no empty content, since a crash can leave zeros at a file's end.
func cutFrame(frames []byte) (content, rest []byte, whole bool) {
	if len(frames) < frameHeader {
		return nil, nil, false
	}
	size, sum, rest := binary.BigEndian.Uint32(frames), binary.BigEndian.Uint32(frames[4:]), frames[frameHeader:]
	if size == 0 || uint64(size) > uint64(len(rest)) {
		return nil, nil, false
	}
	return rest[:size], rest[size:], crc32.ChecksumIEEE(rest[:size]) == sum
}
