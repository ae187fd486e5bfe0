// Package bufpool recycles the byte buffers of calls.
package bufpool

import (
	"errors"
	"io"
	"math/bits"
	"slices"
	"sync"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
)

// Buffers are pooled by size, so that a small call never holds a large one.
// Those above the largest class are left to the garbage collector.
const (
	minShift = 12 // 4 KiB
	maxShift = 23 // 8 MiB
)

var pools [maxShift - minShift + 1]sync.Pool

// ErrTooLarge is returned by Read past its limit.
var ErrTooLarge = errors.New("larger than the limit")

// A Buffer is a slice to append to. Keep B current, so that growth is recycled.
type Buffer struct{ B []byte }

// Get returns an empty buffer with room for size bytes.
func Get(size int) *Buffer {
	shift := max(minShift, bits.Len(uint(max(size, 1)-1)))
	if shift > maxShift {
		_ = memory.Afford(int64(size)) // callers have their bounds; this clears garbage out of the way
		return &Buffer{B: make([]byte, 0, size)}
	}
	if b, ok := pools[shift-minShift].Get().(*Buffer); ok {
		return b
	}
	return &Buffer{B: make([]byte, 0, 1<<shift)}
}

// Release recycles b. Nothing may refer to its bytes afterwards.
func (b *Buffer) Release() {
	if shift := bits.Len(uint(cap(b.B))) - 1; shift >= minShift && cap(b.B) <= 1<<maxShift {
		b.B = b.B[:0]
		pools[shift-minShift].Put(b)
	}
}

// Keep returns bytes of a buffer in a form that outlives its release.
func Keep(b []byte) []byte {
	if cap(b) > 1<<maxShift && len(b) > cap(b)/2 { // never recycled, and not mostly unused
		return b
	}
	return slices.Clone(b)
}

// Read returns all of r in a buffer. size is the expected length, or negative
// if unknown.
func Read(r io.Reader, size, limit int64) (*Buffer, error) {
	if size > limit {
		return nil, ErrTooLarge
	}
	b := Get(int(size) + 1) // one more, to see the end without growing
	for {
		n, err := r.Read(b.B[len(b.B):cap(b.B)])
		b.B = b.B[:len(b.B)+n]
		if int64(len(b.B)) > limit {
			err = ErrTooLarge
		}
		if err == io.EOF {
			return b, nil
		}
		if err != nil {
			b.Release()
			return nil, err
		}
		if len(b.B) == cap(b.B) {
			larger := Get(int(min(4*int64(len(b.B)), limit+1)))
			larger.B = append(larger.B, b.B...)
			b.Release()
			b = larger
		}
	}
}
