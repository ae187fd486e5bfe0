package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"path"
	"sync"
	"time"
)

// Files is durable storage with atomic writes. Caddy's storage is one.
type Files interface {
	Store(ctx context.Context, name string, content []byte) error
	// Load fails with [fs.ErrNotExist] if there is no such file.
	Load(ctx context.Context, name string) ([]byte, error)
	Delete(ctx context.Context, name string) error
	List(ctx context.Context, folder string, recursive bool) ([]string, error)
}

// Local is the default [Store], for one process. Values are kept in files, and
// so outlast the process. Quotas are kept in memory, and outlast a reload.
//
// A value's file is named by the SHA-256 of its key, and holds
//
//	version (1 byte) | expiry (8, Unix milliseconds) | value
//
// which [OnDisk] puts in a frame of its own.
type Local struct {
	files  Files
	quotas *quotas
}

const (
	folder        = "mcp/store"
	fileVersion   = 1
	fileHeader    = 1 + 8
	cleanInterval = time.Hour
)

// During a reload the old and the new configuration each have a Local on the
// same files, so what makes them agree belongs to the process.
var (
	processQuotas quotas
	fileLocks     [256]sync.Mutex
	fileLockSeed  = maphash.MakeSeed()
)

// NewLocal returns a store on files. Run [Local.Clean] beside it.
func NewLocal(files Files) *Local { return &Local{files: files, quotas: &processQuotas} }

func fileName(key string) string {
	sum := sha256.Sum256([]byte(key))
	return path.Join(folder, hex.EncodeToString(sum[:]))
}

// lock stands in for the storage's own locks, which are slow when contended
// and not exclusive when stale.
func lock(name string) *sync.Mutex {
	mu := &fileLocks[maphash.String(fileLockSeed, name)%uint64(len(fileLocks))]
	mu.Lock()
	return mu
}

// Get implements [Store].
func (l *Local) Get(ctx context.Context, key string) ([]byte, error) {
	name := fileName(key)
	defer lock(name).Unlock()
	return l.read(ctx, name)
}

// Put implements [Store].
func (l *Local) Put(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	name := fileName(key)
	defer lock(name).Unlock()
	return l.files.Store(ctx, name, fileContent(value, ttl))
}

// Amend implements [Amender].
func (l *Local) Amend(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	d, onDisk := l.files.(disk)
	if !onDisk {
		return l.Put(ctx, key, value, ttl)
	}
	name := fileName(key)
	defer lock(name).Unlock()
	return d.amend(ctx, name, fileContent(value, ttl))
}

// PutIfAbsent implements [Store].
func (l *Local) PutIfAbsent(ctx context.Context, key string, value []byte, ttl time.Duration) (bool, error) {
	name := fileName(key)
	defer lock(name).Unlock()
	if _, err := l.read(ctx, name); !errors.Is(err, ErrNotFound) {
		return false, err
	}
	err := l.files.Store(ctx, name, fileContent(value, ttl))
	if err != nil {
		_ = l.files.Delete(ctx, name) // it may have failed only to be synced, and would stop the next try
	}
	return err == nil, err
}

// Delete implements [Store].
func (l *Local) Delete(ctx context.Context, key string) error {
	name := fileName(key)
	defer lock(name).Unlock()
	if err := l.files.Delete(ctx, name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Take implements [Store].
func (l *Local) Take(_ context.Context, key string, limits []Limit) (time.Duration, error) {
	return l.quotas.take(key, limits), nil
}

// Shared implements [Store].
func (*Local) Shared() bool { return false }

func (l *Local) read(ctx context.Context, name string) ([]byte, error) {
	stored, err := l.files.Load(ctx, name)
	content := unframed(stored)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, ErrNotFound
	case err != nil:
		return nil, err
	case len(content) < fileHeader || content[0] != fileVersion:
		// Taking it for absent could post a write twice.
		return nil, fmt.Errorf("store: %s is damaged or was written by a newer version", name)
	case time.Now().UnixMilli() >= int64(binary.BigEndian.Uint64(content[1:])):
		return nil, ErrNotFound
	}
	return content[fileHeader:], nil
}

func fileContent(value []byte, ttl time.Duration) []byte {
	content := append(make([]byte, 0, fileHeader+len(value)), fileVersion)
	content = binary.BigEndian.AppendUint64(content, uint64(time.Now().Add(ttl).UnixMilli()))
	return append(content, value...)
}

// Clean deletes expired files, now and then hourly, until ctx ends. What it
// fails to delete is still never read, and is tried again.
func (l *Local) Clean(ctx context.Context) {
	for {
		// A listing that fails part of the way still names files to look at.
		names, _ := l.files.List(ctx, folder, false)
		for i := 0; i < len(names) && ctx.Err() == nil; i++ {
			l.deleteIfExpired(ctx, names[i])
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(cleanInterval):
		}
	}
}

func (l *Local) deleteIfExpired(ctx context.Context, name string) {
	if len(path.Base(name)) != hex.EncodedLen(sha256.Size) {
		return // the storage's temporary file of a write in progress
	}
	defer lock(name).Unlock()
	if _, err := l.read(ctx, name); errors.Is(err, ErrNotFound) {
		_ = l.files.Delete(ctx, name)
	}
}
