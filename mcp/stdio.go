package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// ServeStdio serves one client, which has no token, until in ends.
func (e *Engine) ServeStdio(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	s := &stdioSession{engine: e, out: out, bypass: newBypass(), running: map[string]context.CancelCauseFunc{}, lifted: map[string]lifted{}}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, exchangeKey{}, &exchange{caller: &s.caller, bypass: s.bypass, restore: s.restore}))
	rest, toSDK := io.Pipe()
	go func() { _ = toSDK.CloseWithError(s.read(ctx, in, toSDK)) }()
	err := e.server.Run(ctx, &sdk.IOTransport{Reader: rest, Writer: s, MaxLineLength: MaxRequestSize})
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

	mu sync.Mutex
	// running holds the direct calls by their ids.
	running map[string]context.CancelCauseFunc
	// lifted holds the arguments of the calls that go-sdk is serving, by their ids.
	lifted map[string]lifted
	// trial is an ordinary request that go-sdk is serving. A result shows that
	// the handshake is done or the profile valid, and makes it the accepted one.
	trial, accepted *trial
}

// A trial holds copies, since the line that they are from may be an upload.
type trial struct{ id, profile string }

// read serves the lines that it can, and passes the others on.
func (s *stdioSession) read(ctx context.Context, in io.Reader, toSDK io.Writer) error {
	limited := &io.LimitedReader{R: in}
	for lines := bufio.NewReaderSize(limited, smallRequest); ; {
		limited.N = MaxRequestSize + 1 // enough for go-sdk to refuse a longer line
		line, err := lines.ReadBytes('\n')
		if err == nil && len(line) <= MaxRequestSize {
			line = s.serve(ctx, line)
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

// serve starts a direct call, or returns what go-sdk is to get for the line.
func (s *stdioSession) serve(ctx context.Context, line []byte) (forSDK []byte) {
	m, ordinary := decode(line)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !ordinary {
		s.noteCancellation(gjson.Parse(jsonx.Freeze(line)))
		return line
	}
	if s.accepted == nil || s.accepted.profile != m.profile() {
		s.trial = &trial{id: string(m.id), profile: m.profile()}
	} else if s.startDirect(ctx, &m) {
		return nil
	}
	if _, taken := s.lifted[string(m.id)]; !taken && m.arguments != nil {
		frame, l := lift(line, m.arguments, true)
		l.modern = m.modern()
		line, s.lifted[string(m.id)] = frame, l
	}
	return line
}

func (s *stdioSession) restore(decoded []byte) Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return restore(decoded, slices.Collect(maps.Values(s.lifted))...)
}

// startDirect starts a direct call, or returns false.
func (s *stdioSession) startDirect(ctx context.Context, m *message) bool {
	o, id := s.engine.newOrigin(&s.caller), string(m.id)
	if ctx.Err() != nil || s.running[id] != nil || m.responses != nil || !o.outlook.onlyReads(m.tool()) {
		return false
	}
	if m.progressToken != nil {
		o.reportProgress(m.progressToken, s.send)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	s.running[id] = cancel
	s.calls.Go(func() {
		defer cancel(nil)
		defer o.release()
		response, _ := o.direct(ctx, m, make([]part, 0, usualParts))
		s.mu.Lock()
		delete(s.running, id)
		s.mu.Unlock()
		if !m.modern() || !errors.Is(context.Cause(ctx), errCancelled) {
			s.send(response)
		}
	})
	return true
}

var errCancelled = fmt.Errorf("by the client: %w", context.Canceled)

func (s *stdioSession) noteCancellation(message gjson.Result) {
	if message.Get("method").Str != "notifications/cancelled" {
		return
	}
	id := message.Get("params.requestId").Raw
	if s.lifted[id].modern {
		delete(s.lifted, id)
	}
	if cancel := s.running[id]; cancel != nil {
		cancel(errCancelled)
	}
}

func (s *stdioSession) send(message []part) {
	message = append(message, literal("\n"))
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = writeParts(s.out, message) // a client that has gone ends the input too
}

// Write takes one whole message from go-sdk.
func (s *stdioSession) Write(message []byte) (int, error) {
	s.noteAnswer(gjson.Parse(jsonx.Freeze(message)))
	s.writing.Lock()
	defer s.writing.Unlock()
	return len(message), s.bypass.write(s.out, message)
}

func (s *stdioSession) noteAnswer(message gjson.Result) {
	id, served := message.Get("id").Raw, message.Get("result").Exists()
	s.mu.Lock()
	defer s.mu.Unlock()
	if served && s.trial != nil && s.trial.id == id {
		s.accepted, s.trial = s.trial, nil
	}
	if served || message.Get("error").Exists() { // a question to the user has an id too
		delete(s.lifted, id)
	}
}

// Close leaves the output open for direct calls that are ending.
func (*stdioSession) Close() error { return nil }
