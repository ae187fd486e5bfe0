package mcp

import (
	"context"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// This file follows each request on stdio from its arrival to its answer.

// answering keeps go-sdk from dropping the answer to a cancelled request. The session
// drops it, and so sees the end of each. go-sdk's transport then never learns the
// protocol version, so the session refuses batches too.
type answering struct{ sdk.Transport }

func (t answering) Connect(ctx context.Context) (sdk.Connection, error) {
	connection, err := t.Transport.Connect(ctx)
	return struct{ sdk.Connection }{connection}, err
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

// settle forgets an open request, and reports whether its answer is still wanted. A 2026
// client wants none once it has cancelled.
func (s *stdioSession) settle(id requestID) (wanted bool) {
	request := s.open[id]
	delete(s.open, id)
	return !request.cancelled || s.version < firstModern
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
