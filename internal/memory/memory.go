// Package memory keeps the process within its memory limit, which Caddy takes
// from the container or the machine unless GOMEMLIMIT gives one.
package memory

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// trifle is the size up to which the margin above the limit will do.
const trifle = 8 << 20

// ErrShort is wrapped by the error of Afford.
var ErrShort = errors.New("give the gateway more memory")

// Limit returns the limit in bytes.
func Limit() int64 { return debug.SetMemoryLimit(-1) }

// Afford returns an error unless n more bytes fit within the limit. It collects
// garbage if that is in the way: Go would do so only after the allocation.
func Afford(n int64) error {
	if n <= trifle || n <= free() {
		return nil
	}
	collect()
	if left := free(); n > left {
		return fmt.Errorf("it needs about %d MiB of memory, and %d MiB are free; %w", n>>20, max(left, 0)>>20, ErrShort)
	}
	return nil
}

// MakeRoom collects garbage before a large allocation that would fill more than
// a quarter of the limit. It can then take the place of one before it: large blocks
// between others leave holes that count against a limit on the address space.
func MakeRoom(n int64) {
	if n <= trifle || n <= free()-Limit()/4*3 {
		return
	}
	if collect(); n > free()-Limit()/2 {
		shed()
	}
}

// Reclaim collects garbage before a large allocation that is likely to repeat one
// before it, where Go would wait for the heap to double. It does nothing if that
// would cost more than the job.
func Reclaim(n int64) {
	if n > trifle && n > measure("/gc/scan/heap:bytes")[0] {
		runtime.GC()
	}
}

// caches holds the functions given to Sheds.
var caches struct {
	sync.Mutex
	empty []func() bool
}

// Sheds names a cache that gives way when memory runs short. empty reports
// whether it held anything.
func Sheds(empty func() bool) {
	caches.Lock()
	defer caches.Unlock()
	caches.empty = append(caches.empty, empty)
}

func shed() {
	caches.Lock()
	defer caches.Unlock()
	for _, empty := range caches.empty {
		if empty() {
			collect()
		}
	}
}

func collect() {
	runtime.GC()
	runtime.GC() // pools give up their buffers at the second
}

func free() int64 {
	sizes := measure("/memory/classes/total:bytes", "/memory/classes/heap/released:bytes", "/memory/classes/heap/free:bytes")
	return Limit() - (sizes[0] - sizes[1] - sizes[2])
}

// measure reads metrics of the runtime, all at one moment.
func measure(names ...string) []int64 {
	samples, values := make([]metrics.Sample, len(names)), make([]int64, len(names))
	for i, name := range names {
		samples[i].Name = name
	}
	metrics.Read(samples)
	for i, sample := range samples {
		values[i] = int64(sample.Value.Uint64())
	}
	return values
}
