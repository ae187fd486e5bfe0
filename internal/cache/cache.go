// Package cache holds bounded caches with text keys.
//
// All are one instance of otter's generic type. Caddy's use of reflection makes
// the linker keep every method of each instance, a megabyte for a dozen.
package cache

import (
	"encoding/binary"
	"iter"
	"math"
	"time"

	"github.com/maypok86/otter/v2"
)

// Options bound a Cache.
type Options[V any] struct {
	// Size is the most that all entries weigh.
	Size int
	// Weight says what an entry weighs. Default: 1.
	Weight func(key string, value V) int
	// Life says how long an entry stays from when it is set. Default: [Forever].
	Life func(value V) time.Duration
}

// Forever is the Life of an entry that leaves only to make room.
const Forever = 100 * 365 * 24 * time.Hour

// A Cache is safe for concurrent use.
type Cache[V any] struct{ entries *otter.Cache[string, any] }

// New returns an empty Cache.
func New[V any](o Options[V]) *Cache[V] {
	// Evicting later would let a burst exceed the bound, and wake a thread for it.
	options := &otter.Options[string, any]{Executor: func(evict func()) { evict() }}
	if o.Weight == nil {
		options.MaximumSize = o.Size
	} else {
		options.MaximumWeight = uint64(o.Size)
		options.Weigher = func(key string, value any) uint32 { return uint32(min(o.Weight(key, value.(V)), math.MaxInt32)) }
	}
	if o.Life != nil {
		options.ExpiryCalculator = otter.ExpiryWritingFunc(func(e otter.Entry[string, any]) time.Duration {
			return max(o.Life(e.Value.(V)), time.Nanosecond) // otter keeps for ever what has no time left
		})
	}
	return &Cache[V]{otter.Must(options)}
}

// Get returns key's value, if there is one.
func (c *Cache[V]) Get(key string) (V, bool) {
	found, _ := c.entries.GetIfPresent(key)
	value, ok := found.(V)
	return value, ok
}

// Set gives key a value.
func (c *Cache[V]) Set(key string, value V) { c.entries.Set(key, value) }

// Obtain returns key's value, which it makes if there is none. Callers that come
// together may each make one, and all get the same.
func (c *Cache[V]) Obtain(key string, create func() V) V {
	return c.Renew(key, func(V) bool { return true }, create)
}

// Renew is Obtain that also replaces a value that no longer serves.
func (c *Cache[V]) Renew(key string, serves func(V) bool, create func() V) V {
	if held, ok := c.Get(key); ok && serves(held) {
		return held
	}
	fresh := create()
	value, _ := c.entries.Compute(key, func(held any, found bool) (any, otter.ComputeOp) {
		if found && serves(held.(V)) {
			return held, otter.CancelOp
		}
		return fresh, otter.WriteOp
	})
	return value.(V)
}

// Delete removes key's value.
func (c *Cache[V]) Delete(key string) { c.entries.Invalidate(key) }

// Clear removes all values, and reports whether there were any.
func (c *Cache[V]) Clear() bool {
	held := c.Len() > 0
	c.entries.InvalidateAll()
	c.entries.CleanUp()
	return held
}

// Len returns the number of values.
func (c *Cache[V]) Len() int {
	c.entries.CleanUp()
	return c.entries.EstimatedSize()
}

// Values yields each value.
func (c *Cache[V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for value := range c.entries.Values() {
			if !yield(value.(V)) {
				return
			}
		}
	}
}

// Close ends the sweeping of expired entries. The cache stays usable.
func (c *Cache[V]) Close() { c.entries.StopAllGoroutines() }

// AppendKey appends a list to a key, so that no other lists give the same bytes.
func AppendKey(key []byte, texts ...string) []byte {
	key = binary.AppendUvarint(key, uint64(len(texts)))
	for _, text := range texts {
		key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
	}
	return key
}

// Key returns a key that differs for any two lists.
func Key(texts ...string) string { return string(AppendKey(make([]byte, 0, 512), texts...)) }
