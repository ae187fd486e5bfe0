package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// itemPaths are where common APIs keep a page's items.
var itemPaths = []string{"value", "resources", "results", "content", "d.results"}

// member returns an object's member or an array's element by its exact name.
func member(parent gjson.Result, name string) (found gjson.Result) {
	if parent.Type != gjson.JSON {
		return found
	}
	return parent.Get(gjson.Escape(name))
}

// lookup follows a dotted path. A member whose own name has dots, such as
// "@odata.count", is found too.
func lookup(value gjson.Result, path string) gjson.Result {
	found := member(value, path)
	if first, rest, dotted := strings.Cut(path, "."); dotted && !found.Exists() {
		return lookup(member(value, first), rest)
	}
	return found
}

// findItems returns the array that an answer is about, if it has one.
func findItems(answer gjson.Result) (items gjson.Result, ok bool) {
	if answer.IsArray() {
		return answer, true
	}
	for _, path := range itemPaths {
		if items = lookup(answer, path); items.IsArray() {
			return items, true
		}
	}
	return items, false
}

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

// appendItem appends the selected parts of one item.
func (s selection) appendItem(dst []byte, item gjson.Result) []byte {
	if s == nil || item.Type != gjson.JSON {
		return append(dst, item.Raw...)
	}
	dst = append(dst, '{')
	for _, b := range s {
		value := member(item, b.name)
		if !value.Exists() || b.below != nil && value.Type != gjson.JSON {
			continue
		}
		start := len(dst)
		dst = jsonx.AppendKey(dst, b.name)
		at := len(dst)
		if dst = b.below.appendItem(dst, value); b.below != nil && string(dst[at:]) == "{}" {
			dst = dst[:start]
		}
	}
	return append(dst, '}')
}

// appendAnswer appends an answer with each of its items trimmed, and whatever
// surrounds them kept. An answer without items is trimmed itself.
func (s selection) appendAnswer(dst []byte, answer gjson.Result) []byte {
	items, ok := findItems(answer)
	if s == nil || !ok {
		return s.appendItem(dst, answer)
	}
	dst = append(append(dst, answer.Raw[:items.Index]...), '[')
	for _, item := range items.ForEach {
		dst = s.appendItem(jsonx.AppendComma(dst), item)
	}
	return append(append(dst, ']'), answer.Raw[items.Index+len(items.Raw):]...)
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

func (c columns) appendRow(dst []byte, item gjson.Result) []byte {
	dst = append(dst, '[')
	for _, path := range c {
		dst = append(jsonx.AppendComma(dst), cmp.Or(lookup(item, path).Raw, "null")...)
	}
	return append(dst, ']')
}
