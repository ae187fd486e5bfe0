package destination

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	firstChunk   = 32 << 10
	largestChunk = 1 << 20
)

// read reads and closes an answer's body, which net/http has decompressed.
func (x *exchange) read(ctx context.Context, answer *http.Response) (*Response, error) {
	defer func() { _ = answer.Body.Close() }()
	limit, size := cmp.Or(x.req.MaxBytes, MaxResponse), answer.ContentLength
	if x.req.Method == http.MethodHead {
		size = 0
	}
	var buffer *bufpool.Buffer
	var err error
	switch {
	case size < 0:
		buffer, err = x.readChunks(ctx, answer.Body, limit)
	case size > limit:
		err = bufpool.ErrTooLarge
	default:
		if err = x.hold(ctx, size, size); err == nil {
			buffer, err = bufpool.Read(answer.Body, size, limit)
		}
	}
	if err != nil {
		if errors.Is(err, bufpool.ErrTooLarge) {
			err = mcp.Errorf(mcp.TooLarge, "The backend's answer is larger than the limit of %s. Ask for fewer rows or fields.", byteCount(limit)).Because(err)
		}
		return nil, err
	}
	return &Response{Status: answer.StatusCode, Header: answer.Header, Body: buffer.B, buffer: buffer}, nil
}

// hold makes room for an answer of size bytes, of which more are yet to be allocated.
func (x *exchange) hold(ctx context.Context, size, more int64) error {
	if x.req.Call != nil {
		return x.req.Call.Hold(ctx, size)
	}
	// The gateway's own documents come one at a time, and may be larger than any answer.
	if err := memory.Afford(more); err != nil {
		return mcp.Errorf(mcp.TooLarge, "The backend's answer cannot be read: %v.", err).Because(err)
	}
	return nil
}

// readChunks reads a body of unknown length, and then joins it in a buffer that
// fits, since a call may keep many.
func (x *exchange) readChunks(ctx context.Context, body io.Reader, limit int64) (*bufpool.Buffer, error) {
	chunks := make([]*bufpool.Buffer, 0, 8)
	defer func() {
		for _, chunk := range chunks {
			chunk.Release()
		}
	}()
	var total int64
	for size, ended := firstChunk, false; !ended; size = min(4*size, largestChunk) {
		// Past half the limit, a buffer of the whole limit is less than a second copy.
		if total > limit/2 && total-largestChunk <= limit/2 && x.hold(ctx, limit, limit) == nil {
			var read []io.Reader
			for _, chunk := range chunks {
				read = append(read, bytes.NewReader(chunk.B))
			}
			return bufpool.Read(io.MultiReader(append(read, body)...), limit, limit)
		}
		if err := x.hold(ctx, total+int64(size), int64(size)); err != nil {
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
	if err := x.hold(ctx, total, total); err != nil {
		return nil, err
	}
	whole := bufpool.Get(int(total))
	for _, chunk := range chunks {
		whole.B = append(whole.B, chunk.B...)
	}
	return whole, nil
}

func byteCount(n int64) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
