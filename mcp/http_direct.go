package mcp

import (
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

var (
	supportedVersions = sdk.SupportedProtocolVersions()

	// Header values are shared, to save an allocation for each.
	plainType = []string{"application/json"}
	noCache   = []string{"no-cache, no-transform"}
)

// serveDirect takes an ordinary request through the direct entrance, or leaves
// it to go-sdk by returning false.
func (s *HTTPServer) serveDirect(w http.ResponseWriter, r *http.Request, caller *Caller, m *message) bool {
	plain, stream := accepted(r.Header)
	if !plain || !ordinaryHeaders(r.Header, m) {
		return false
	}
	o := s.engine.newOrigin(caller)
	defer o.release()
	if m.modern() {
		client, known := s.clients.Get(m.profile())
		if !known {
			return false
		}
		o.canAsk = client.canAsk
	}
	var events *eventStream
	if m.progressToken != nil && stream {
		events = &eventStream{w: w}
		o.reportProgress(m.progressToken, events.send)
	}
	response, challenge := o.direct(r.Context(), m, make([]part, 0, usualParts))
	switch {
	case response == nil:
		return false
	case events != nil && events.started:
		events.send(response)
	default:
		header := w.Header()
		header["Content-Type"], header["Cache-Control"] = plainType, noCache
		header["Content-Length"] = []string{strconv.Itoa(sizeOf(response))}
		w.WriteHeader(s.status(header, caller, challenge))
		_ = writeParts(w, response) // a client that has gone cannot be told
	}
	return true
}

// An eventStream starts with the first notification. Calls that report no
// progress stay plain JSON, which every client reads.
type eventStream struct {
	w       http.ResponseWriter
	started bool
}

func (s *eventStream) send(message []part) {
	if !s.started {
		s.started = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("X-Accel-Buffering", "no")
		s.w.Header()["Cache-Control"] = noCache
	}
	event := slices.Concat([]part{literal("event: message\ndata: ")}, message, []part{literal("\n\n")})
	// A client that has gone cancels the call.
	_ = writeParts(s.w, event)
	_ = http.NewResponseController(s.w).Flush()
}

// ordinaryHeaders reports whether the headers are the expected ones for m.
func ordinaryHeaders(h http.Header, m *message) bool {
	version := h.Get(versionHeader)
	switch {
	case !isJSON(only(h, "Content-Type")), h["Last-Event-Id"] != nil, len(h[versionHeader]) > 1,
		version != "" && !slices.Contains(supportedVersions, version):
		return false
	case !m.modern():
		return version < firstModern
	}
	name := only(h, "Mcp-Name")
	return string(jsonx.Unquote(m.version)) == version && only(h, "Mcp-Method") == string(jsonx.Unquote(m.method)) &&
		name == string(jsonx.Unquote(m.name)) && !strings.HasPrefix(name, "=?") // which starts base64
}

func isJSON(contentType string) bool {
	if contentType == "application/json" {
		return true
	}
	mediaType, _, err := mime.ParseMediaType(contentType)
	return err == nil && mediaType == "application/json"
}

// only returns a header's value if it has exactly one.
func only(h http.Header, name string) string {
	if values := h[name]; len(values) == 1 {
		return values[0]
	}
	return ""
}
