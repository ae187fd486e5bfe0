package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/byname"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

const (
	// maxNumber is the most characters in a number whose bounds are checked.
	maxNumber = 400
	// maxValues bounds the values in a call's arguments. Each takes a backend far
	// more memory than the two bytes that it may take to send.
	maxValues = 100_000
)

// A mismatch says why a value does not conform, and where it stands.
type mismatch struct{ path, reason string }

func mismatchf(format string, args ...any) *mismatch {
	return &mismatch{reason: fmt.Sprintf(format, args...)}
}

func (m *mismatch) in(name string) *mismatch {
	if m.path != "" && m.path[0] != '[' {
		name += "."
	}
	m.path = name + m.path
	return m
}

// conformArgs checks arguments against their schema, and returns them converted
// to their declared types, with defaults, and without those of the engine.
// scanned says that they are known to be JSON.
func conformArgs(schema *Schema, args Args, scanned bool) (Args, control, error) {
	var ctl control
	var value gjson.Result
	var m *mismatch
	if scanned || args == "" {
		value = gjson.Parse(string(args))
	} else {
		value, m = parse(string(args))
	}
	if value.Type == gjson.Null {
		value = gjson.Parse("{}")
	}
	var out []byte
	at := nesting{depth: 1, values: new(1)}
	if m == nil {
		memory.MakeRoom(int64(len(args)))
		out, m = schema.object(make([]byte, 0, len(args)+32), value, at, &ctl)
	}
	switch {
	case m == nil:
		return Args(jsonx.Freeze(out)), ctl, nil
	case m.path == "" || *at.values > maxValues:
		return "", ctl, Errorf(InvalidArguments, "The arguments %s", m.reason)
	}
	return "", ctl, Errorf(InvalidArguments, "The argument %s %s", m.path, m.reason)
}

func parse(text string) (gjson.Result, *mismatch) {
	s := jsonx.NewScanner(jsonx.Bytes(text))
	value := s.Skip()
	if err := s.End(); err != nil {
		return gjson.Result{}, mismatchf("cannot be read: %v.", err)
	}
	return gjson.Parse(jsonx.Freeze(value)), nil
}

// nesting is where a value stands. JSON that came in strings counts too.
type nesting struct {
	// depth counts the objects and arrays around it, and values all that have been met.
	depth  int
	values *int
}

func (n nesting) deeper() nesting { return nesting{n.depth + 1, n.values} }

func (n nesting) count() *mismatch {
	if *n.values++; *n.values > maxValues {
		return mismatchf("must hold at most %d values. Send less at a time.", maxValues)
	}
	return nil
}

// conform appends value as s declares it. Null passes, for a backend to judge.
func (s *Schema) conform(dst []byte, value gjson.Result, at nesting) ([]byte, *mismatch) {
	if s == nil {
		s = &Schema{}
	}
	switch {
	case value.Type == gjson.Null:
		return append(dst, "null"...), nil
	case s.Type == Object || s.Type == "" && value.IsObject():
		return s.object(dst, value, at.deeper(), nil)
	case s.Type == Array || s.Type == "" && value.IsArray():
		return s.array(dst, value, at.deeper())
	case s.Type == String:
		return s.text(dst, value)
	case s.Type == Integer || s.Type == Number:
		return s.number(dst, value)
	case s.Type == Boolean:
		if word := strings.ToLower(scalar(value)); word == "true" || word == "false" {
			return append(dst, word...), nil
		}
		return nil, mismatchf("must be true or false.")
	}
	return append(dst, value.Raw...), nil
}

