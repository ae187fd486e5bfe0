package openapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// An extent is how much of a schema is spelt out.
type extent struct{ depth, text int }

// extents are tried in turn, until a schema fits.
var extents = []extent{{8, maxNestedText}, {5, 80}, {8, 0}, {5, 0}, {4, 0}, {3, 0}, {2, 0}, {1, 0}}

// advertise returns as much of s as fits, in the form that every client takes.
// b is nil for a parameter.
func advertise(s *spec.Schema, description string, b *body, mask jsoncut.Mask) (out *mcp.Schema) {
	description = prose(cmp.Or(description, s.Flat().Rules.Description), maxText)
	for i, e := range extents {
		a := advertiser{extent: e, description: description, body: cmp.Or(b, &body{}), mask: mask, room: maxSchemaSize}
		if i == len(extents)-1 {
			a.room = math.MaxInt
		}
		if out = a.schema(s, "", 0); a.room >= 0 {
			break
		}
	}
	return out
}

type advertiser struct {
	extent
	// description is that of the whole.
	description string
	body        *body
	mask        jsoncut.Mask
	room        int
	// within holds the schemas that enclose the current one.
	within []*spec.Schema
}

func (a *advertiser) schema(s *spec.Schema, path string, depth int) *mcp.Schema {
	flat := s.Flat()
	r := &flat.Rules
	text := prose(r.Description, a.text)
	if len(a.within) == 0 {
		text = a.description
	}
	out := &mcp.Schema{Type: mcp.Type(flat.Type()), Description: excerpt.Sentences(text, a.forms(flat, path), hints(flat))}
	switch out.Type {
	case mcp.String:
		out.MinLength = int(min(r.MinLength, math.MaxInt32))
		out.MaxLength = int(min(*cmp.Or(r.MaxLength, new(uint64)), math.MaxInt32))
		out.Enum = enumTexts(flat)
	case mcp.Integer, mcp.Number:
		out.Minimum = bound(r.Min, r.ExclusiveMin.IsTrue() && out.Type == mcp.Integer, +1)
		out.Maximum = bound(r.Max, r.ExclusiveMax.IsTrue() && out.Type == mcp.Integer, -1)
	}
	const overhead = len(`"":{"type":"string","description":""},`)
	a.room -= overhead + len(out.Description) + len(strings.Join(out.Enum, `","`))
	if a.room < 0 || len(a.within) > 2*a.depth+6 {
		return out
	}
	// Where the schema is cut, it still shows what a value cannot do without.
	cut := depth >= a.depth || slices.Contains(a.within, s)
	a.within = append(a.within, s)
	defer func() { a.within = a.within[:len(a.within)-1] }()
	switch {
	case out.Type == mcp.Array && flat.Items != nil:
		out.Items = a.schema(flat.Items, path, depth)
	case out.Type == mcp.Object || out.Type == "" && len(flat.Properties) > 0:
		out.Open = cut || flat.Open()
		a.properties(out, flat, path, depth+1, cut)
	}
	return out
}

func (a *advertiser) properties(out *mcp.Schema, flat *spec.Schema, path string, depth int, onlyRequired bool) {
	properties := flat.Properties
	for _, name := range flat.Required {
		if len(properties) > 0 && !slices.ContainsFunc(properties, func(p spec.Property) bool { return p.Name == name }) {
			properties = append(properties, spec.Property{Name: name, Schema: &spec.Schema{}})
		}
	}
	for _, p := range properties {
		inner := join(path, p.Name)
		required := slices.Contains(flat.Required, p.Name) && !a.body.sets(inner)
		if onlyRequired && !required || !a.shows(inner, p.Schema) {
			continue
		}
		a.room -= len(p.Name)
		out.Properties = append(out.Properties, mcp.Property{Name: p.Name, Required: required, Schema: a.schema(p.Schema, inner, depth)})
	}
}

func (a *advertiser) shows(path string, s *spec.Schema) bool {
	return !a.body.withholds(path) && !a.mask.Hides(path) && !s.Flat().Rules.ReadOnly
}

// forms says in words how the variants of a schema differ.
func (a *advertiser) forms(flat *spec.Schema, path string) string {
	var forms []string
	for _, variant := range flat.AnyOf {
		form := cmp.Or(variant.Type(), "any value")
		var needed, others []string
		for _, p := range variant.Properties {
			text := p.Name
			if values := enumTexts(p.Flat()); len(values) > 0 {
				text += "=" + strings.Join(values, "|")
			}
			switch {
			case !a.shows(join(path, p.Name), p.Schema):
			case slices.Contains(variant.Required, p.Name):
				needed = append(needed, text)
			default:
				others = append(others, p.Name)
			}
		}
		if len(needed) > 0 {
			form += " with " + strings.Join(needed, ", ")
		}
		if len(others) > 0 {
			form += " (optional: " + excerpt.Of(strings.Join(others, ", "), maxNestedText) + ")"
		}
		if !slices.Contains(forms, form) {
			forms = append(forms, form)
		}
	}
	if len(forms) < 2 {
		return ""
	}
	return "One of: " + excerpt.Of(strings.Join(forms, "; "), maxText) + "."
}

func enumTexts(flat *spec.Schema) (texts []string) {
	for _, value := range flat.Rules.Enum {
		if text := spec.Text(value); value != nil && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

// bound returns a limit, moved to the next integer if it is exclusive. One that
// a float64 does not hold exactly is left to the full check.
func bound(limit *float64, exclusive bool, inward float64) json.Number {
	if limit == nil || math.Abs(*limit) >= 1<<53 {
		return ""
	}
	value := *limit
	if exclusive && value == math.Trunc(value) {
		value += inward
	}
	return json.Number(strconv.FormatFloat(value, 'f', -1, 64))
}

// hints says in words what an advertised schema has no keyword for.
func hints(flat *spec.Schema) string {
	var list []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			list = append(list, fmt.Sprintf(format, args...))
		}
	}
	r, kind := &flat.Rules, flat.Type()
	add(kind != spec.String && len(r.Enum) > 0, "Values: %s.", excerpt.Of(strings.Join(enumTexts(flat), ", "), maxNestedText))
	add(kind == spec.String && r.Format != "", "Format: %s.", r.Format)
	add(r.Pattern != "", "Pattern: %s .", excerpt.Of(r.Pattern, maxNestedText))
	add(r.Example != nil && kind == spec.String && r.Pattern+r.Format != "", "Example: %s .", excerpt.Of(spec.Text(r.Example), maxNestedText))
	if kind == spec.Number {
		add(r.ExclusiveMin.IsTrue(), "Above the minimum.")
		add(r.ExclusiveMax.IsTrue(), "Below the maximum.")
	}
	add(r.MultipleOf != nil, "A multiple of %s.", bound(r.MultipleOf, false, 0))
	add(r.MinProps > 0, "At least %d fields.", r.MinProps)
	add(r.MinItems > 1, "At least %d items.", r.MinItems)
	add(r.MaxItems != nil, "At most %d items.", *cmp.Or(r.MaxItems, new(uint64)))
	return strings.Join(list, " ")
}
