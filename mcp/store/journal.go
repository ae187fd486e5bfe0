package store

import (
	"context"
	"errors"
	"path"
	"sync"
)

// A Journal is [Records] on this machine's disk, for one process at a time. It
// appends them to a file for each day, which costs a fraction of a file for each.
type Journal struct {
	*days
	// files has the records of a day whose file is full, and those that earlier
	// releases made. Its ID is the journal's own, so that whatever reads the
	// storage without the journal refuses its confirmations.
	files storedRecords
}

// journals holds the *days of each folder. They outlast a reload, during which
// two configurations use them.
var journals sync.Map

// NewJournal returns a journal beside the files that local keeps in storage. Run
// [Journal.Clean] beside it.
func NewJournal(storage Folder, local *Local) *Journal {
	name := storage.Filename(path.Join(folder, "journal"))
	d, _ := journals.LoadOrStore(name, &days{folder: name, fullAt: fullDay})
	return &Journal{d.(*days), storedRecords{local, "write/journal"}}
}

// ID implements [Records].
func (j *Journal) ID(ctx context.Context) ([]byte, error) { return j.files.ID(ctx) }

// Find implements [Records].
func (j *Journal) Find(ctx context.Context, key string) ([]byte, error) {
	record, err := j.read(tagOf(key))
	if errors.Is(err, ErrNotFound) {
		return j.files.Find(ctx, key)
	}
	return record, err
}

// Claim implements [Records].
func (j *Journal) Claim(ctx context.Context, key string, record []byte) (bool, error) {
	defer j.claims.lock(key).Unlock()
	if _, err := j.Find(ctx, key); !errors.Is(err, ErrNotFound) {
		return false, err
	}
	if _, full := j.latest(); full {
		return j.files.Claim(ctx, key, record)
	}
	err := j.write(recordLine(key, record), j.sync)
	if err != nil { // it may have failed only to be synced, and would stop the next try
		_ = j.write(releaseLine(key), nil)
	}
	return err == nil, err
}

// Settle implements [Records].
func (j *Journal) Settle(ctx context.Context, key string, record []byte) error {
	if j.inFile(ctx, key) {
		return j.files.Settle(ctx, key, record)
	}
	return j.write(recordLine(key, record), nil)
}

// Release implements [Records].
func (j *Journal) Release(ctx context.Context, key string) error {
	if j.inFile(ctx, key) {
		return j.files.Release(ctx, key)
	}
	return j.write(releaseLine(key), nil)
}

func (j *Journal) inFile(ctx context.Context, key string) bool {
	_, err := j.files.Find(ctx, key)
	return err == nil
}

// Clean deletes the days that have expired, now and then hourly, until ctx ends.
func (j *Journal) Clean(ctx context.Context) {
	hourly(ctx, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		_ = j.list() // the next write reports it
	})
}