// scalar returns a string's text or another value's digits, never through a float.
func scalar(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

// unwrap returns the JSON that a model sent inside a string, if it starts with
// bracket, and otherwise value. Such JSON counts toward the limit on depth.
func unwrap(value gjson.Result, bracket string, at nesting) (gjson.Result, *mismatch) {
	if at.depth > jsonx.MaxDepth {
		return value, mismatchf("cannot be read: %v.", jsonx.ErrTooDeep)
	}
	if value.Type == gjson.String && strings.HasPrefix(strings.TrimSpace(value.Str), bracket) {
		return parse(value.Str)
	}
	return value, nil
}

func (s *Schema) text(dst []byte, value gjson.Result) ([]byte, *mismatch) {
	text := scalar(value)
	switch {
	case value.Type == gjson.JSON:
		return nil, mismatchf("must be a string.")
	case len(s.Enum) > 0 && !slices.Contains(s.Enum, text):
		return nil, mismatchf("cannot be %q. %s", suggest.Clip(text), suggest.Choices(text, s.Enum))
	case s.MinLength > 0 && utf8.RuneCountInString(text) < s.MinLength:
		return nil, mismatchf("must have at least %d characters.", s.MinLength)
	case s.MaxLength > 0 && utf8.RuneCountInString(text) > s.MaxLength:
		return nil, mismatchf("must have at most %d characters.", s.MaxLength)
	case value.Type == gjson.String:
		return append(dst, value.Raw...), nil
	}
	return jsonx.AppendString(dst, text), nil
}

func (s *Schema) number(dst []byte, value gjson.Result) ([]byte, *mismatch) {
	digits := strings.TrimSpace(scalar(value))
	if len(digits) > maxNumber || value.Type != gjson.Number && !isNumber(digits) {
		return nil, mismatchf("must be a number.")
	}
	if s.Type == Integer {
		whole, fraction, _ := strings.Cut(digits, ".")
		if strings.Trim(fraction, "0") != "" || strings.ContainsAny(whole, "eE") {
			return nil, mismatchf("must be a whole number, in plain digits.")
		}
		digits = whole
	}
	switch {
	case s.Minimum != "" && compareNumbers(digits, s.Minimum) < 0:
		return nil, mismatchf("must be at least %s.", s.Minimum)
	case s.Maximum != "" && compareNumbers(digits, s.Maximum) > 0:
		return nil, mismatchf("must be at most %s.", s.Maximum)
	}
	return append(dst, digits...), nil
}

func isNumber(text string) bool {
	value, m := parse(text)
	return m == nil && value.Type == gjson.Number
}

func compareNumbers(digits string, bound json.Number) int {
	// Rounding keeps the order, so only those that round alike need every digit.
	a, _ := strconv.ParseFloat(digits, 64) // too large a number is infinite
	b, _ := bound.Float64()
	if a != b || digits == string(bound) {
		return cmp.Compare(a, b)
	}
	return exact(digits).Cmp(exact(string(bound)))
}

// exact returns a JSON number with more precision than maxNumber digits need.
func exact(digits string) *big.Float {
	f, _, err := big.ParseFloat(digits, 10, 4*maxNumber, big.ToNearestEven)
	if err != nil { // only an exponent of ten digits or more
		return new(big.Float).SetInf(digits[0] == '-')
	}
	return f
}

func (s *Schema) array(dst []byte, value gjson.Result, at nesting) ([]byte, *mismatch) {
	value, m := unwrap(value, "[", at)
	if m != nil {
		return nil, m
	}
	dst = append(dst, '[')
	if !value.IsArray() { // one item stands for a list of one
		dst, m = s.Items.conform(dst, value, at)
		return append(dst, ']'), m
	}
	i := 0
	for _, item := range jsonx.Each(value) {
		if m := at.count(); m != nil {
			return nil, m
		}
		if dst, m = s.Items.conform(jsonx.AppendComma(dst), item, at); m != nil {
			return nil, m.in("[" + strconv.Itoa(i) + "]")
		}
		i++
	}
	return append(dst, ']'), nil
}

// object conforms an object. ctl is not nil for the arguments themselves, where
// null means omitted and defaults apply.
func (s *Schema) object(dst []byte, value gjson.Result, at nesting, ctl *control) ([]byte, *mismatch) {
	value, m := unwrap(value, "{", at)
	if m != nil {
		return nil, m
	}
	if !value.IsObject() {
		return nil, mismatchf("must be an object.")
	}
	open := s.Open || ctl == nil && len(s.Properties) == 0
	names, omitted := make([]string, 0, 16), []string(nil)
	dst = append(dst, '{')
	properties := byname.In(s.Properties, func(p Property) string { return p.Name })
	for name, text := range jsonx.Members(value.Raw) {
		if m := at.count(); m != nil {
			return nil, m
		}
		names = append(names, name)
		var schema *Schema
		i := properties.Index(name)
		if i >= 0 {
			schema = s.Properties[i].Schema
		}
		switch v := jsonx.Value(text); {
		case i < 0 && !open:
			return nil, s.unknown(name)
		case ctl != nil && v.Type == gjson.Null:
			omitted = append(omitted, name)
		default:
			if dst, m = appendMember(dst, name, v, schema, at, ctl); m != nil {
				return nil, m
			}
		}
	}
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			return nil, mismatchf("is given twice.").in(suggest.Clip(names[i]))
		}
	}
	for _, p := range s.Properties {
		defaulted := ctl != nil && p.Default != nil
		if !p.Required && !defaulted {
			continue
		}
		if _, given := slices.BinarySearch(names, p.Name); given && !slices.Contains(omitted, p.Name) {
			continue
		}
		if !defaulted {
			return nil, mismatchf("is required.").in(p.Name)
		}
		dst = append(jsonx.AppendKey(dst, p.Name), p.Default...)
	}
	return append(dst, '}'), nil
}

func appendMember(dst []byte, name string, value gjson.Result, schema *Schema, at nesting, ctl *control) ([]byte, *mismatch) {
	out, m := schema.conform(jsonx.AppendKey(dst, name), value, at)
	if m != nil {
		return nil, m.in(suggest.Clip(name))
	}
	if ctl != nil && ctl.take(schema, value) {
		return out[:len(dst)], nil
	}
	return out, nil
}

func (s *Schema) unknown(name string) *mismatch {
	if reason, ok := s.Refused[name]; ok {
		return mismatchf("cannot be used here. %s", reason).in(name)
	}
	valid := make([]string, len(s.Properties))
	for i, p := range s.Properties {
		valid[i] = p.Name
	}
	return mismatchf("is unknown. %s", suggest.Choices(name, valid)).in(strconv.Quote(suggest.Clip(name)))
}
