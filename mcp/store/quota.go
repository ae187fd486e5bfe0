package store

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// Slots is how finely a store divides a quota's window. The uses within one
// slot count as made at the time of the last, so a limit is never exceeded, a
// wait is at most one slot too long, and memory does not grow with the limit.
const Slots = 100

const (
	// maxCounters bounds the pairs of key and window that are in use.
	maxCounters = 100_000
	// forgetInterval is how often idle counters are dropped.
	forgetInterval = 10 * time.Second
)

// quotas counts uses in sliding windows. Its zero value is ready.
type quotas struct {
	mu       sync.Mutex
	counters map[counterKey]*counter
	// Times are offsets from start, which a change of the wall clock leaves alone.
	start  time.Time
	forgot time.Duration
}

type counterKey struct {
	key    string
	window time.Duration
}

// A counter holds the uses within one window, oldest first.
type counter struct {
	slots []slot
	total int
}

type slot struct {
	last time.Duration
	uses int
}

func (q *quotas) take(key string, limits []Limit) (wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.counters == nil {
		q.counters, q.start = map[counterKey]*counter{}, time.Now()
	}
	now := time.Since(q.start)
	if now-q.forgot >= forgetInterval {
		q.forgot = now
		maps.DeleteFunc(q.counters, func(k counterKey, c *counter) bool { return c.expire(now-k.window) == 0 })
	}

	counters := make([]*counter, 0, 4)
	for _, limit := range limits {
		c := q.counters[counterKey{key, limit.Window}]
		if c == nil {
			if len(q.counters) >= maxCounters {
				// Evicting a counter instead would let its quota be exceeded.
				return forgetInterval
			}
			c = new(counter)
			q.counters[counterKey{key, limit.Window}] = c
		}
		counters = append(counters, c)
		wait = max(wait, c.wait(now, limit))
	}
	if wait > 0 {
		return wait
	}
	for i, c := range counters {
		if slices.Index(counters, c) == i { // limits with the same window share a counter
			c.add(now, limits[i].Window/Slots)
		}
	}
	return 0
}

// expire drops the uses made up to cutoff and returns how many are left.
func (c *counter) expire(cutoff time.Duration) int {
	for len(c.slots) > 0 && c.slots[0].last <= cutoff {
		c.total -= c.slots[0].uses
		c.slots = c.slots[1:]
	}
	return c.total
}

// wait returns how long it is until limit allows another use.
func (c *counter) wait(now time.Duration, limit Limit) (wait time.Duration) {
	left := c.expire(now - limit.Window)
	for i := 0; left >= limit.Count && i < len(c.slots); i++ {
		left -= c.slots[i].uses
		wait = c.slots[i].last + limit.Window - now
	}
	return wait
}

func (c *counter) add(now, width time.Duration) {
	c.total++
	if n := len(c.slots) - 1; n >= 0 && c.slots[n].last/width == now/width {
		c.slots[n] = slot{now, c.slots[n].uses + 1}
		return
	}
	c.slots = append(c.slots, slot{now, 1})
}
