package store

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// A Folder is [Files] on this machine's file system, as Caddy's default storage is.
type Folder interface {
	Files
	Filename(name string) string
}

// OnDisk returns files that outlast a power failure, and that [Local.Amend] can
// append to.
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

// Store also syncs the file's name, which the Folder leaves to chance.
func (d disk) Store(ctx context.Context, name string, content []byte) error {
	if err := d.Folder.Store(ctx, name, appendFrame([]byte{framedVersion}, content)); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(d.Filename(name)))
}

// syncFolder does nothing where that is not offered, as on some network drives.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	if err = folder.Sync(); errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		err = nil
	}
	return errors.Join(err, folder.Close())
}

// amend appends a second content without a sync. If that is torn, the first counts.
func (d disk) amend(ctx context.Context, name string, content []byte) error {
	stored, _ := d.Load(ctx, name) // what cannot be read is replaced
	if _, rest, whole := firstFrame(stored); !whole || len(rest) > 0 {
		return d.Store(ctx, name, content)
	}
	file, err := os.OpenFile(d.Filename(name), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(appendFrame(nil, content))
	return errors.Join(err, file.Close())
}

// unframed returns the content that counts, or nil if there is none. It takes
// the files of any storage, since they can be moved from one to another.
func unframed(stored []byte) []byte {
	if !isFramed(stored) {
		return stored
	}
	first, rest, whole := firstFrame(stored)
	if !whole {
		return nil
	}
	if second, _, whole := cutFrame(rest); whole {
		return second
	}
	return first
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
