package odata

import (
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A scope is a type as one caller sees it at one place in the service. It is the
// only judge of what exists for that caller: arguments are checked against it,
// answers are shaped by it, and descriptions are written from it.
//
// A scope serves one call and is not for concurrent use. The methods that the
// shaper uses take a nil scope, for data of no declared type.
type scope struct {
	viewer
	// owner is the exposed set whose grants apply. It is nil for a function's
	// result, and where only a row filter may look.
	owner *entitySet
	// set declares the restrictions and bindings. prefix is the way from it to
	// here through complex properties and containment, such as "Items/".
	set    *edm.Set
	prefix string
	typ    *edm.Struct
	layout *layout

	// hidden holds paths from set, and masked marks this layout's hidden fields.
	// Both are nil if nothing is hidden.
	hidden []string
	masked []bool

	// via is the member that led here. asked records that the request named it.
	via      string
	asked    bool
	children map[int]*scope

	// gaps are those of the last row, as under a select.
	gaps jsonx.Gaps
}

// A viewer is who looks through a scope.
type viewer struct {
	service *service
	rights  *policy.Rights
	// call is nil while an operation is being described.
	call *mcp.Call
	// admin sees sets that are not exposed, as a row filter does.
	admin bool
}

// scope returns the entities of a set as the caller sees them.
func (s *service) scope(call *mcp.Call, set *entitySet) *scope {
	return viewer{service: s, rights: call.Rights, call: call}.of(set)
}

// described returns the scope from which descriptions are written.
func (s *service) described(rights *policy.Rights, set *entitySet) *scope {
	return viewer{service: s, rights: rights}.of(set)
}

func (v viewer) of(set *entitySet) *scope {
	return v.at(set, set.rows, "", set.rows.Type, v.rights.Hidden(set.Name))
}

// whole is like of for any set of the service. What it reads must not be shown,
// since the set need not be exposed.
func (v viewer) whole(set *edm.Set) *scope {
	return v.of(&entitySet{Set: set, rows: set, path: expr.EscapePath(set.Name)})
}

func (v viewer) at(owner *entitySet, set *edm.Set, prefix string, typ *edm.Struct, hidden []string) *scope {
	sc := &scope{viewer: v, owner: owner, set: set, prefix: prefix, typ: typ, layout: v.service.layouts.of(typ), hidden: hidden}
	for _, path := range hidden {
		if name, here := strings.CutPrefix(path, prefix); here {
			sc.mask(name)
		}
	}
	if v.rights.HidesAny() {
		// RAP and CAP put their messages, which can quote any field, into the entity.
		sc.mask("SAP__Messages")
		sc.mask("DraftMessages")
	}
	return sc
}

func (sc *scope) mask(name string) {
	if i, declared := sc.layout.index[name]; declared {
		if sc.masked == nil {
			sc.masked = make([]bool, len(sc.layout.fields))
		}
		sc.masked[i] = true
	}
}

// context returns what checks expressions against sc.
func (sc *scope) context() expr.Context { return expr.Context{Version: sc.service.version, Scope: sc} }

func (sc *scope) find(name []byte) (int, bool) {
	if sc == nil {
		return 0, false
	}
	i, ok := sc.layout.index[string(name)]
	return i, ok
}

// order foretells the visible fields among those that have one of keys.
func (sc *scope) order(keys []string) *jsonx.Order {
	return &jsonx.Order{Keys: keys, Stops: sc.masked, Gaps: sc.gaps}
}

// findAfter is find for the member that follows the i-th field, and learns from it.
func (sc *scope) findAfter(i int, name []byte) (next int, declared bool) {
	if sc == nil {
		return 0, false
	}
	if next = sc.gaps.After(i); next < len(sc.layout.fields) && sc.layout.fields[next].name == string(name) {
		return next, true
	}
	if next, declared = sc.find(name); declared {
		if sc.gaps == nil {
			sc.gaps = make(jsonx.Gaps, len(sc.layout.fields)+1)
		}
		sc.gaps[i+1] = int32(next - (i + 1))
	}
	return next, declared
}

// property returns the type's own structural property of that name, hidden or not, or nil.
func (sc *scope) property(name string) *edm.Property {
	if i, declared := sc.layout.index[name]; declared && i < sc.layout.own {
		return sc.layout.fields[i].property
	}
	return nil
}

func (sc *scope) declares(name string) bool {
	_, ok := sc.find([]byte(name))
	return ok
}

func (sc *scope) reachedBy() string {
	if sc == nil || sc.via == "" {
		return "a navigation"
	}
	return sc.via
}

// hides reports whether a member is hidden, or the one at a path below it.
func (sc *scope) hides(path string) bool {
	name, _, below := strings.Cut(path, "/")
	i, declared := sc.layout.index[name]
	return declared && sc.masked != nil && sc.masked[i] || below && slices.Contains(sc.hidden, sc.prefix+path)
}

// child returns the scope of a complex property or of a navigation's target. It
// is nil if the caller may not go there.
func (sc *scope) child(i int) *scope {
	child, known := sc.children[i]
	if !known {
		f := &sc.layout.fields[i]
		if child = sc.descend(f); child != nil {
			child.via = f.name
		}
		if sc.children == nil {
			sc.children = map[int]*scope{}
		}
		sc.children[i] = child
	}
	return child
}

func (sc *scope) descend(f *field) *scope {
	path, n := sc.prefix+f.name, f.navigation
	if n == nil {
		return sc.at(sc.owner, sc.set, path+"/", f.property.Type.Struct, sc.hidden)
	}
	var child *scope
	bound := sc.set.Bindings[path]
	switch target := sc.service.exposed[bound]; {
	case n.Contained:
		child = sc.at(sc.owner, sc.set, path+"/", n.Type, sc.hidden)
	case sc.admin && bound != nil:
		child = sc.at(nil, bound, "", bound.Type, nil)
	case target == nil || target.Type.Result != nil || !sc.rights.Allows(target.Name, policy.Read):
		return nil
	default:
		child = sc.of(target)
	}
	if sc.betrays(n, child) {
		return nil
	}
	return child
}

// betrays reports whether following n would reveal a hidden field, because that
// equals a field at the other end.
func (sc *scope) betrays(n *edm.Navigation, child *scope) bool {
	if len(sc.hidden)+len(child.hidden) == 0 {
		return false
	}
	joins := func(n *edm.Navigation, from, to *scope) bool {
		return slices.ContainsFunc(n.Constraints, func(c edm.Constraint) bool { return from.hides(c.Property) != to.hides(c.Referenced) })
	}
	// Either end may name the other as its partner. If neither does, any way back could be.
	return joins(n, sc, child) || slices.ContainsFunc(n.Type.Navigations, func(back *edm.Navigation) bool {
		unpaired := n.Partner == "" && back.Partner == "" && len(n.Constraints) == 0
		return (back.Name == n.Partner || back.Type == sc.typ && (back.Partner == n.Name || unpaired)) && joins(back, child, sc)
	})
}

// reaches reports whether the i-th field exists for the caller.
func (sc *scope) reaches(i int) bool {
	return (sc.masked == nil || !sc.masked[i]) && (sc.layout.fields[i].navigation == nil || sc.child(i) != nil)
}

// shows reports whether the i-th field may stay in an answer. Rows that a
// service expands unasked have not passed the caller's row filter.
func (sc *scope) shows(i int) bool {
	return sc.reaches(i) && (sc.layout.fields[i].navigation == nil || sc.child(i).asked || !sc.child(i).restricted())
}

func (sc *scope) showsName(name []byte) bool {
	if i, declared := sc.find(name); declared {
		return sc.shows(i)
	}
	return sc.showsUndeclared(true)
}

// showsUndeclared reports whether a member that the type does not declare may
// stay in an answer. One that is no scalar could be a newer navigation.
func (sc *scope) showsUndeclared(scalar bool) bool {
	if sc == nil {
		return true
	}
	return len(sc.hidden) == 0 && (scalar || sc.typ.Open && !sc.rights.HidesAny() && !sc.rights.RestrictsAny())
}

// Member implements [expr.Scope].
func (sc *scope) Member(name string) (expr.Member, bool) {
	i, declared := sc.layout.index[name]
	if !declared {
		return expr.Member{}, sc.isDynamic(name)
	}
	if i >= sc.layout.own || !sc.reaches(i) {
		return expr.Member{}, false
	}
	f, path := &sc.layout.fields[i], sc.prefix+name
	whole := sc.prefix == "" // the set's own switches do not hold below it
	m := expr.Member{
		NotFilterable: whole && sc.set.NoFilter || slices.Contains(sc.set.NonFilterable, path),
		NotSortable:   whole && sc.set.NoSort || slices.Contains(sc.set.NonSortable, path),
		NotExpandable: slices.Contains(sc.set.NonExpandable, path),
	}
	if p := f.property; p != nil {
		m.Type = p.Type
		m.NotFilterable = m.NotFilterable || p.NotFilterable
		m.NotSortable = m.NotSortable || p.NotSortable
		if p.Type.Struct != nil {
			m.Scope = sc.child(i)
		}
		return m, true
	}
	n, child := f.navigation, sc.child(i)
	child.asked = true
	m.Type, m.Scope = edm.Type{Kind: edm.Entity, Collection: n.Collection, Struct: n.Type}, child
	// A row filter may try all the same, as long as its rows are checked.
	m.NotFilterable = (m.NotFilterable || n.NotFilterable) && (!sc.admin || sc.service.config.TrustFilters)
	m.Rows = child.rowFilter(policy.Read)
	return m, true
}

// isDynamic reports whether an open type may have a property of that name. A
// name that differs from a declared one only in case is a mistake.
func (sc *scope) isDynamic(name string) bool {
	return sc.typ.Open && len(sc.hidden) == 0 &&
		!slices.ContainsFunc(sc.layout.fields, func(f field) bool { return strings.EqualFold(f.name, name) })
}

// Names implements [expr.Scope].
func (sc *scope) Names() []string {
	var names []string
	for i, f := range sc.layout.fields[:sc.layout.own] {
		if sc.reaches(i) {
			names = append(names, f.name)
		}
	}
	return names
}

// properties returns the structural properties that the caller sees.
func (sc *scope) properties() []*edm.Property {
	if sc.masked == nil {
		return sc.typ.Properties
	}
	return slices.DeleteFunc(slices.Clone(sc.typ.Properties), func(p *edm.Property) bool { return sc.hides(p.Name) })
}

// follow returns the scope of a navigation's target, or nil if the caller may not go there.
func (sc *scope) follow(n *edm.Navigation) *scope {
	if i := sc.layout.index[n.Name]; sc.reaches(i) {
		return sc.child(i)
	}
	return nil
}
