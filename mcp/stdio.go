package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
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

// answering keeps go-sdk from dropping the answer to a cancelled request. The session
// drops it, and so sees the end of each. go-sdk's transport then never learns the
// protocol version, so the session refuses batches too.
type answering struct{ sdk.Transport }

func (t answering) Connect(ctx context.Context) (sdk.Connection, error) {
	connection, err := t.Transport.Connect(ctx)
	return struct{ sdk.Connection }{connection}, err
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

// An openRequest has not been answered yet.
type openRequest struct {
	lifted
	// cancel ends a direct call. go-sdk ends its own.
	cancel    context.CancelFunc
	cancelled bool
}

// A requestID is the same however its JSON is written. It is a copy, since the
// line that it is from may be an upload.
type requestID struct {
	text   string
	number int64
}

func idOf(id gjson.Result) requestID {
	switch id.Type {
	case gjson.Number:
		return requestID{number: id.Int()}
	case gjson.String:
		return requestID{text: `"` + id.Str}
	}
	return noID
}

var noID = requestID{text: "null"}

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

// noteUnusual keeps track of cancellations, and of the requests that they can silence.
func (s *stdioSession) noteUnusual(message gjson.Result) {
	method, id := message.Get("method"), idOf(message.Get("id"))
	switch {
	case method.Str == "notifications/cancelled":
		if request := s.open[idOf(message.Get("params.requestId"))]; request != nil {
			if request.cancelled = true; request.cancel != nil {
				request.cancel()
			}
		}
	case method.Exists() && id != noID && s.open[id] == nil:
		s.noteVersion(message.Get("params._meta." + gjson.Escape(sdk.MetaKeyProtocolVersion)).Str)
		s.open[id] = new(openRequest)
	}
}

// noteVersion takes the one in a request's _meta, if any.
func (s *stdioSession) noteVersion(version string) {
	if s.version == "" && version >= firstModern {
		s.version = strings.Clone(version)
	}
}

func (s *stdioSession) restore(decoded []byte) Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	var candidates []lifted
	for _, request := range s.open {
		candidates = append(candidates, request.lifted)
	}
	return restore(decoded, candidates...)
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

// settle forgets an open request, and reports whether its answer is still wanted. A 2026
// client wants none once it has cancelled.
func (s *stdioSession) settle(id requestID) (wanted bool) {
	request := s.open[id]
	delete(s.open, id)
	return !request.cancelled || s.version < firstModern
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

// noteSent settles the request that go-sdk answers, if any, and reports whether
// the client wants the message.
func (s *stdioSession) noteSent(message gjson.Result) (wanted bool) {
	id, served := idOf(message.Get("id")), message.Get("result").Exists()
	answers := served || message.Get("error").Exists() // a question to the user has an id too
	s.mu.Lock()
	defer s.mu.Unlock()
	if agreed := message.Get("result.protocolVersion").Str; agreed != "" {
		s.version = strings.Clone(agreed)
	}
	if served && s.trial != nil && s.trial.id == id {
		s.accepted, s.trial = s.trial, nil
	}
	return !answers || s.open[id] == nil || s.open[id].cancel != nil || s.settle(id)
}

// Close leaves the output open for direct calls that are ending.
func (*stdioSession) Close() error { return nil }
