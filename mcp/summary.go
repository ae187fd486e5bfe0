package mcp

import (
	"cmp"
	"slices"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
)

// briefText is the length of a description among many.
const briefText = 300

// A summary describes a target to a model, in the words of execute_operation.
type summary struct {
	API         string `json:"api"`
	EntitySet   string `json:"entitySet,omitempty"`
	Label       string `json:"label,omitempty"`
	Category    string `json:"category,omitempty"`
	Description string `json:"description,omitempty"`
	// Operations are names in a brief summary, and operationSummaries in a full one.
	Operations    []any    `json:"operations"`
	NavProperties []string `json:"navProperties,omitempty"`
	Detail        any      `json:"detail,omitempty"`
}

type operationSummary struct {
	Operation   string  `json:"operation"`
	ReadOnly    bool    `json:"readOnly"`
	Description string  `json:"description,omitempty"`
	Arguments   *Schema `json:"arguments"`
}

func newSummary(t *target) *summary {
	s := &summary{API: t.api.Name, Label: t.Label, Category: t.Category, Description: t.Description, Operations: []any{}}
	if t.EntitySet {
		s.EntitySet = t.Name
	}
	return s
}

func (o *outlook) brief(t *target) []byte {
	s := newSummary(t)
	s.Description = excerpt.Of(s.Description, briefText)
	for _, en := range t.entries {
		if en.op.Navigation == "" && o.permits(en) {
			s.Operations = append(s.Operations, en.op.Name)
		}
	}
	return mustMarshal(s)
}

// An abridgement limits the texts and the depth of the schemas in a summary.
type abridgement struct{ text, depth int }

// abridgements are tried in turn. The target's own detail is kept through all,
// since it lists the fields that the deeper schemas only repeat.
var abridgements = []abridgement{{MaxDescription, 100}, {briefText, 100}, {briefText, 2}, {briefText, 1}, {1, 1}}

// full describes a target in at most room bytes, or returns nil.
func (o *outlook) full(t *target, room int, abridge bool) []byte {
	s := newSummary(t)
	if t.Detail != nil {
		s.Detail = t.Detail(o.rights[t.api.Name], room*2/3)
	}
	entries := slices.DeleteFunc(slices.Clone(t.entries), func(en *entry) bool { return !o.permits(en) })
	for _, en := range entries {
		if en.op.Navigation != "" {
			s.NavProperties = append(s.NavProperties, en.op.Navigation)
		}
	}
	for _, a := range abridgements {
		s.Operations = s.Operations[:0]
		for _, en := range entries {
			if en.op.Navigation == "" {
				d := o.describe(en)
				s.Operations = append(s.Operations, operationSummary{en.op.Name, !en.writes(), excerpt.Of(d.Text, a.text), d.Input.abridged(a)})
			}
		}
		if encoded := mustMarshal(s); len(encoded) <= room {
			return encoded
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
