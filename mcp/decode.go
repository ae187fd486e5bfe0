package mcp

import (
	"bytes"
	"encoding/json"
	"unicode"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// A message is the parts of an ordinary request, each as it was written.
type message struct {
	rpc, id, method []byte
	params          []byte

	name, arguments         []byte
	requestState, responses []byte
	meta                    []byte

	progressToken, version, clientInfo, capabilities []byte
}

// decode reads an ordinary tools/call or tools/list request. Anything that
// two JSON readers could understand differently is not ordinary: a repeated,
// escaped or unknown key, a batch, an id that is not plain.
func decode(body []byte) (m message, ordinary bool) {
	s := jsonx.NewScanner(body)
	if !m.readRequest(&s) || s.End() != nil || string(m.rpc) != `"2.0"` || !plainID(m.id) {
		return m, false
	}
	if m.progressToken != nil && !plainID(m.progressToken) || len(m.clientInfo)+len(m.capabilities) > maxProfileSize {
		return m, false
	}
	if m.modern() && (!plainString(m.version) || string(jsonx.Unquote(m.version)) < firstModern) ||
		!m.modern() && (m.clientInfo != nil || m.capabilities != nil) {
		return m, false
	}
	if m.lists() {
		return m, m.name == nil && m.arguments == nil && m.requestState == nil && m.responses == nil
	}
	return m, string(m.method) == `"tools/call"` && plainString(m.name)
}

// maxBatch bounds a JSON-RPC batch, since go-sdk runs all of its requests at
// once and holds every answer until the last.
const maxBatch = 20

// batchSize returns the number of requests in a batch, and 0 for anything else.
func batchSize(body []byte) int64 {
	if batch := gjson.Parse(jsonx.Freeze(body)); batch.IsArray() {
		return batch.Get("#").Int()
	}
	return 0
}

func (m *message) lists() bool { return string(m.method) == `"tools/list"` }

func (m *message) tool() string { return string(jsonx.Unquote(m.name)) }

// modern reports whether m is from a 2026 client, which makes no handshake.
func (m *message) modern() bool { return m.version != nil }

// profile identifies what a 2026 client says about itself.
func (m *message) profile() string {
	return string(m.version) + string(m.clientInfo) + "\n" + string(m.capabilities)
}

func (m *message) readRequest(s *jsonx.Scanner) bool {
	ok := true
	for s.Object(); ok && s.Next(); {
		switch string(s.Key()) {
		case `"jsonrpc"`:
			ok = once(&m.rpc, s.Skip())
		case `"id"`:
			ok = once(&m.id, s.Skip())
		case `"method"`:
			ok = once(&m.method, s.Skip())
		case `"params"`:
			ok = once(&m.params, []byte{}) && m.readParams(s)
		default:
			ok = false
		}
	}
	return ok
}

func (m *message) readParams(s *jsonx.Scanner) bool {
	ok := true
	for s.Object(); ok && s.Next(); {
		switch string(s.Key()) {
		case `"name"`:
			ok = once(&m.name, s.Skip())
		case `"arguments"`:
			ok = once(&m.arguments, s.Skip())
		case `"requestState"`:
			ok = once(&m.requestState, s.Skip()) && plainString(m.requestState)
		case `"inputResponses"`:
			ok = once(&m.responses, s.Skip())
		case `"_meta"`:
			ok = once(&m.meta, []byte{}) && m.readMeta(s)
		default:
			ok = false
		}
	}
	return ok
}

func (m *message) readMeta(s *jsonx.Scanner) bool {
	ok := true
	for s.Object(); ok && s.Next(); {
		key, value := s.Key(), s.Skip()
		switch string(key) {
		case `"progressToken"`:
			ok = once(&m.progressToken, value)
		case `"` + sdk.MetaKeyProtocolVersion + `"`:
			ok = once(&m.version, value)
		case `"` + sdk.MetaKeyClientInfo + `"`:
			ok = once(&m.clientInfo, value)
		case `"` + sdk.MetaKeyClientCapabilities + `"`:
			ok = once(&m.capabilities, value)
		default: // clients add labels of their own, such as a trace id
			ok = plainString(key) && (plainString(value) || plainLabel(key, value))
		}
	}
	return ok
}

// plainLabel reports whether go-sdk would decode a member of _meta and then ignore it.
func plainLabel(key, value []byte) bool {
	return len(value) <= maxProfileSize && !bytes.Contains(key, []byte("modelcontextprotocol")) && json.Unmarshal(value, new(any)) == nil
}

// once sets field unless it is set already.
func once(field *[]byte, value []byte) bool {
	first := *field == nil
	*field = value
	return first
}

// plainString reports whether value is a string with text and no escape.
func plainString(value []byte) bool {
	return len(value) > 2 && value[0] == '"' && bytes.IndexByte(value, '\\') < 0
}

// plainID reports whether value is a plain ASCII string or a small whole number,
// which go-sdk too would send back as it came.
func plainID(value []byte) bool {
	const exactDigits = 15
	digits := len(value) > 0 && len(value) <= exactDigits && len(bytes.Trim(value, "0123456789")) == 0
	return digits || plainString(value) && !bytes.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII })
}
