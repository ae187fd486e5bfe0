package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// ServeStdio serves one client, which has no token, until in ends.
func (e *Engine) ServeStdio(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	s := &stdioSession{engine: e, out: out, bypass: newBypass(), open: map[requestID]*openRequest{}}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, exchangeKey{}, &exchange{caller: &s.caller, bypass: s.bypass, restore: s.restore}))
	rest, toSDK := io.Pipe()
	go func() { _ = toSDK.CloseWithError(s.read(ctx, in, toSDK)) }()
	err := e.server.Run(ctx, answering{&sdk.IOTransport{Reader: rest, Writer: s, MaxLineLength: MaxRequestSize}})
	s.mu.Lock() // so that no call starts after this
	cancel()
	s.mu.Unlock()
	s.calls.Wait()
	return errors.Join(err, in.Close(), out.Close())
}

// A stdioSession stands between a client and go-sdk, and takes ordinary reads
// through the direct entrance. Writes stay with go-sdk, which can ask the user.
type stdioSession struct {
	engine *Engine
	caller Caller
	bypass *bypass
	calls  sync.WaitGroup

	writing sync.Mutex
	out     io.Writer

	mu   sync.Mutex
	open map[requestID]*openRequest
	// version is that of the handshake, or else of the first request that names one.
	version string
	// trial is an ordinary request that go-sdk is serving. A result shows that
	// the handshake is done or the profile valid, and makes it the accepted one.
	trial, accepted *trial
}

type trial struct {
	id      requestID
	profile string
}

// firstWithoutBatches is a protocol version.
const firstWithoutBatches = "2025-06-18"

// read serves the lines that it can, and passes the others on.
func (s *stdioSession) read(ctx context.Context, in io.Reader, toSDK io.Writer) error {
	limited := &io.LimitedReader{R: in}
	for lines := bufio.NewReaderSize(limited, smallRequest); ; {
		limited.N = MaxRequestSize + 1 // enough for go-sdk to refuse a longer line
		line, err := lines.ReadBytes('\n')
		if err == nil && len(line) <= MaxRequestSize {
			line, err = s.serve(ctx, line)
		}
		if len(line) > 0 {
			if _, err := toSDK.Write(line); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
}

// serve starts a direct call, or returns what go-sdk is to get for the line. An error ends the session.
func (s *stdioSession) serve(ctx context.Context, line []byte) (forSDK []byte, _ error) {
	m, ordinary := decode(line)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !ordinary {
		message := gjson.Parse(jsonx.Freeze(line))
		if s.version >= firstWithoutBatches && message.IsArray() && message.Get("0.jsonrpc").Exists() {
			return nil, fmt.Errorf("MCP %s has no JSON-RPC batches; send one message on each line", s.version)
		}
		s.noteUnusual(message)
		return line, nil
	}
	s.noteVersion(jsonx.Freeze(jsonx.Unquote(m.version)))
	id, request := idOf(jsonx.Value(m.id)), new(openRequest)
	if s.open[id] != nil {
		return line, nil
	}
	s.open[id] = request
	if s.accepted == nil || s.accepted.profile != m.profile() {
		s.trial = &trial{id, m.profile()}
	} else if s.startDirect(ctx, id, &m) {
		return nil, nil
	}
	if m.arguments != nil {
		line, request.lifted = lift(line, m.arguments, true)
	}
	return line, nil
}

// startDirect starts an open request as a direct call, or returns false.
func (s *stdioSession) startDirect(ctx context.Context, id requestID, m *message) bool {
	o := s.engine.newOrigin(&s.caller)
	if ctx.Err() != nil || m.responses != nil || !o.outlook.onlyReads(m.tool()) {
		return false
	}
	if m.progressToken != nil {
		o.reportProgress(m.progressToken, s.send)
	}
	ctx, cancel := context.WithCancel(ctx)
	s.open[id].cancel = cancel
	s.calls.Go(func() {
		defer cancel()
		defer o.release()
		response, _ := o.direct(ctx, m, make([]part, 0, usualParts))
		s.mu.Lock()
		wanted := s.settle(id)
		s.mu.Unlock()
		if wanted {
			s.send(response)
		}
	})
	return true
}

func (s *stdioSession) send(message []part) {
	_ = s.write(append(message, literal("\n"))) // a client that has gone ends the input too
}

func (s *stdioSession) write(line []part) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return writeParts(s.out, line)
}

// Write takes one whole message from go-sdk.
func (s *stdioSession) Write(message []byte) (int, error) {
	if whole := s.bypass.exchange(message); s.noteSent(gjson.Parse(jsonx.Freeze(message))) {
		return len(message), s.write(whole)
	}
	return len(message), nil
}

// Close leaves the output open for direct calls that are ending.
func (*stdioSession) Close() error { return nil }
