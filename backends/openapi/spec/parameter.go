package spec

import (
	"errors"
	"fmt"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"
)

// A Parameter is a value in a request's path, query, headers or cookies.
type Parameter struct {
	Name, In    string
	Description string
	Required    bool
	Schema      *Schema

	style     string
	explode   bool
	separator string
	// json sends the value as JSON text.
	json bool
	// contentType is that of a part of a multipart body.
	contentType string
}

var anyString = Typed(String, "")

// NewParameter returns a string parameter in the default style of its place.
func NewParameter(in, name string) *Parameter {
	p := &Parameter{Name: name, In: in, Schema: anyString, style: openapi3.SerializationForm, separator: ","}
	if in == InPath || in == InHeader {
		p.style = openapi3.SerializationSimple
	}
	p.Required, p.explode = in == InPath, p.style == openapi3.SerializationForm
	return p
}

// MemberNames returns the names that the members of an object go out under. It
// returns none for a value that stays within the parameter's own name.
func (p *Parameter) MemberNames(value gjson.Result) (names []string) {
	if value.Type != gjson.JSON || p.json || p.In == InHeader {
		return nil
	}
	w := styler{Parameter: p, onName: func(name string) {
		if name != p.Name {
			names = append(names, name)
		}
	}}
	if p.style == openapi3.SerializationDeepObject {
		w.deep(p.Name, value)
	} else {
		w.list(value)
	}
	return names
}

// Spreads reports whether the members of an object go out under their own
// names, as if each were a parameter.
func (p *Parameter) Spreads() bool {
	return p.explode && !p.json && p.In != InHeader && p.style != openapi3.SerializationDeepObject
}

// Split returns the items in one wire value of an array parameter.
func (p *Parameter) Split(text string) []string {
	if p.explode && p.In == InQuery {
		return []string{text}
	}
	return strings.Split(text, p.separator)
}

// Append appends value in the parameter's style: "name=value" for a query,
// and the value alone for a path or a header. All but a header is escaped.
func (p *Parameter) Append(dst []byte, value gjson.Result) ([]byte, error) {
	w := styler{Parameter: p, out: dst, join: "&", named: true}
	switch {
	case p.In == InQuery:
	case p.style == openapi3.SerializationMatrix:
		w.out, w.join = append(w.out, ';'), ";"
	case p.style == openapi3.SerializationLabel:
		w.out, w.join, w.named = append(w.out, '.'), ".", false
	default:
		w.join, w.named = ",", false
	}
	switch {
	case p.json:
		w.pair(p.Name, value.Raw)
	case value.Type != gjson.JSON:
		w.pair(p.Name, plain(value))
	case p.style == openapi3.SerializationDeepObject:
		w.deep(p.Name, value)
	default:
		w.list(value)
	}
	if w.values == 0 {
		w.err = errors.New("it is empty, which cannot be sent; give a value or leave it out")
	}
	return w.out, w.err
}

// plain returns a string's text, and the JSON of anything else.
func plain(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

type styler struct {
	*Parameter
	out []byte
	// join stands between exploded values, and named puts a name before each.
	join   string
	named  bool
	values int
	err    error
	// onName, if set, is told the name of each pair.
	onName func(string)
}

func (w *styler) pair(name, text string) {
	if w.onName != nil {
		w.onName(name)
	}
	if w.values++; w.values > 1 {
		w.out = append(w.out, w.join...)
	}
	if w.named {
		// Some servers know $filter only with its dollar as it is.
		if rest, ok := strings.CutPrefix(name, "$"); ok {
			w.out, name = append(w.out, '$'), rest
		}
		w.text(name)
		w.out = append(w.out, '=')
	}
	w.text(text)
}

func (w *styler) text(text string) {
	if w.In != InHeader {
		w.out = AppendEscaped(w.out, text)
		return
	}
	if !httpguts.ValidHeaderFieldValue(text) {
		w.err = errors.New("it goes in a header, which cannot hold line breaks or control characters")
	}
	w.out = append(w.out, text...)
}

func (w *styler) deep(name string, value gjson.Result) {
	for key, member := range value.ForEach {
		inner := name
		if value.IsObject() {
			inner += "[" + key.Str + "]"
		}
		if member.Type == gjson.JSON {
			w.deep(inner, member)
		} else {
			w.pair(inner, plain(member))
		}
	}
}

func (w *styler) list(value gjson.Result) {
	object := value.IsObject()
	for key, member := range value.ForEach {
		switch {
		case w.explode && object:
			w.named = true
			w.pair(key.Str, plain(member))
		case w.explode && w.named:
			w.pair(w.Name, plain(member))
		case w.explode:
			w.item(plain(member), w.join)
		case object:
			w.item(key.Str, w.separator)
			fallthrough
		default:
			w.item(plain(member), w.separator)
		}
	}
}

// item adds to a list within one value.
func (w *styler) item(text, separator string) {
	if strings.Contains(text, separator) {
		w.err = fmt.Errorf("an item holds %q, which the API would take for the start of the next", separator)
	}
	if w.values == 0 {
		w.pair(w.Name, text)
		return
	}
	if separator == "," {
		w.out = append(w.out, ',')
	} else {
		w.text(separator)
	}
	w.text(text)
}

// AppendEscaped appends text with all but unreserved characters
// percent-encoded. A space is %20, which every server reads alike.
func AppendEscaped(dst []byte, text string) []byte {
	const hex = "0123456789ABCDEF"
	for i := range len(text) {
		if c := text[i]; (c|0x20)-'a' < 26 || c-'0' < 10 || c == '-' || c == '.' || c == '_' || c == '~' {
			dst = append(dst, c)
		} else {
			dst = append(dst, '%', hex[c>>4], hex[c&0xf])
		}
	}
	return dst
}
