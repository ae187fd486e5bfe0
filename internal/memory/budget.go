package memory

import (
	"context"
	"sync"
)

// A Budget bounds the bytes that its shares hold together. One share at a time
// may stand outside it, so that shares which are all still growing never wait
// for each other, and one that exceeds the whole budget can be served.
type Budget struct {
	size int64

	mu   sync.Mutex
	used int64
	// byOwner is the part of used that each owner holds.
	byOwner map[string]int64
	outside *Share
	// freed is closed, and replaced, when there is new room.
	freed chan struct{}
}

// NewBudget returns a Budget of size bytes. One owner may use half of them, so
// that a backend gone wild leaves room for the others.
func NewBudget(size int64) *Budget {
	return &Budget{size: size, byOwner: map[string]int64{}, freed: make(chan struct{})}
}

// A Share is a part of a Budget. The zero Share holds nothing.
type Share struct {
	owner string
	bytes int64
}

// Grow waits until s holds at least n bytes, or ctx ends. A share counts for
// the owner for whom it first grew.
func (b *Budget) Grow(ctx context.Context, s *Share, owner string, n int64) error {
	for {
		freed := b.tryGrow(s, owner, n)
		if freed == nil {
			return nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// tryGrow returns nil, or else what to wait for.
func (b *Budget) tryGrow(s *Share, owner string, n int64) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.bytes == 0 {
		s.owner = owner
	}
	switch more := n - s.bytes; {
	case more <= 0 || b.outside == s:
	case b.used+more <= b.size && b.byOwner[s.owner]+more <= b.size/2:
		b.count(s, more)
	case b.outside == nil:
		b.outside = s
		b.vacate(s)
	default:
		return b.freed
	}
	return nil
}

// Release gives back all that s holds.
func (b *Budget) Release(s *Share) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.outside == s {
		b.outside = nil
	}
	b.vacate(s)
}

func (b *Budget) vacate(s *Share) {
	b.count(s, -s.bytes)
	close(b.freed)
	b.freed = make(chan struct{})
}

func (b *Budget) count(s *Share, more int64) {
	s.bytes += more
	b.used += more
	if b.byOwner[s.owner] += more; b.byOwner[s.owner] == 0 {
		delete(b.byOwner, s.owner)
	}
}
