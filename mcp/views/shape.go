package views

import (
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// A selection is a tree of the members to keep. An empty one keeps everything.
type selection []branch

type branch struct {
	name  string
	below selection
}

func newSelection(paths []string) (s selection) {
	for _, path := range paths {
		s = s.with(strings.Split(path, "."))
	}
	return s
}

func (s selection) with(names []string) selection {
	if len(names) == 0 {
		return nil
	}
	i := slices.IndexFunc(s, func(b branch) bool { return b.name == names[0] })
	if i < 0 {
		return append(s, branch{names[0], selection(nil).with(names[1:])})
	}
	if s[i].below != nil {
		s[i].below = s[i].below.with(names[1:])
	}
	return s
}

// usualMembers is the room for an item's members that needs no allocation.
const usualMembers = 32

// An appender appends what it makes of the scanner's next value.
type appender func(dst []byte, in *jsonx.Scanner) []byte

// appender returns what appends the selected parts of items. It is not for concurrent use.
func (s selection) appender() appender {
	if s == nil {
		return func(dst []byte, in *jsonx.Scanner) []byte { return append(dst, in.Skip()...) }
	}
	picker, below := jsonx.NewPicker(), make([]appender, len(s))
	for i, b := range s {
		if picker.Column(b.name); b.below != nil {
			below[i] = b.below.appender()
		}
	}
	return func(dst []byte, in *jsonx.Scanner) []byte {
		if !isContainer(in.Peek()) {
			return append(dst, in.Skip()...)
		}
		dst = append(dst, '{')
		for i, value := range picker.Pick(asObject(in)) {
			switch keyed := append(jsonx.AppendComma(dst), picker.Keys()[i]...); {
			case value == nil:
			case below[i] == nil:
				dst = append(keyed, value...)
			case isContainer(value[0]):
				inner := jsonx.NewScanner(value)
				if longer := below[i](keyed, &inner); len(longer) > len(keyed)+len("{}") {
					dst = longer
				}
			}
		}
		return append(dst, '}')
	}
}

// asObject returns in, unless an array is next. It then reads that, and returns
// its elements under their indexes.
func asObject(in *jsonx.Scanner) *jsonx.Scanner {
	if in.Peek() == '{' {
		return in
	}
	object := []byte{'{'}
	eachMember(in, func(index string, value []byte) { object = append(jsonx.AppendKey(object, index), value...) })
	return new(jsonx.NewScanner(append(object, '}')))
}

// appendAnswer appends an answer with each of its items trimmed, and whatever
// surrounds them kept. An answer without items is trimmed itself, and counts -1.
func (s selection) appendAnswer(dst []byte, a answer) (_ []byte, count int) {
	items, appendItem := a.items(), s.appender()
	if items.value == nil {
		in := jsonx.NewScanner(a.text)
		return appendItem(dst, &in), -1
	}
	dst = append(append(dst, a.text[:items.end-len(items.value)]...), '[')
	in := jsonx.NewScanner(items.value)
	for in.Array(); in.Next(); count++ {
		start := len(dst)
		if dst = appendItem(jsonx.AppendComma(dst), &in); count == 0 { // the others are likely to shrink as much
			dst = slices.Grow(dst, (len(dst)-start+len(","))*(len(a.text)/in.Offset()+1))
		}
	}
	return append(append(dst, ']'), a.text[items.end:]...), count
}

// columns are the dotted paths of a table's values.
type columns []string

func (c columns) appendNames(dst []byte) []byte {
	dst = append(dst, '[')
	for _, path := range c {
		dst = jsonx.AppendString(jsonx.AppendComma(dst), path)
	}
	return append(dst, ']')
}

func (c columns) appendRow(dst []byte, in *jsonx.Scanner) []byte {
	item := make(members, 0, usualMembers).read(in).byName()
	dst = append(dst, '[')
	for _, path := range c {
		if value := item.follow(path); value != nil {
			dst = append(jsonx.AppendComma(dst), value...)
		} else {
			dst = append(jsonx.AppendComma(dst), "null"...)
		}
	}
	return append(dst, ']')
}
