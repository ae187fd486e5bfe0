package mcp

import (
	"cmp"
	"strconv"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// briefText is the length of a description among many.
const briefText = 300

// appendSummary opens an object that describes a target to a model, in the words
// of execute_operation, and the array of its operations.
func appendSummary(dst []byte, t *target, description string) []byte {
	dst = jsonx.AppendString(append(dst, `{"api":`...), t.api.Name)
	if t.EntitySet {
		dst = appendText(dst, "entitySet", t.Name)
	}
	dst = appendText(appendText(appendText(dst, "label", t.Label), "category", t.Category), "description", description)
	return append(dst, `,"operations":[`...)
}

func (o *outlook) brief(t *target) []byte {
	out := appendSummary(make([]byte, 0, 512), t, excerpt.Of(t.Description, briefText))
	for _, en := range t.entries {
		if en.op.Navigation == "" && o.permits(en) {
			out = jsonx.AppendString(jsonx.AppendComma(out), en.op.Name)
		}
	}
	return append(out, "]}"...)
}

// An abridgement limits the texts and the depth of the schemas in a summary.
type abridgement struct{ text, depth int }

// abridgements are tried in turn. The target's own detail is kept through all,
// since it lists the fields that the deeper schemas only repeat.
var abridgements = []abridgement{{MaxDescription, 100}, {briefText, 100}, {briefText, 2}, {briefText, 1}, {1, 1}}

// full describes a target in at most room bytes, or returns nil.
func (o *outlook) full(t *target, room int, abridge bool) []byte {
	var operations []*entry
	var navigations []string
	for _, en := range t.entries {
		switch {
		case !o.permits(en):
		case en.op.Navigation == "":
			operations = append(operations, en)
		default:
			navigations = append(navigations, en.op.Navigation)
		}
	}
	tail := appendTexts([]byte("]"), "navProperties", navigations)
	if t.Detail != nil {
		if detail := t.Detail(o.rights[t.api.Name], room*2/3); detail != nil {
			tail = append(jsonx.AppendKey(tail, "detail"), mustMarshal(detail)...)
		}
	}
	head := appendSummary(make([]byte, 0, len(tail)+4096), t, t.Description)
	for _, a := range abridgements {
		out := head
		for _, en := range operations {
			d := o.describe(en)
			out = jsonx.AppendString(append(jsonx.AppendComma(out), `{"operation":`...), en.op.Name)
			out = appendText(strconv.AppendBool(append(out, `,"readOnly":`...), !en.writes()), "description", excerpt.Of(d.Text, a.text))
			out = append(d.Input.abridged(a).appendJSON(append(out, `,"arguments":`...)), '}')
		}
		if out = append(append(out, tail...), '}'); len(out) <= room {
			return out
		}
		if !abridge {
			break
		}
	}
	return nil
}

func (s *Schema) abridged(a abridgement) *Schema {
	short := *cmp.Or(s, &Schema{})
	short.Description, short.Reference, short.Properties = excerpt.Of(short.Description, a.text), "", nil
	if short.Items != nil {
		short.Items = short.Items.abridged(a)
	}
	if a.depth--; s != nil && a.depth >= 0 {
		for _, p := range s.Properties {
			p.Schema = p.abridged(a)
			short.Properties = append(short.Properties, p)
		}
	}
	return &short
}
