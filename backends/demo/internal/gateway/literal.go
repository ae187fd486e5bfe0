package gateway

import (
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/shopspring/decimal"
)

const guidPattern = `[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`

// literalForm is one way to write a value in a URL. The pattern's group holds
// the value without its prefix, quotes and suffix.
type literalForm struct {
	typ     Type
	pattern *regexp.Regexp
}

func form(typ Type, pattern string) literalForm {
	return literalForm{typ, regexp.MustCompile(`^` + pattern + `$`)}
}

var (
	nullForm    = form(untyped, `(null)`)
	stringForm  = form(String, `'((?:[^']|'')*)'`)
	booleanForm = form(Boolean, `(true|false)`)
	integerForm = form(Integer, `(-?\d{1,10})`)

	literalForms = map[Version][]literalForm{
		V2: {
			nullForm, stringForm, booleanForm, integerForm,
			form(Decimal, `(-?\d{1,29}(?:\.\d{1,29})?)[mM]`),
			form(GUID, `guid'(`+guidPattern+`)'`),
			form(Date, `datetime'([\d-]{10}T[\d:.]+)'`),
			form(Timestamp, `datetimeoffset'([^']+)'`),
		},
		V4: {
			nullForm, stringForm, booleanForm, integerForm,
			form(Decimal, `(-?\d{1,29}(?:\.\d{1,29})?)`),
			form(GUID, `(`+guidPattern+`)`),
			form(Date, `(\d{4}-\d\d-\d\d)`),
			form(Timestamp, `(\d{4}-\d\d-\d\dT.+)`),
		},
	}

	timeLayouts = map[Type][]string{
		Date:      {time.DateOnly, "2006-01-02T15:04:05", "2006-01-02T15:04"},
		Timestamp: {time.RFC3339, "2006-01-02T15:04Z07:00"},
	}
)

// parseLiteral reads a URL literal. Its spelling alone decides its type.
func (v Version) parseLiteral(text string) (Type, any, bool) {
	for _, f := range literalForms[v] {
		if m := f.pattern.FindStringSubmatch(text); m != nil {
			value, ok := parseValue(f.typ, strings.ReplaceAll(m[1], "''", "'"))
			return f.typ, value, ok
		}
	}
	return untyped, nil, false
}

func parseValue(typ Type, text string) (any, bool) {
	switch typ {
	case String:
		return text, true
	case GUID:
		return strings.ToLower(text), true
	case Boolean:
		return text == "true", true
	case Integer, Decimal:
		d, err := decimal.NewFromString(text)
		return d, err == nil
	case Date, Timestamp:
		for _, layout := range timeLayouts[typ] {
			if t, err := time.Parse(layout, text); err == nil {
				return t.UTC(), true
			}
		}
		return nil, false
	default:
		return nil, true
	}
}

// parseArgument reads the literal of a key or of a function's parameter.
func (v Version) parseArgument(p *Property, text string) (any, error) {
	typ, value, ok := v.parseLiteral(text)
	if !ok || !p.Type.accepts(typ) || (value == nil && p.is(Key|Required)) {
		return nil, syntaxError("Invalid value %s for '%s'. Expected type is '%s'", text, p.Name, v.edmType(p.Type))
	}
	return value, p.checkFacets(value)
}

func (t Type) accepts(other Type) bool {
	return t == other || other == untyped || (t == Decimal && other == Integer)
}

func (p *Property) checkFacets(value any) error {
	switch value := value.(type) {
	case string:
		if p.Size > 0 && utf8.RuneCountInString(value) > p.Size {
			return syntaxError("Value '%s' of '%s' violates facet information 'maxlength=%d'", value, p.Name, p.Size)
		}
	case decimal.Decimal:
		if !value.Equal(value.Truncate(int32(p.Size))) {
			return syntaxError("Value '%s' of '%s' violates facet information 'scale=%d'", value, p.Name, p.Size)
		}
	}
	return nil
}

// predicate writes the key of row as it stands in a URL. Keys are strings.
func (s *Set) predicate(row Row) string {
	keys := s.keys()
	parts := make([]string, len(keys))
	for i, p := range keys {
		parts[i] = "'" + url.PathEscape(strings.ReplaceAll(row.Text(p.Name), "'", "''")) + "'"
		if len(keys) > 1 {
			parts[i] = p.Name + "=" + parts[i]
		}
	}
	return "(" + strings.Join(parts, ",") + ")"
}

func (v Version) edmType(t Type) string {
	if t == Date && v == V2 {
		return "Edm.DateTime"
	}
	return "Edm." + [...]string{"String", "Guid", "Boolean", "Int32", "Decimal", "Date", "DateTimeOffset", "Null"}[t]
}

// split cuts text at each separator outside quotes and parentheses.
func split(text string, separator byte) []string {
	var parts []string
	start, depth, quoted := 0, 0, false
	for i := range len(text) {
		switch c := text[i]; {
		case c == '\'':
			quoted = !quoted
		case quoted:
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == separator && depth == 0:
			parts = append(parts, text[start:i])
			start = i + 1
		}
	}
	return append(parts, text[start:])
}

// cutParentheses splits "name(inner)".
func cutParentheses(text string) (name, inner string, found bool) {
	name, inner, found = strings.Cut(text, "(")
	if !found || !strings.HasSuffix(inner, ")") {
		return text, "", false
	}
	return name, inner[:len(inner)-1], true
}
