package destination

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/retry"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	// processMemory bounds the bytes of all answers in flight. One link may use
	// linkMemory of it, so that a backend gone wild leaves room for the others.
	// That is twice the largest answer, which is held twice while it is joined.
	processMemory = linkMemory + MaxResponse
	linkMemory    = 2*MaxResponse + largestChunk
	// smallAnswer is not counted: max_concurrent bounds those well enough.
	smallAnswer  = 256 << 10
	firstChunk   = 32 << 10
	largestChunk = 1 << 20
	awaitMemory  = 2 * time.Second
)

var (
	memory      = semaphore.NewWeighted(processMemory)
	errNoMemory = errors.New("too many large answers are in flight")
)

// A reservation is a share of the memory for answers. Without a link it is free.
type reservation struct {
	link    *semaphore.Weighted
	bytes   int64
	cleanup runtime.Cleanup
}

// resize makes the reservation hold n bytes.
func (r *reservation) resize(ctx context.Context, n int64) error {
	if n <= smallAnswer {
		n = 0
	}
	more := min(n, linkMemory) - r.bytes
	switch {
	case r.link == nil || more == 0:
		return nil
	case more < 0:
		r.link.Release(-more)
		memory.Release(-more)
	default:
		ctx, cancel := context.WithTimeout(ctx, awaitMemory)
		defer cancel()
		err := r.link.Acquire(ctx, more)
		if err == nil {
			if err = memory.Acquire(ctx, more); err != nil {
				r.link.Release(more)
			}
		}
		if err != nil {
			return retry.Later(mcp.BackendUnavailable, awaitMemory, "The gateway is holding as many large answers as it has memory for.").Because(errNoMemory)
		}
	}
	r.bytes += more
	return nil
}

func (r *reservation) release() {
	if r != nil && r.bytes > 0 {
		r.cleanup.Stop()
		r.link.Release(r.bytes)
		memory.Release(r.bytes)
		r.bytes = 0
	}
}

// read reads and closes an answer's body, which net/http has decompressed.
func (x *exchange) read(ctx context.Context, answer *http.Response) (*Response, error) {
	defer func() { _ = answer.Body.Close() }()
	limit, size := cmp.Or(x.req.MaxBytes, MaxResponse), answer.ContentLength
	if x.req.Method == http.MethodHead {
		size = 0
	}
	// The gateway's own documents come one at a time, and may exceed the bound.
	var held reservation
	if x.req.Call != nil {
		held.link = x.link.memory
	}
	var buffer *bufpool.Buffer
	var err error
	switch {
	case size < 0:
		buffer, err = readChunks(ctx, answer.Body, limit, &held)
	case size > limit:
		err = bufpool.ErrTooLarge
	default:
		if err = held.resize(ctx, size); err == nil {
			buffer, err = bufpool.Read(answer.Body, size, limit)
		}
	}
	if err != nil {
		held.release()
		if errors.Is(err, bufpool.ErrTooLarge) {
			err = mcp.Errorf(mcp.TooLarge, "The backend's answer is larger than the limit of %s. Ask for fewer rows or fields.", byteCount(limit)).Because(err)
		}
		return nil, err
	}
	resp := &Response{Status: answer.StatusCode, Header: answer.Header, Body: buffer.B, buffer: buffer}
	if held.bytes > 0 {
		// A panic or a plugin may skip Release, and must not shrink the bound for good.
		resp.reservation = new(held)
		resp.reservation.cleanup = runtime.AddCleanup(resp.reservation, func(lost reservation) { lost.release() }, held)
	}
	return resp, nil
}

// readChunks reads a body of unknown length. It makes one large buffer only
// once the body has ended within the limit, which a gzip bomb never does.
func readChunks(ctx context.Context, body io.Reader, limit int64, held *reservation) (*bufpool.Buffer, error) {
	chunks := make([]*bufpool.Buffer, 0, 8)
	defer func() {
		for _, chunk := range chunks {
			chunk.Release()
		}
	}()
	var total int64
	for size, ended := firstChunk, false; !ended; size = min(4*size, largestChunk) {
		if err := held.resize(ctx, total+int64(size)); err != nil {
			return nil, err
		}
		chunk := bufpool.Get(size)
		chunks = append(chunks, chunk)
		for !ended && len(chunk.B) < size {
			n, err := body.Read(chunk.B[len(chunk.B):size])
			chunk.B, total, ended = chunk.B[:len(chunk.B)+n], total+int64(n), err == io.EOF
			if total > limit {
				return nil, bufpool.ErrTooLarge
			}
			if err != nil && !ended {
				return nil, err
			}
		}
	}
	if only := chunks[0]; len(chunks) == 1 {
		chunks = nil
		return only, nil
	}
	if err := held.resize(ctx, 2*total); err != nil {
		return nil, err
	}
	whole := bufpool.Get(int(total))
	for _, chunk := range chunks {
		whole.B = append(whole.B, chunk.B...)
	}
	return whole, held.resize(ctx, total)
}

func byteCount(n int64) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
