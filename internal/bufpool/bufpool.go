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
const (
	smallest = 4 << 10
	// largest is the size above which a buffer is left to the garbage collector.
	largest = 8 << 20
)

// classes has four sizes to each doubling, which wastes a fifth at most.
var classes = func() (sizes []int) {
	for size := smallest; size <= largest; size += 1 << (bits.Len(uint(size)) - 3) {
		sizes = append(sizes, size)
	}
	return sizes
}()

var pools = make([]sync.Pool, len(classes))

// ErrTooLarge is returned by Read past its limit.
var ErrTooLarge = errors.New("larger than the limit")

// A Buffer is a slice to append to. Keep B current, so that growth is recycled.
type Buffer struct{ B []byte }

// Get returns an empty buffer with room for size bytes.
func Get(size int) *Buffer {
	if size > largest {
		memory.MakeRoom(int64(size))
		return &Buffer{B: make([]byte, 0, size)}
	}
	class, _ := slices.BinarySearch(classes, size)
	if b, ok := pools[class].Get().(*Buffer); ok {
		return b
	}
	return &Buffer{B: make([]byte, 0, classes[class])}
}

// Release recycles b. Nothing may refer to its bytes afterwards.
func (b *Buffer) Release() {
	if size := cap(b.B); size >= smallest && size <= largest {
		above, _ := slices.BinarySearch(classes, size+1)
		b.B = b.B[:0]
		pools[above-1].Put(b)
	}
}

// Keep returns bytes of a buffer in a form that outlives its release.
func Keep(b []byte) []byte {
	if cap(b) > largest && len(b) > cap(b)/2 { // never recycled, and not mostly unused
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
