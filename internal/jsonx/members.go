package jsonx

import (
	"bytes"
	"iter"

	"github.com/tidwall/gjson"
)

// Members yields the name and the text of each member of an object, which must
// have been validated. Unlike gjson's ForEach it decodes no value, and passes a
// long string many times faster, which matters beside an upload.
func Members(object string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		s := NewScanner(Bytes(object))
		if s.Peek() != '{' {
			return
		}
		for s.Object(); s.Next(); {
			name, _ := s.Name()
			if value := s.skipValid(); value == nil || !yield(Freeze(name), value) {
				return
			}
		}
	}
}

// Each is gjson's ForEach for validated JSON, as fast as [Members]. Only an object's
// members have names, and a scalar yields itself.
func Each(value gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		switch s := NewScanner(Bytes(value.Raw)); {
		case value.IsObject():
			for name, text := range Members(value.Raw) {
				if !yield(name, Value(text)) {
					return
				}
			}
		case value.IsArray():
			for s.Array(); s.Next(); {
				if text := s.skipValid(); text == nil || !yield("", Value(text)) {
					return
				}
			}
		case value.Exists():
			yield("", value)
		}
	}
}

// Items is gjson's Array in the manner of [Each]: anything but an array or null is one item.
func Items(value gjson.Result) (items []gjson.Result) {
	if value.IsObject() {
		return []gjson.Result{value}
	}
	if value.Type != gjson.Null {
		for _, item := range Each(value) {
			items = append(items, item)
		}
	}
	return items
}

// Member returns the first member of that name, if object is one.
func Member(object, name string) gjson.Result {
	for key, value := range Members(object) {
		if key == name {
			return Value(value)
		}
	}
	return gjson.Result{}
}

// An Object is [Member] for many names, which does not read all the text for each.
type Object struct {
	Text   string
	asked  int
	byName map[string][]byte
}

// Get returns the first member of that name.
func (o *Object) Get(name string) gjson.Result {
	const cheaperThanAnIndex = 4
	if o.asked++; o.asked <= cheaperThanAnIndex || o.Text == "" {
		return Member(o.Text, name)
	}
	if o.byName == nil {
		const usualMember, mostExpected = 32, 1024
		o.byName = make(map[string][]byte, min(len(o.Text)/usualMember, mostExpected))
		for key, value := range Members(o.Text) {
			if o.byName[key] == nil {
				o.byName[key] = value
			}
		}
	}
	if value := o.byName[name]; value != nil {
		return Value(value)
	}
	return gjson.Result{}
}

// skipValid is Skip for valid JSON of any depth, where only quotes and brackets count.
func (s *Scanner) skipValid() []byte {
	if c := s.Peek(); c != '"' && c != '{' && c != '[' {
		return s.Skip()
	}
	src, start := s.src, s.pos
	for i, depth := start, 0; i < len(src); i++ {
		switch src[i] {
		case '"':
			i = closingQuote(src, i)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth == 0 && i < len(src) {
			s.pos = i + 1
			return src[start:s.pos]
		}
	}
	s.fail()
	return nil
}

// closingQuote returns the offset of the quote that matches the one at i, or len(src).
func closingQuote(src []byte, i int) int {
	const short = 32 // bytes, which are passed sooner than IndexByte starts
	if end := plainEnd(src[:min(i+short, len(src))], i+1); isByte(src, end, '"') {
		return end
	}
	for {
		n := bytes.IndexByte(src[i+1:], '"')
		if i += 1 + n; n < 0 {
			return len(src)
		}
		escaped := false
		for before := i - 1; src[before] == '\\'; before-- {
			escaped = !escaped
		}
		if !escaped {
			return i
		}
	}
}

// Value is gjson.Parse for what [Members] yields. It copies a string once at
// most, and does not read one without escapes again.
func Value(text []byte) gjson.Result {
	raw := Freeze(text)
	if raw[0] == '"' {
		return gjson.Result{Type: gjson.String, Raw: raw, Str: Freeze(Unquote(text))}
	}
	return gjson.Parse(raw)
}
