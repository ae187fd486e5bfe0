package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/sync/semaphore"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
)

// MaxRequestSize is the size of the largest request, in bytes.
const MaxRequestSize = 50 << 20

const (
	// smallRequest is the size up to which requests are not counted.
	smallRequest = 64 << 10
	// maxInFlight bounds the bytes of all larger requests in the process.
	maxInFlight = 64 << 20
	// maxQueueing is how long such a request waits for room.
	maxQueueing = 5 * time.Second
	// A client gets slowClient, and a second more for each slowestRate bytes, to
	// send its request.
	slowClient  = 30 * time.Second
	slowestRate = 64 << 10
)

var (
	inFlight = semaphore.NewWeighted(maxInFlight)
	errBusy  = errors.New("too many large requests")
)

// A body is a request's bytes and its share of maxInFlight.
type body struct {
	*bufpool.Buffer
	reserved int64
}

func (b *body) release() {
	if b.Buffer != nil {
		b.Release()
	}
	if b.reserved > 0 {
		inFlight.Release(b.reserved)
	}
}

// A pacedReader fails once a client has fallen behind the slowest rate. Caddy
// ends a transfer that stalls, but one that trickles would hold its share of
// maxInFlight for ever.
type pacedReader struct {
	io.Reader
	deadline time.Time
}

func (r *pacedReader) Read(p []byte) (int, error) {
	if time.Now().After(r.deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	n, err := r.Reader.Read(p)
	r.deadline = r.deadline.Add(time.Duration(n) * time.Second / slowestRate)
	return n, err
}

// readBody reads a request within the limits, or refuses it.
func readBody(w http.ResponseWriter, r *http.Request) (b body, ok bool) {
	err := b.read(r)
	switch {
	case err == nil:
		return b, true
	case errors.Is(err, bufpool.ErrTooLarge):
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("The request is larger than the limit of %d MiB, base64 included.", MaxRequestSize>>20))
	case errors.Is(err, errBusy):
		w.Header().Set("Retry-After", "5")
		refuse(w, http.StatusServiceUnavailable, fmt.Sprintf("Other requests fill the limit of %d MiB in flight. Nothing was done. Try again.", maxInFlight>>20))
	case errors.Is(err, os.ErrDeadlineExceeded):
		// net/http would wait for the rest, both before the answer and after it.
		w.Header().Set("Connection", "close")
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
		refuse(w, http.StatusRequestTimeout, "The request arrived too slowly.")
	default:
		refuse(w, http.StatusBadRequest, "The request broke off.")
	}
	b.release()
	return body{}, false
}

func (b *body) read(r *http.Request) (err error) {
	if r.ContentLength > MaxRequestSize {
		return bufpool.ErrTooLarge
	}
	paced := &pacedReader{r.Body, time.Now().Add(slowClient)}
	if r.ContentLength <= smallRequest {
		b.Buffer, err = bufpool.Read(io.LimitReader(paced, smallRequest+1), r.ContentLength, smallRequest+1)
		if err != nil || len(b.B) <= smallRequest {
			return err
		}
	}
	return b.readLarge(r, paced)
}

// readLarge reads the rest of a large request, once there is room for it. One
// of unknown length must count as the largest.
func (b *body) readLarge(r *http.Request, rest io.Reader) (err error) {
	weight := r.ContentLength
	if start := b.Buffer; start != nil {
		defer start.Release()
		b.Buffer, weight, rest = nil, MaxRequestSize, io.MultiReader(bytes.NewReader(start.B), rest)
	}
	ctx, cancel := context.WithTimeout(r.Context(), maxQueueing)
	defer cancel()
	if inFlight.Acquire(ctx, weight) != nil {
		return errBusy
	}
	b.reserved = weight
	memory.Reclaim(r.ContentLength) // an upload comes twice, for its preview and to be sent
	if b.Buffer, err = bufpool.Read(rest, r.ContentLength, MaxRequestSize); err != nil {
		return err
	}
	b.reserved = int64(len(b.B))
	inFlight.Release(weight - b.reserved)
	return nil
}

// refuse answers a request that was never decoded, and so has no id.
func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":null,"error":%s}`, mustMarshal(jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: message}))
}
