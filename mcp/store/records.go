package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"
)

const (
	// RecordTTL is how long the record of a write lasts.
	RecordTTL = 24 * time.Hour
	// RecordsIDSize is the length of what [Records.ID] returns.
	RecordsIDSize = 4
)

// Records holds a line of text for each write, so that none is sent twice.
type Records interface {
	// ID tells these records from another replica's, and from what was there
	// before they were lost.
	ID(ctx context.Context) ([]byte, error)
	// Find fails with [ErrNotFound] or [ErrDamaged] if it has no record to give.
	Find(ctx context.Context, key string) ([]byte, error)
	// Claim stores a record durably unless key has one, and reports whether it did.
	Claim(ctx context.Context, key string, record []byte) (bool, error)
	// Settle replaces a claimed record, and Release deletes it. A power failure
	// may undo either.
	Settle(ctx context.Context, key string, record []byte) error
	Release(ctx context.Context, key string) error
}

// RecordsIn returns records that are values in s.
func RecordsIn(s Store) Records { return storedRecords{s, "write/records"} }

type storedRecords struct {
	store Store
	idKey string
}

func (r storedRecords) ID(ctx context.Context) ([]byte, error) {
	const forGood = 100 * 365 * 24 * time.Hour
	id, err := r.store.Get(ctx, r.idKey)
	if !errors.Is(err, ErrNotFound) {
		return id, err
	}
	id = make([]byte, RecordsIDSize)
	_, _ = rand.Read(id) // it never fails
	if first, err := r.store.PutIfAbsent(ctx, r.idKey, id, forGood); first || err != nil {
		return id, err
	}
	return r.store.Get(ctx, r.idKey)
}

func (r storedRecords) Find(ctx context.Context, key string) ([]byte, error) {
	return r.store.Get(ctx, key)
}

func (r storedRecords) Claim(ctx context.Context, key string, record []byte) (bool, error) {
	return r.store.PutIfAbsent(ctx, key, record, RecordTTL)
}

func (r storedRecords) Settle(ctx context.Context, key string, record []byte) error {
	return r.store.Put(ctx, key, record, RecordTTL)
}

func (r storedRecords) Release(ctx context.Context, key string) error {
	return r.store.Delete(ctx, key)
}
