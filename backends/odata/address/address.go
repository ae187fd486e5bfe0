// Package address reads the part of a URL below a service's root into segments,
// keys and options, and writes it out again, escaped exactly once. It needs no
// $metadata, and takes text as people write it: escaped, unescaped or both.
package address

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// MaxLength is the length of the longest address that is read.
const MaxLength = 32 << 10

// An Address is a path with its query. Nothing in it is escaped.
type Address struct {
	Segments []Segment
	Options  []Option
}

// A Segment is a name, with what stands in parentheses after it.
type Segment struct {
	Name string
	// Key is nil without parentheses, and empty if there is nothing in them.
	Key []Part
}

// A Part is one value of a key, or one parameter of a function.
type Part struct {
	// Name is empty in a key that has only one part and does not name it.
	Name string
	// Literal is the value as OData writes it, such as 'O''Neil' or 5L.
	Literal string
}

// An Option is one parameter of the query.
type Option struct {
	Name, Value string
	// Bare is true if not even "=" follows the name.
	Bare bool
}

var (
	keyPart = regexp.MustCompile(`^ *(?:(\w+) *= *)?([\w.]*'(?:[^']|'')*'|[\w.:+@-]+) *(?:,|$)`)
	escaped = regexp.MustCompile(`(?:%[0-9A-Fa-f]{2})+`)
	// quoting lists the options in whose values a quote starts a string.
	quoting = []string{"$filter", "$expand", "$orderby", "$apply"}
)

// Parse reads an address such as "Orders('1')/Items?$top=5". Only the first
// segment may lack a name. An error is a sentence for whoever wrote the text.
func Parse(text string) (Address, error) {
	if len(text) > MaxLength {
		return Address{}, fmt.Errorf("it is longer than the limit of %d KiB", MaxLength>>10)
	}
	var a Address
	// OData takes an escaped quote for a quote.
	rest := strings.ReplaceAll(text, "%27", "'")
	for more := true; more; rest, more = strings.CutPrefix(rest, "/") {
		segment, after, err := cutSegment(rest)
		if err != nil {
			return Address{}, err
		}
		if segment.Name == "" && a.Segments != nil {
			return Address{}, errors.New("a name must follow each /")
		}
		a.Segments, rest = append(a.Segments, segment), after
	}
	if rest != "" && rest[0] != '?' {
		return Address{}, errors.New("only / or ? may follow a key")
	}
	for rest != "" {
		var option Option
		if option, rest = cutOption(rest[1:]); option.Name != "" {
			a.Options = append(a.Options, option)
		}
	}
	return a, nil
}

func cutSegment(text string) (s Segment, rest string, err error) {
	end := strings.IndexAny(text+"?", "(/?")
	s.Name, rest = unescape(text[:end]), text[end:]
	// Some servers unescape a slash before they resolve dots.
	for piece := range strings.FieldsFuncSeq(s.Name, isSlash) {
		if piece == "." || piece == ".." {
			return s, "", errors.New(`"." and ".." are not allowed as names`)
		}
	}
	if !strings.HasPrefix(rest, "(") {
		return s, rest, nil
	}
	if end = IndexUnquoted(rest, ')'); end < 0 {
		return s, "", errors.New("a parenthesis or a quote is not closed; a quote within a string is written twice")
	}
	s.Key = []Part{}
	for key := unescape(rest[1:end]); key != ""; {
		match := keyPart.FindStringSubmatch(key)
		if match == nil {
			return s, "", fmt.Errorf("%q is not a key such as ('1') or (Id='a',Number=2)", suggest.Clip(rest[:end+1]))
		}
		if climbs(match[2]) {
			return s, "", errClimbs
		}
		s.Key, key = append(s.Key, Part{match[1], match[2]}), key[len(match[0]):]
	}
	return s, rest[end+1:], nil
}

var errClimbs = errors.New(`a key must not hold ".." between slashes`)

func isSlash(r rune) bool { return r == '/' || r == '\\' }

