package views

import (
	"strconv"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/byname"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// itemPaths are where common APIs keep a page's items.
var itemPaths = []string{"value", "resources", "results", "content", "d.results"}

// A member is one of an object, or an array's element under its index.
type member struct {
	name  string
	value []byte
	// end is the offset that follows the value.
	end int
}

type members []member

func isContainer(first byte) bool { return first == '{' || first == '[' }

// eachMember reads the scanner's next value, and visits its members.
func eachMember(in *jsonx.Scanner, visit func(name string, value []byte)) {
	switch in.Peek() {
	case '{':
		for in.Object(); in.Next(); {
			name, _ := in.Name()
			visit(jsonx.Freeze(name), in.Skip())
		}
	case '[':
		in.Array()
		for i := 0; in.Next(); i++ {
			visit(strconv.Itoa(i), in.Skip())
		}
	default:
		in.Skip()
	}
}

// read appends the members of the scanner's next value.
func (m members) read(in *jsonx.Scanner) members {
	eachMember(in, func(name string, value []byte) { m = append(m, member{name: name, value: value}) })
	return m
}

func (m members) byName() index { return index{byname.In(m, func(m member) string { return m.name })} }

type index struct{ *byname.List[member] }

// follow returns the value at a dotted path, or nil. A member whose own name has
// dots, such as "@odata.count", is found too.
func (x index) follow(path string) []byte {
	if found := x.Find(path).value; found != nil {
		return found
	}
	parent := len(x.Items)
	for end := range len(path) {
		if path[end] != '.' {
			continue
		}
		if i := x.Index(path[:end]); i >= 0 {
			parent = min(parent, i)
		}
	}
	if parent == len(x.Items) {
		return nil
	}
	in := jsonx.NewScanner(x.Items[parent].value)
	return make(members, 0, usualMembers).read(&in).byName().follow(path[len(x.Items[parent].name)+1:])
}

// An answer is a source's JSON, which is valid and compact.
type answer struct {
	text []byte
	// outer holds its members, and as "d.NAME" those within OData V2's wrapper.
	outer index
}

func newAnswer(text []byte) answer {
	var outer members
	if in := jsonx.NewScanner(text); in.Peek() == '{' {
		outer = outer.readOuter("", &in)
	}
	return answer{text, outer.byName()}
}

func (m members) readOuter(prefix string, in *jsonx.Scanner) members {
	for in.Object(); in.Next(); {
		text, _ := in.Name()
		if name := prefix + jsonx.Freeze(text); name == "d" && in.Peek() == '{' {
			m = m.readOuter("d.", in)
		} else {
			value := in.Skip()
			m = append(m, member{name, value, in.Offset()})
		}
	}
	return m
}

func isArray(value []byte) bool { return len(value) > 0 && value[0] == '[' }

// items returns the array that the answer is about. Its value is nil if there is none.
func (a answer) items() member {
	if isArray(a.text) {
		return member{value: a.text, end: len(a.text)}
	}
	for _, path := range itemPaths {
		if items := a.outer.Find(path); isArray(items.value) {
			return items
		}
	}
	return member{}
}
