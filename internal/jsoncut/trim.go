package jsoncut

import (
	"slices"
	"sort"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// Trim returns the answer with only these paths in each item.
func (a *Answer) Trim(fields []string) Answer {
	var text []byte
	var found []bool
	if a.list.end > 0 {
		buffer := bufpool.Get(len(a.Text))
		defer buffer.Release()
		text, found = trim(append(buffer.B, a.Text[:a.list.start]...), a.Text[a.list.start:a.list.end], fields)
		text = bufpool.Keep(append(text, a.Text[a.list.end:]...))
	}
	// An array that nobody named may be the list, or a part of one entity. It
	// is whichever has more of the fields.
	if !a.list.named && a.list.path != Root {
		if whole, inWhole := trim(nil, a.reachedBy(fields), fields); a.list.end == 0 || count(inWhole) >= max(count(found), 1) {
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

// reachedBy returns the text, without the list's items if no field leads to them.
func (a *Answer) reachedBy(fields []string) []byte {
	first, _, _ := strings.Cut(a.list.path, ".")
	if a.list.end == 0 || slices.ContainsFunc(fields, func(field string) bool { return strings.HasPrefix(field, first) }) {
		return a.Text
	}
	return slices.Concat(a.Text[:a.list.start+1], a.Text[a.list.end-1:])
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
	t := trimmer{in: jsonx.NewScanner(src), found: make([]bool, len(fields))}
	wanted := make([]wish, len(fields), 4*len(fields))
	for i, field := range fields {
		wanted[i] = wish{i, field}
	}
	slices.SortFunc(wanted, func(a, b wish) int { return strings.Compare(a.rest, b.rest) })
	return t.value(dst, wanted), t.found
}

type trimmer struct {
	in    jsonx.Scanner
	found []bool
}

// A wish is the rest of a field's path, from the value that is being read. Wishes
// are kept sorted by it.
type wish struct {
	field int
	rest  string
}

func (t *trimmer) value(dst []byte, wanted []wish) []byte {
	switch t.in.Peek() {
	case '[':
		dst = append(dst, '[')
		for t.in.Array(); t.in.Next(); {
			dst = t.value(jsonx.AppendComma(dst), wanted)
		}
		return append(dst, ']')
	case '{':
		dst = append(dst, '{')
		for t.in.Object(); t.in.Next(); {
			dst = t.member(dst, wanted)
		}
		return append(dst, '}')
	}
	return append(dst, t.in.Skip()...)
}

func (t *trimmer) member(dst []byte, wanted []wish) []byte {
	text, key := t.in.Name()
	name, whole := jsonx.Freeze(text), false
	below := wanted[len(wanted):] // in spare room, which the next member uses again
	for _, w := range candidates(wanted, name) {
		switch {
		case name == w.rest || leadsInto(w.rest, name):
			whole, t.found[w.field] = true, true
		case leadsInto(name, w.rest):
			below = append(below, wish{w.field, w.rest[len(name)+1:]})
		}
	}
	if !whole && len(below) == 0 {
		t.in.Skip()
		return dst
	}
	if dst = append(append(jsonx.AppendComma(dst), key...), ':'); whole {
		return append(dst, t.in.Skip()...)
	}
	return t.value(dst, below)
}

// candidates narrows many wishes down to those that start as name does.
func candidates(wanted []wish, name string) []wish {
	if len(wanted) <= fewPaths {
		return wanted
	}
	first, _, _ := strings.Cut(name, ".")
	wanted = wanted[sort.Search(len(wanted), func(i int) bool { return wanted[i].rest >= first }):]
	return wanted[:sort.Search(len(wanted), func(i int) bool { return wanted[i].rest > first+"/" })] // which follows the dot
}

// leadsInto reports whether path lies below outer.
func leadsInto(outer, path string) bool {
	return len(outer) < len(path) && path[len(outer)] == '.' && path[:len(outer)] == outer
}
