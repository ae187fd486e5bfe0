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

// An answer is a source's JSON. It is searched once, since each search passes
// over all of its items.
type answer struct {
	gjson.Result
	// outer holds its members, and as "d.NAME" those within OData V2's wrapper.
	outer map[string]gjson.Result
}

func newAnswer(json gjson.Result) answer {
	a := answer{json, map[string]gjson.Result{}}
	a.index("", json)
	a.index("d.", a.outer["d"])
	return a
}

func (a answer) index(prefix string, object gjson.Result) {
	if !object.IsObject() {
		return
	}
	for name, value := range object.ForEach {
		if path := prefix + name.Str; !a.outer[path].Exists() {
			a.outer[path] = value
		}
	}
}

// items returns the array that the answer is about, if it has one.
func (a answer) items() (items gjson.Result, ok bool) {
	if a.IsArray() {
		return a.Result, true
	}
	for _, path := range itemPaths {
		if items = a.outer[path]; items.IsArray() {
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
func (s selection) appendAnswer(dst []byte, answer answer) []byte {
	items, ok := answer.items()
	if s == nil || !ok {
		return s.appendItem(dst, answer.Result)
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
