package store

import (
	"context"
	"errors"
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

// OnDisk returns files that outlast a power failure.
func OnDisk(folder Folder) Files { return disk{folder} }

type disk struct{ Folder }

// Store also syncs the file's name, which the Folder leaves to chance.
func (d disk) Store(ctx context.Context, name string, content []byte) error {
	if err := d.Folder.Store(ctx, name, content); err != nil {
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
