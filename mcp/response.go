package mcp

import (
	"net/http"
	"slices"
	"strconv"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// window is how much of an answer is built before it is written. It stays in
// the processor's cache, and spares a large answer a buffer of its whole size.
const window = 64 << 10

var (
	listFields = `,"ttlMs":` + strconv.Itoa(listCaching.TTLMs) + `,"cacheScope":"` + listCaching.CacheScope + `"`

	// Header values are shared, to save an allocation for each.
	plainType = []string{"application/json"}
	noCache   = []string{"no-cache, no-transform"}
)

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

// A part is a piece of a message.
type part struct {
	text []byte
	// embedded JSON is written as the content of a string.
	embedded bool
}

func literal(text string) part { return part{text: jsonx.Bytes(text)} }

func (r *response) list() (served bool) {
	var tools []byte
	err := func() (err error) {
		defer recoverTo(&err)
		tools = r.origin.outlook.listing().encoded
		return nil
	}()
	if err == nil {
		r.result(http.StatusOK, "complete", literal(`"tools":`), part{text: tools}, literal(listFields))
	}
	return err == nil
}

func (r *response) call(a *answer) {
	if q := a.question(); q != nil {
		result := mustMarshal(q.result())
		r.result(http.StatusOK, "input_required", part{text: result[1 : len(result)-1]})
		return
	}
	d := a.structured
	members := append(make([]part, 0, 16), literal(`"content":[{"type":"text","text":`))
	if a.summary != "" {
		members = append(members, part{text: jsonx.AppendString(nil, a.summary)}, literal(`}`))
	} else {
		members = append(members, literal(`"`), part{d.head, true}, part{d.data, true}, part{d.tail, true}, literal(`"}`))
	}
	if a.attached != nil {
		members = append(members, literal(","), part{text: mustMarshal(a.attached)})
	}
	members = append(members, literal(`],"structuredContent":`), part{text: d.head}, part{text: d.data}, part{text: d.tail})
	if a.failure != nil {
		members = append(members, literal(`,"isError":true`))
	}
	status := http.StatusOK
	if !r.streaming {
		status = r.server.status(r.w.Header(), r.origin.caller, a.challenge())
	}
	r.result(status, "complete", members...)
}

// result sends a JSON-RPC result with these members.
func (r *response) result(status int, resultType string, members ...part) {
	parts := append(make([]part, 0, 24), literal(`{"jsonrpc":"2.0","id":`), part{text: r.id}, literal(`,"result":{`))
	if parts = append(parts, members...); r.modern {
		parts = append(parts, literal(`,"resultType":"`), literal(resultType), literal(`"`), part{text: r.server.modernTail})
	}
	if parts = append(parts, literal("}}")); r.streaming {
		r.event(parts...)
		return
	}
	header, size := r.w.Header(), sizeOf(parts)
	header["Content-Type"], header["Cache-Control"] = plainType, noCache
	header["Content-Length"] = []string{strconv.Itoa(size)}
	r.w.WriteHeader(status)
	r.write(parts, size)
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
	r.event(literal(`{"jsonrpc":"2.0","method":"notifications/progress","params":`), part{text: mustMarshal(params)}, literal("}"))
	_ = http.NewResponseController(r.w).Flush() // a client that has gone cancels the call
}

func (r *response) event(message ...part) {
	parts := slices.Concat([]part{literal("event: message\ndata: ")}, message, []part{literal("\n\n")})
	r.write(parts, sizeOf(parts))
}

func sizeOf(parts []part) (size int) {
	for _, p := range parts {
		if p.embedded {
			size += jsonx.EmbeddedSize(p.text)
		} else {
			size += len(p.text)
		}
	}
	return size
}

// write sends parts in as few writes as whole windows allow. It ignores errors,
// since a client that has gone cannot be told.
func (r *response) write(parts []part, size int) {
	// A step can double in size, and the escaping writes a little ahead.
	const step, slack = window / 8, 512
	buffer := bufpool.Get(min(size, window+2*step) + slack)
	defer buffer.Release()
	out := buffer.B
	for _, p := range parts {
		for text := p.text; len(text) > 0; {
			n := min(len(text), step)
			switch {
			case p.embedded:
				out = jsonx.AppendEmbedded(out, text[:n])
			case len(out) == 0 && len(text) >= window:
				n = len(text) / window * window
				_, _ = r.w.Write(text[:n])
			default:
				n = min(len(text), window-len(out))
				out = append(out, text[:n]...)
			}
			if text = text[n:]; len(out) >= window {
				_, _ = r.w.Write(out[:window])
				out = append(out[:0], out[window:]...)
			}
		}
	}
	_, _ = r.w.Write(out)
}
