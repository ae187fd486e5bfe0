package mcp

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

var (
	supportedVersions = sdk.SupportedProtocolVersions()
	listFields        = `,"ttlMs":` + strconv.Itoa(listTTL) + `,"cacheScope":"private"`

	// Header values are shared, to save an allocation for each.
	plainType = []string{"application/json"}
	noCache   = []string{"no-cache, no-transform"}
)

// serveDirect is the direct entrance. It answers an ordinary request as go-sdk
// would, without go-sdk's decoding and encoding, which cost several times the
// rest of a call. It refuses nothing: whatever it is unsure of it leaves to
// go-sdk, by returning false.
func (s *HTTPServer) serveDirect(w http.ResponseWriter, r *http.Request, caller *Caller, m *message) bool {
	plain, stream := accepted(r.Header)
	modern, ok := ordinaryHeaders(r.Header, m)
	if !ok || !plain {
		return false
	}
	o := s.engine.newOrigin(caller)
	defer o.release()
	if modern {
		if o.canAsk, ok = s.profiles.GetIfPresent(m.profile()); !ok {
			return false
		}
	}
	out := response{server: s, w: w, origin: o, id: m.id, modern: modern}
	if m.lists() {
		return out.list()
	}

	tool := string(jsonx.Unquote(m.name))
	var responses sdk.InputResponseMap
	if o.outlook.tools[tool] == nil || m.responses != nil && !ordinaryResponses(m.responses, &responses) {
		return false
	}
	o.reply = replyIn(string(jsonx.Unquote(m.requestState)), responses)
	if m.progressToken != nil && stream {
		o.progress = func(done, total int64, message string) {
			out.notify(progressParams(json.RawMessage(m.progressToken), done, total, message))
		}
	}
	// Validation copies the arguments, so they do not outlive the body's buffer.
	a := o.answer(r.Context(), Request{Tool: tool, Args: Args(jsonx.Freeze(m.arguments))})
	out.call(&a)
	return true
}

// ordinaryHeaders reports whether the headers are the expected ones for m, and
// whether they are those of a 2026 client.
func ordinaryHeaders(h http.Header, m *message) (modern, ok bool) {
	contentType, version := only(h, "Content-Type"), h.Get(versionHeader)
	if contentType != "application/json" && contentType != "application/json; charset=utf-8" || h["Last-Event-Id"] != nil {
		return false, false
	}
	if version != "" && !slices.Contains(supportedVersions, version) {
		return false, false
	}
	if version < firstModern {
		return false, m.version == nil && m.clientInfo == nil && m.capabilities == nil
	}
	return true, plainString(m.version) && string(jsonx.Unquote(m.version)) == version &&
		only(h, "Mcp-Method") == string(jsonx.Unquote(m.method)) && only(h, "Mcp-Name") == string(jsonx.Unquote(m.name))
}

// only returns a header's value if it has exactly one.
func only(h http.Header, name string) string {
	if values := h[name]; len(values) == 1 {
		return values[0]
	}
	return ""
}

// ordinaryResponses reads a user's reply with go-sdk's own type. A reply can
// come with a large upload, which is why it is worth serving directly.
func ordinaryResponses(raw []byte, responses *sdk.InputResponseMap) bool {
	if json.Unmarshal(raw, responses) != nil {
		return false
	}
	// Encoding it again shows any key that was repeated, unknown or in another case.
	given, _ := jsonx.Compact(nil, raw)
	again, err := jsonx.Marshal(responses)
	return err == nil && string(again) == string(given)
}

// A response writes the direct entrance's answer.
type response struct {
	server *HTTPServer
	w      http.ResponseWriter
	origin *origin
	id     []byte
	modern bool
	// streaming is true once a notification has made it an event stream.
	streaming bool
}

func (r *response) list() (served bool) {
	var tools []byte
	err := func() (err error) {
		defer recoverTo(&err)
		tools = r.origin.outlook.listing().encoded
		return nil
	}()
	if err != nil {
		return false
	}
	out := append(append(r.begin(len(tools)), `"tools":`...), tools...)
	r.end(append(out, listFields...), "complete", http.StatusOK)
	return true
}

func (r *response) call(a *answer) {
	if q := a.question(); q != nil {
		result := mustMarshal(q.result())
		r.end(append(r.begin(len(result)), result[1:len(result)-1]...), "input_required", http.StatusOK)
		return
	}
	// The text is the structured result again, about a quarter longer for its escapes.
	out := append(r.begin(len(a.structured)*5/2), `"content":[{"type":"text","text":`...)
	if a.summary != "" {
		out = jsonx.AppendString(out, a.summary)
	} else {
		out = jsonx.AppendEmbedded(out, a.structured)
	}
	if out = append(out, '}'); a.attached != nil {
		out = append(append(out, ','), mustMarshal(a.attached)...)
	}
	out = append(append(out, `],"structuredContent":`...), a.structured...)
	if a.failure != nil {
		out = append(out, `,"isError":true`...)
	}
	status := http.StatusOK
	if !r.streaming {
		status = r.server.status(r.w.Header(), r.origin.caller, a.challenge())
	}
	r.end(out, "complete", status)
}

// begin starts a result of about size bytes.
func (r *response) begin(size int) []byte {
	out := r.origin.buffer(size + len(r.id) + 512).B
	return append(append(append(out, `{"jsonrpc":"2.0","id":`...), r.id...), `,"result":{`...)
}

func (r *response) end(out []byte, resultType string, status int) {
	if r.modern {
		out = append(append(append(out, `,"resultType":"`...), resultType...), '"')
		out = append(out, r.server.modernTail...)
	}
	out = append(out, "}}"...)
	if r.streaming {
		r.event(out)
		return
	}
	header := r.w.Header()
	header["Content-Type"], header["Cache-Control"] = plainType, noCache
	header["Content-Length"] = []string{strconv.Itoa(len(out))}
	r.w.WriteHeader(status)
	r.write(out)
}

// notify turns the answer into an event stream. Calls that report no progress
// stay plain JSON, which every client reads.
func (r *response) notify(params *sdk.ProgressNotificationParams) {
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("X-Accel-Buffering", "no")
		r.w.Header()["Cache-Control"] = noCache
	}
	r.event(slices.Concat([]byte(`{"jsonrpc":"2.0","method":"notifications/progress","params":`), mustMarshal(params), []byte("}")))
	_ = http.NewResponseController(r.w).Flush() // a client that has gone cancels the call
}

func (r *response) event(data []byte) {
	r.write(slices.Concat([]byte("event: message\ndata: "), data, []byte("\n\n")))
}

func (r *response) write(out []byte) {
	_, _ = r.w.Write(out) // a client that has gone cannot be told
}
