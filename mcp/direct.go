package mcp

import (
	"encoding/json"
	"net/http"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

var supportedVersions = sdk.SupportedProtocolVersions()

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
