package mcp

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// ServeStdio serves one client, which has no token, until in ends.
func (e *Engine) ServeStdio(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	w := &bypass{WriteCloser: out, mark: rand.Text()}
	ctx = context.WithValue(ctx, exchangeKey{}, &exchange{caller: &Caller{}, stdio: w})
	return e.server.Run(ctx, &sdk.IOTransport{Reader: in, Writer: w, MaxLineLength: MaxRequestSize})
}

// A bypass carries results around go-sdk's encoder, which validates them at
// each level of a message and so costs ten times the rest of a call. go-sdk is
// given short tickets, and the bypass exchanges them as the message is written.
// go-sdk writes an answer to every call, cancelled or not, so none stays behind.
type bypass struct {
	io.WriteCloser
	// mark starts each ticket. It is never written out, so no data can hold it.
	mark   string
	issued atomic.Uint64
	parked sync.Map // of ticket to func(dst []byte) []byte
}

// park returns a ticket for the JSON value that write appends.
func (b *bypass) park(write func(dst []byte) []byte) string {
	number := strconv.FormatUint(b.issued.Add(1), 10)
	b.parked.Store(number, write)
	return b.mark + number
}

// structured returns a ticket for compact JSON.
func (b *bypass) structured(compact []byte) string {
	return b.park(func(dst []byte) []byte { return append(dst, compact...) })
}

// text returns a ticket for a string that holds compact JSON.
func (b *bypass) text(compact []byte) string {
	return b.park(func(dst []byte) []byte { return append(jsonx.AppendEmbedded(append(dst, '"'), compact), '"') })
}

// Write takes one whole message.
func (b *bypass) Write(message []byte) (int, error) {
	out := bufpool.Get(len(message))
	defer out.Release()
	for rest := message; len(rest) > 0; {
		before, ticket, _ := bytes.Cut(rest, []byte(`"`+b.mark))
		ticket, rest, _ = bytes.Cut(ticket, []byte(`"`))
		out.B = append(out.B, before...)
		if write, ok := b.parked.LoadAndDelete(string(ticket)); ok {
			out.B = write.(func([]byte) []byte)(out.B)
		}
	}
	if _, err := b.WriteCloser.Write(out.B); err != nil {
		return 0, err
	}
	return len(message), nil
}
