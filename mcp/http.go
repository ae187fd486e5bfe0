package mcp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
)

const (
	versionHeader = "Mcp-Protocol-Version"
	// firstModern is the first protocol version without a handshake.
	firstModern = "2026-07-28"
	// maxProfiles and maxProfileSize bound what is remembered about clients.
	maxProfiles    = 1024
	maxProfileSize = 4096
)

// A Challenger adds to header a demand for a better token, and returns the
// status that goes with it, or 0 if signing in again cannot help.
type Challenger func(header http.Header, caller *Caller, challenge *Challenge) (status int)

// An HTTPServer serves MCP's Streamable HTTP transport, without sessions, to
// callers that have been authenticated.
type HTTPServer struct {
	engine     *Engine
	challenger Challenger
	// plain and streaming are go-sdk's handlers. Only the second sends progress.
	plain, streaming http.Handler
	// clients holds the profiles that go-sdk has accepted. The direct entrance
	// serves no others, and so needs no rule for them.
	clients *cache.Cache[*client]
}

// A client is what go-sdk has made of a profile.
type client struct{ canAsk bool }

// NewHTTPServer returns an HTTPServer for e. challenger may be nil.
func NewHTTPServer(e *Engine, challenger Challenger) *HTTPServer {
	handler := func(plain bool) http.Handler {
		return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return e.server }, &sdk.StreamableHTTPOptions{
			Stateless: true, JSONResponse: plain, PropagateRequestCancellation: true, MaxRequestBodyBytes: MaxRequestSize,
			// It refuses a sidecar's public Host. The handler in front has a list.
			DisableLocalhostProtection: true,
			// It would commit a slow call to status 200, which may yet end in a challenge.
			StreamKeepAlive: -1,
		})
	}
	return &HTTPServer{
		engine: e, challenger: challenger, plain: handler(true), streaming: handler(false),
		clients: cache.New(cache.Options[*client]{Size: maxProfiles}),
	}
}

// Serve answers one request.
func (s *HTTPServer) Serve(w http.ResponseWriter, r *http.Request, caller *Caller) {
	s.serve(w, r, caller, true)
}

func (s *HTTPServer) serve(w http.ResponseWriter, r *http.Request, caller *Caller, direct bool) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "Method Not Allowed", http.StatusMethodNotAllowed)
		return
	}
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	defer body.release()

	m, ordinary := decode(body.B)
	if direct && ordinary && s.serveDirect(w, r, caller, &m) {
		return
	}
	ctx, sent := context.WithCancel(r.Context())
	defer sent()
	if !ordinary && batchSize(body.B) > maxBatch {
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("A batch can hold at most %d requests. Nothing was done.", maxBatch))
		return
	}
	x := &httpExchange{
		ResponseWriter: w, server: s, caller: caller, ctx: ctx, bypass: newBypass(),
		modern: r.Header.Get(versionHeader) >= firstModern,
	}
	if ordinary && m.modern() {
		x.profile = m.profile()
	}
	frame := body.B
	if len(frame) > maxFrame {
		args := m.arguments
		if !ordinary {
			args = argumentsIn(frame)
		}
		if len(frame)-len(args) > maxFrame {
			refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("The request, apart from a tool's arguments, is larger than the limit of %d KiB.", maxFrame>>10))
			return
		}
		body.Buffer = nil // not recycled, since a call can outlive its request
		frame, x.lifted = lift(frame, args, ordinary)
	}
	x.serve(r, frame)
}

// accepted reports which kinds of answer a client takes.
func accepted(header http.Header) (plain, stream bool) {
	values := header["Accept"]
	for _, value := range values {
		value = strings.ToLower(value)
		all := strings.Contains(value, "*/*")
		plain = plain || all || strings.Contains(value, "application/json") || strings.Contains(value, "application/*")
		stream = stream || all || strings.Contains(value, "text/event-stream") || strings.Contains(value, "text/*")
	}
	return plain || len(values) == 0, stream
}

// An httpExchange is one request on its way through go-sdk. As a
// ResponseWriter it adds what go-sdk cannot: a challenge from a tool.
type httpExchange struct {
	http.ResponseWriter
	server *HTTPServer
	caller *Caller
	ctx    context.Context
	bypass *bypass
	modern bool
	// streams is true if the answer is an event stream.
	streams bool
	// profile is the client's, if the request is an ordinary one.
	profile   string
	lifted    lifted
	challenge atomic.Pointer[Challenge]
	started   bool
}

func (x *httpExchange) serve(r *http.Request, body []byte) {
	plain, stream := accepted(r.Header)
	r = r.Clone(context.WithValue(x.ctx, exchangeKey{}, &exchange{caller: x.caller, bypass: x.bypass, restore: x.restore, http: x}))
	r.Body = io.NopCloser(bytes.NewReader(body))
	if plain || stream { // go-sdk insists on both, though it needs only one
		r.Header.Set("Accept", "application/json, text/event-stream")
	}
	if x.streams = stream && (!plain || bytes.Contains(body, []byte(`"progressToken"`))); x.streams {
		x.server.streaming.ServeHTTP(x, r)
	} else {
		x.server.plain.ServeHTTP(x, r)
	}
}

func (x *httpExchange) restore(decoded []byte) Request { return restore(decoded, x.lifted) }

// admit notes that go-sdk has accepted the request's profile.
func (x *httpExchange) admit(capabilities *sdk.ClientCapabilities) {
	if x != nil && x.profile != "" {
		x.server.clients.Set(x.profile, &client{canAsk: canElicit(capabilities)})
	}
}

func (x *httpExchange) WriteHeader(status int) {
	if x.started {
		return
	}
	x.started = true
	if status == http.StatusOK {
		status = x.server.status(x.Header(), x.caller, x.challenge.Load())
	}
	x.ResponseWriter.WriteHeader(status)
}

func (x *httpExchange) Write(p []byte) (int, error) {
	x.WriteHeader(http.StatusOK)
	return len(p), writeParts(x.ResponseWriter, x.bypass.exchange(p))
}

func (x *httpExchange) Flush() {
	x.WriteHeader(http.StatusOK)
	_ = http.NewResponseController(x.ResponseWriter).Flush() // a client that has gone shows at the next write
}

// status returns the HTTP status of a result, and adds any challenge to header.
func (s *HTTPServer) status(header http.Header, caller *Caller, challenge *Challenge) int {
	if challenge != nil && s.challenger != nil {
		if status := s.challenger(header, caller, challenge); status != 0 {
			return status
		}
	}
	return http.StatusOK
}
