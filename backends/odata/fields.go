package odata

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
)

const (
	// maxFieldDepth is how far descriptions go into complex properties.
	maxFieldDepth = 2
	maxEnumShown  = 30
	maxQuickInfo  = 120
)

// A shownField is a property or navigation in a description.
type shownField struct {
	*field
	scope *scope
	// path leads to it from the described type.
	path string
}

// fields returns what the caller sees, with the members of complex properties.
func (sc *scope) fields() []shownField {
	return sc.appendFields(make([]shownField, 0, sc.layout.own), "", maxFieldDepth)
}

func (sc *scope) appendFields(shown []shownField, prefix string, depth int) []shownField {
	for i := range sc.layout.own {
		if !sc.reaches(i) {
			continue
		}
		f := &sc.layout.fields[i]
		shown = append(shown, shownField{f, sc, prefix + f.name})
		if p := f.property; p != nil && p.Type.Struct != nil && depth > 1 {
			shown = sc.child(i).appendFields(shown, prefix+f.name+"/", depth-1)
		}
	}
	return shown
}

// verbosity says how much is told about each field. Wide entities get less.
type verbosity int

const (
	namesOnly verbosity = iota
	withTypes
	withEnumMembers
	withLabels
	withDescriptions
)

// fieldLines describes fields in at most room bytes. The administrator's notes
// are given up last, and a field only when not even its name fits.
func fieldLines(fields []shownField, room int) []string {
	const punctuation = len(`"",`)
	lines := make([]string, 0, len(fields))
	for level := withDescriptions; level >= namesOnly; level-- {
		lines = lines[:0]
		size := 0
		for _, f := range fields {
			line := f.line(level)
			if lines, size = append(lines, line), size+len(line)+punctuation+strings.Count(line, `"`); size > room {
				break
			}
		}
		if size <= room {
			return lines
		}
	}
	const more = "and %d more; a wrong name is answered with the nearest right ones"
	room -= len(more) + 2*punctuation
	for i, line := range lines {
		if room -= len(line) + punctuation + strings.Count(line, `"`); room < 0 {
			return append(lines[:i], fmt.Sprintf(more, len(fields)-i))
		}
	}
	return lines
}

// line returns such as "Net (decimal, in Currency, no sort): Net Value. A note."
func (f shownField) line(level verbosity) string {
	line := f.path
	var label, description string
	if p := f.property; p != nil {
		label, description = p.Label, p.Description
	} else {
		label = f.navigation.Label
	}
	if traits := f.appendTraits(make([]string, 0, 8), level); len(traits) > 0 && level >= withTypes {
		line += " (" + strings.Join(traits, ", ") + ")"
	}
	if level < withDescriptions || sameWords(description, label) || sameWords(description, f.name) {
		description = ""
	}
	if level < withLabels || sameWords(label, f.name) {
		label = ""
	}
	var note string
	if owner := f.scope.owner; owner != nil {
		note = f.scope.service.note(owner.Name, f.scope.prefix+f.name)
	}
	if text := excerpt.Sentences(label, excerpt.Of(description, maxQuickInfo), note); text != "" {
		line += ": " + strings.Join(strings.Fields(strings.TrimSuffix(text, ".")), " ")
	}
	return line
}

