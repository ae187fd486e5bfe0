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

// skipValid is Skip for valid JSON, where a string ends at the first quote
// unless a backslash stands before that.
func (s *Scanner) skipValid() []byte {
	if s.Peek() == '"' {
		rest := s.src[s.pos:]
		if end := 1 + bytes.IndexByte(rest[1:], '"'); end > 0 && rest[end-1] != '\\' {
			s.pos += end + 1
			return rest[:end+1]
		}
	}
	return s.Skip()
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
