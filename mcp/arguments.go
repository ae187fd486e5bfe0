package mcp

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// control holds the arguments that are for the engine and not for a backend.
type control struct {
	cursor, confirmation, idempotencyKey string
}

var (
	cursorProperty = Property{Name: "cursor", Schema: &Schema{
		Type: String, Description: "next_cursor of a call with the same arguments.",
	}}
	confirmationProperty = Property{Name: "confirmation", Schema: &Schema{
		Type: String, Description: "Omit at first, to get a preview. Once the user agrees, repeat the call with the preview's confirmation.",
	}}
	idempotencyProperty = Property{Name: "idempotency_key", Schema: &Schema{
		Type: String, MaxLength: 200, Description: "Any unique text. A repeat with it never writes twice.",
	}}
)

func controlProperties(op *Operation) []Property {
	switch {
	case op.Write != nil && op.Confirm == ConfirmOff:
		return []Property{idempotencyProperty}
	case op.Write != nil:
		return []Property{confirmationProperty, idempotencyProperty}
	case op.Paged:
		return []Property{cursorProperty}
	}
	return nil
}

// take keeps value if schema is that of one of the engine's arguments.
func (c *control) take(schema *Schema, value gjson.Result) bool {
	switch schema {
	case cursorProperty.Schema:
		c.cursor = scalar(value)
	case confirmationProperty.Schema:
		c.confirmation = scalar(value)
	case idempotencyProperty.Schema:
		c.idempotencyKey = scalar(value)
	default:
		return false
	}
	return true
}

// digest identifies the operation and the caller's own arguments, however they
// were ordered, spaced or escaped.
func (c *Call) digest() string {
	c.digested.Do(func() {
		const usualMost = 64 << 10 // an upload is not copied
		buffer := bufpool.Get(min(len(c.request.Args), usualMost))
		defer buffer.Release()
		canonical := buffer.B
		for _, part := range [...]string{c.API, c.entry.entitySet(), c.Operation.Name, c.Operation.Navigation, c.Tool} {
			canonical = appendSized(canonical, part)
		}
		sum := sha256.Sum256(appendCanonical(canonical, jsonx.Bytes(string(c.request.Args))))
		c.digested.sum = string(sum[:])
	})
	return c.digested.sum
}

// appendCanonical takes JSON that conformArgs has written.
func appendCanonical(dst, value []byte) []byte {
	type member struct {
		name  string
		value []byte
	}
	members := make([]member, 0, 16)
	switch value[0] {
	case '"':
		return appendSized(append(dst, '"'), jsonx.Freeze(jsonx.Unquote(value)))
	case '{':
		for name, text := range jsonx.Members(jsonx.Freeze(value)) {
			members = append(members, member{name, text})
		}
		slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	case '[':
		s := jsonx.NewScanner(value)
		for s.Array(); s.Next(); {
			members = append(members, member{value: s.Skip()})
		}
	default:
		return appendSized(append(dst, '='), jsonx.Freeze(value))
	}
	dst = binary.AppendUvarint(append(dst, value[0]), uint64(len(members)))
	for _, m := range members {
		dst = appendCanonical(appendSized(dst, m.name), m.value)
	}
	return dst
}

// appendSized appends text after its length. Long text, such as an upload, is
// stood for by its hash, which saves holding another copy.
func appendSized(dst []byte, text string) []byte {
	const long = 1024
	dst = binary.AppendUvarint(dst, uint64(len(text)))
	if len(text) < long {
		return append(dst, text...)
	}
	sum := sha256.Sum256(jsonx.Bytes(text))
	return append(dst, sum[:]...)
}
