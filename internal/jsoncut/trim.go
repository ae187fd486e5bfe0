package jsoncut

import (
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
)

// Trim returns the answer with only these paths in each item.
func (a *Answer) Trim(fields []string) Answer {
	var text []byte
	var found []bool
	if a.list.end > 0 {
		memory.MakeRoom(int64(len(a.Text)))
		text = append(make([]byte, 0, len(a.Text)), a.Text[:a.list.start]...)
		text, found = trim(text, a.Text[a.list.start:a.list.end], fields)
		text = append(text, a.Text[a.list.end:]...)
	}
	// An array that nobody named may be the list, or a part of one entity. It
	// is whichever has more of the fields.
	if !a.list.named && a.list.path != Root {
		whole, inWhole := trim(nil, a.Text, fields)
		if n := count(inWhole); a.list.end == 0 || n > 0 && n >= count(found) {
			text, found = whole, inWhole
		}
	}
	// The text has been validated. Once more over it finds the list again.
	trimmed, _ := Shape{List: a.list.path}.Apply(text)
	if a.list.items > 0 || a.list.end == 0 {
		for i, field := range fields {
			if !found[i] {
				trimmed.Unmatched = append(trimmed.Unmatched, field)
			}
		}
	}
	return trimmed
}

func count(found []bool) (n int) {
	for _, f := range found {
		if f {
			n++
		}
	}
	return n
}

// trim appends valid, compact JSON with only the fields, and tells which it has.
func trim(dst, src []byte, fields []string) ([]byte, []bool) {
	t := trimmer{in: jsonx.NewScanner(src), out: dst, fields: fields, found: make([]bool, len(fields))}
	t.value()
	return t.out, t.found
}

type trimmer struct {
	in        jsonx.Scanner
	out, path []byte
	fields    []string
	found     []bool
}

func (t *trimmer) value() {
	switch t.in.Peek() {
	case '[':
		t.out = append(t.out, '[')
		for t.in.Array(); t.in.Next(); {
			t.out = jsonx.AppendComma(t.out)
			t.value()
		}
		t.out = append(t.out, ']')
	case '{':
		t.out = append(t.out, '{')
		parent := len(t.path)
		for t.in.Object(); t.in.Next(); t.path = t.path[:parent] {
			t.member()
		}
		t.out = append(t.out, '}')
	default:
		t.out = append(t.out, t.in.Skip()...)
	}
}

func (t *trimmer) member() {
	key := t.in.Key()
	t.path = append(append(t.path, jsonx.Unquote(key)...), '.')
	var whole, part bool
	for i, field := range t.fields {
		if n := len(field); n < len(t.path) && t.path[n] == '.' && string(t.path[:n]) == field {
			whole, t.found[i] = true, true
		}
		part = part || strings.HasPrefix(field, string(t.path))
	}
	if !whole && !part {
		t.in.Skip()
		return
	}
	t.out = append(append(jsonx.AppendComma(t.out), key...), ':')
	if whole {
		t.out = append(t.out, t.in.Skip()...)
	} else {
		t.value()
	}
}