func (f shownField) appendTraits(traits []string, level verbosity) []string {
	sc, p := f.scope, f.property
	if p == nil {
		target := f.navigation.Type.Name
		if child := sc.follow(f.navigation); child.prefix == "" && child.owner != nil {
			target = child.owner.Name
		}
		if f.navigation.Collection {
			return append(traits, "many "+target)
		}
		return append(traits, "one "+target)
	}
	add := func(holds bool, trait string) {
		if holds {
			traits = append(traits, trait)
		}
	}
	m, _ := sc.Member(p.Name)
	scalar := p.Type.Struct == nil && p.Type.Kind != edm.Stream
	typ := p.Type
	if level < withEnumMembers {
		typ.Enum = nil
	}
	add(typ.Kind != edm.String || typ.Collection, typeName(typ))
	add(p.Digits && p.Type.MaxLength > 0, strconv.Itoa(int(p.Type.MaxLength))+" digits")
	add(sc.typ.IsKey(p), "key")
	add(p.Unit != "" && !sc.hides(p.Unit), "in "+p.Unit)
	add(scalar && m.NotFilterable && !sc.set.NoFilter, "no filter")
	add(scalar && m.NotSortable && !sc.set.NoSort, "no sort")
	if sc.prefix == "" {
		add(sc.set.Required(p), "required in filter")
		if hint := sc.set.FilterRestrictions[p.Name]; p.FilterRestriction != edm.AnyExpression {
			add(true, "filter only by "+restrictionNames[p.FilterRestriction])
		} else if hint != edm.AnyExpression {
			add(true, "filter best by "+restrictionNames[hint])
		}
	}
	return traits
}

var restrictionNames = map[edm.FilterRestriction]string{
	edm.SingleValue: "one eq",
	edm.MultiValue:  "eq or in",
	edm.Interval:    "eq or by ge and le",
}

// typeName names a type as a model is told it.
func typeName(t edm.Type) string {
	var name string
	switch {
	case t.Enum != nil:
		name = "one of " + strings.Join(t.Enum.Members[:min(len(t.Enum.Members), maxEnumShown)], "|")
		if len(t.Enum.Members) > maxEnumShown {
			name += "|…"
		}
	case t.Struct != nil:
		name = t.Struct.Name
	case t.DateOnly:
		name = "date"
	case t.Kind.IsInteger():
		name = "integer"
	default:
		name = cmp.Or(typeNames[t.Kind], strings.ToLower(t.Kind.String()))
	}
	if t.Collection {
		return "list of " + name
	}
	return name
}

var typeNames = map[edm.Kind]string{
	edm.Single: "number", edm.Double: "number", edm.DateTimeOffset: "datetime", edm.TimeOfDay: "time", edm.Unknown: "any",
}

// sameWords reports whether two texts differ only in case, spaces and punctuation.
func sameWords(a, b string) bool {
	for {
		var x, y rune
		x, a = cutLetter(a)
		if y, b = cutLetter(b); x != y || x == 0 {
			return x == y
		}
	}
}

// cutLetter returns the next letter or digit in lower case, or 0.
func cutLetter(text string) (letter rune, rest string) {
	for i, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r), text[i+utf8.RuneLen(r):]
		}
	}
	return 0, ""
}

// setDetail is what a full search and the set's resource show.
type setDetail struct {
	Key         []string `json:"key,omitempty"`
	Notes       string   `json:"notes,omitempty"`
	Properties  []string `json:"properties"`
	Navigations []string `json:"navigations,omitempty"`
}

func (sc *scope) detail(room int) setDetail {
	d := setDetail{Key: names(sc.owner.Type.Key), Notes: excerpt.Sentences("Properties are strings unless a type is given", sc.owner.access(), sc.advice())}
	room -= len(d.Notes) + len(strings.Join(d.Key, `","`)) + len(`{"key":[""],"notes":"","properties":[],"navigations":[]}`)
	d.Properties, d.Navigations = sc.memberLines(room)
	return d
}

// memberLines describes the properties and the navigations in room bytes together.
func (sc *scope) memberLines(room int) (properties, navigations []string) {
	fields := sc.fields()
	isProperty := func(f shownField) bool { return f.property != nil }
	navigations = fieldLines(slices.DeleteFunc(slices.Clone(fields), isProperty), room/3)
	room -= len(strings.Join(navigations, `","`)) + len(`"",`)
	return fieldLines(slices.DeleteFunc(fields, func(f shownField) bool { return !isProperty(f) }), room), navigations
}

func names(properties []*edm.Property) []string {
	list := make([]string, len(properties))
	for i, p := range properties {
		list[i] = p.Name
	}
	return list
}