func climbs(literal string) bool {
	return slices.Contains(strings.FieldsFunc(literal, isSlash), "..")
}

// StringPart returns the part of a key that is this text.
func StringPart(name, text string) (Part, error) {
	part := Part{name, "'" + strings.ReplaceAll(text, "'", "''") + "'"}
	if climbs(part.Literal) {
		return Part{}, errClimbs
	}
	return part, nil
}

// Text returns the value without the quotes and type marks of its literal.
func (p Part) Text() string {
	if _, quoted, ok := strings.Cut(p.Literal, "'"); ok {
		return strings.ReplaceAll(strings.TrimSuffix(quoted, "'"), "''", "'")
	}
	if match := typedNumber.FindStringSubmatch(p.Literal); match != nil {
		return match[1]
	}
	return p.Literal
}

var typedNumber = regexp.MustCompile(`^(-?\d+(?:\.\d+)?)[LlMmDdFf]$`)

func cutOption(text string) (o Option, rest string) {
	end := strings.IndexAny(text+"&", "=&")
	o.Name, rest = unescape(text[:end]), text[end:]
	rest, hasValue := strings.CutPrefix(rest, "=")
	if end = strings.IndexByte(rest, '&'); slices.Contains(quoting, o.Name) {
		end = IndexUnquoted(rest, '&')
	}
	if end < 0 {
		end = len(rest)
	}
	value := rest[:end]
	// A plus is a plus in OData's own options, and a space in any other query.
	if !strings.HasPrefix(o.Name, "$") {
		value = strings.ReplaceAll(value, "+", " ")
	}
	o.Value, o.Bare = unescape(value), !hasValue
	return o, rest[end:]
}

// IndexUnquoted returns the index of the first c outside string literals, or -1.
func IndexUnquoted(text string, c byte) int {
	quoted := false
	for i := range len(text) {
		if text[i] == '\'' {
			quoted = !quoted
		} else if text[i] == c && !quoted {
			return i
		}
	}
	return -1
}

// unescape decodes percent escapes, and takes any other % for itself.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	return escaped.ReplaceAllStringFunc(text, func(run string) string {
		decoded, _ := url.PathUnescape(run) // the expression matches only valid escapes
		return decoded
	})
}

// Option returns the value of the first option with this name.
func (a Address) Option(name string) (string, bool) {
	i := slices.IndexFunc(a.Options, func(o Option) bool { return o.Name == name })
	if i < 0 {
		return "", false
	}
	return a.Options[i].Value, true
}

// inName escapes what would end a segment's name. It restores the colon of
// paths such as "v1/jobs:search", which servers match as written.
var inName = strings.NewReplacer("(", "%28", ")", "%29", "%3A", ":")

// Path returns the escaped path.
func (a Address) Path() string {
	var out strings.Builder
	for i, s := range a.Segments {
		if i > 0 {
			out.WriteByte('/')
		}
		out.WriteString(inName.Replace(expr.EscapePath(s.Name)))
		if s.Key == nil {
			continue
		}
		out.WriteByte('(')
		for j, part := range s.Key {
			if j > 0 {
				out.WriteByte(',')
			}
			if part.Name != "" {
				out.WriteString(part.Name + "=")
			}
			out.WriteString(expr.EscapePath(part.Literal))
		}
		out.WriteByte(')')
	}
	return out.String()
}

// Query returns the escaped query, without a question mark.
func (a Address) Query() string {
	var out strings.Builder
	for i, o := range a.Options {
		if i > 0 {
			out.WriteByte('&')
		}
		out.WriteString(strings.ReplaceAll(expr.EscapeQuery(o.Name), "=", "%3D"))
		if !o.Bare {
			out.WriteString("=" + expr.EscapeQuery(o.Value))
		}
	}
	return out.String()
}

// String returns the escaped path and query.
func (a Address) String() string {
	if len(a.Options) == 0 {
		return a.Path()
	}
	return a.Path() + "?" + a.Query()
}
