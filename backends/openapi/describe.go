package openapi

import (
	"cmp"
	"html"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A tool's definition should stay below about 5,000 tokens. What is cut from an
// advertised schema is still enforced.
const (
	maxText       = 1500
	maxNestedText = 200
	maxSchemaSize = 12_000
)

// describe returns what a caller with these rights is told. A view, unlike a
// model, may give the position in a list itself.
func (op *operation) describe(rights *policy.Rights, withPosition bool) mcp.Description {
	g := op.guard(op.hidden(rights))
	input := &mcp.Schema{Type: mcp.Object, Strict: op.service.Tools != ""}
	for _, a := range op.arguments {
		if a.byCursor && !withPosition || op.withholds(a, g) {
			continue
		}
		schema := advertise(a.schema, a.Description, nil, g.mask())
		schema.Default = a.fallback
		schema.Description = excerpt.Sentences(cmp.Or(op.notes[a.name], op.notes[a.Name]), schema.Description)
		input.Properties = append(input.Properties, mcp.Property{
			Name: a.name, Required: a.Required && a.fallback == nil && !a.byCursor, Schema: schema,
		})
	}
	if b := op.body; b != nil {
		schema := advertise(b.schema, b.Description, b, g.mask())
		input.Properties = append(input.Properties, mcp.Property{Name: bodyArgument, Required: b.Required, Schema: schema})
	}
	if op.offered.Read != nil && op.expectsJSON() {
		input.Properties = append(input.Properties, mcp.Property{Name: fieldsArgument, Schema: op.fieldsSchema(g.mask())})
	}
	return mcp.Description{Text: op.text(g.mask()), Input: input}
}

func (op *operation) text(mask jsoncut.Mask) string {
	notes := []string{op.notes[""]}
	for _, field := range slices.Sorted(maps.Keys(op.notes)) {
		if field != "" && op.argument(field) == nil && !mask.Hides(field) {
			notes = append(notes, field+": "+op.notes[field])
		}
	}
	text := strings.TrimSpace(op.tool.Description)
	if text == "" {
		summary, description := prose(op.source.Summary, maxNestedText), prose(op.source.Description, maxText)
		if strings.HasPrefix(description, strings.TrimSuffix(summary, ".")) {
			summary = ""
		}
		text = cmp.Or(excerpt.Sentences(summary, description), op.source.Route())
	}
	return excerpt.Of(excerpt.Sentences(text, excerpt.Sentences(notes...)), mcp.MaxDescription)
}

func (op *operation) fieldsSchema(mask jsoncut.Mask) *mcp.Schema {
	text := "Return only these fields of each item; dots lead into objects."
	known := op.fields
	if known == nil {
		for _, p := range op.itemSchema().Properties {
			known = append(known, p.Name)
		}
	}
	if known = slices.DeleteFunc(slices.Clone(known), mask.Hides); len(known) > 0 {
		text += " Fields: " + excerpt.Of(strings.Join(known, ", "), maxText)
	}
	return &mcp.Schema{Type: mcp.Array, Items: &mcp.Schema{Type: mcp.String}, Description: text}
}

// itemSchema returns the flat schema of an item of the answer, or of the whole.
func (op *operation) itemSchema() *spec.Schema {
	schema := cmp.Or(op.response, &spec.Schema{})
	if list := op.pager.list; list != "" && list != jsoncut.Root {
		if steps := reach(schema, strings.Split(list, ".")); steps != nil {
			schema = steps[len(steps)-1]
		}
	}
	return element(schema)
}

// keywords yields what a search for this operation may say.
func (op *operation) keywords(yield func(field, text string) bool) {
	words := [][2]string{{"", op.source.Path}, {"", strings.Join(op.source.Tags, " ")}, {"", op.tool.ToolName}}
	for _, a := range op.arguments {
		words = append(words, [2]string{a.Name, a.name})
	}
	for _, p := range op.itemSchema().Properties {
		words = append(words, [2]string{p.Name, p.Name})
	}
	for _, field := range slices.Sorted(maps.Keys(op.notes)) {
		words = append(words, [2]string{field, op.notes[field]})
	}
	for _, w := range words {
		if !yield(w[0], w[1]) {
			return
		}
	}
}

var markup = regexp.MustCompile(`(?i)</?(a|b|br|code|div|em|h\d|i|li|ol|p|pre|span|strong|table|tbody|td|th|thead|tr|ul)(\s[^<>]*)?/?>`)

// prose returns a spec's text without markup or runs of white space.
func prose(text string, limit int) string {
	if limit == 0 {
		return ""
	}
	if strings.ContainsAny(text, "<&") {
		text = html.UnescapeString(markup.ReplaceAllString(text, " "))
	}
	return excerpt.Of(strings.Join(strings.Fields(text), " "), limit)
}
