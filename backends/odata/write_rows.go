package odata

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A futureRow is an entity as a write would leave it. A write cannot be taken
// back, so the row filter is judged here first, and must be certain to hold.
type futureRow struct {
	*scope
	// given holds the values that are written, and kept those that stay.
	given, kept gjson.Result
	// parent and via are set for a child that is created below another entity.
	parent *futureRow
	via    *edm.Navigation
	// asked keeps what its children have looked up, since each look scans them all.
	asked     map[string]lookedUp
	relatives *relatives
}

type lookedUp struct {
	value expr.Value
	known bool
}

// checkCreate judges a new entity and each one nested in it.
func (r *futureRow) checkCreate() error {
	if err := r.judge(r.rowFilter(policy.Create)); err != nil {
		return err
	}
	return r.checkNested(r.scope, r.given)
}

// checkNested looks for new entities in an object, and in its complex properties.
func (r *futureRow) checkNested(sc *scope, given gjson.Result) error {
	if !sc.rights.RestrictsAny() {
		return nil
	}
	for name, value := range jsonx.Each(given) {
		i, declared := sc.layout.index[name]
		if !declared || value.Type != gjson.JSON || sc.layout.fields[i].treatment != asStructure {
			continue
		}
		n := sc.layout.fields[i].navigation
		if n != nil && n.Collection {
			value = childList(value)
		}
		for _, item := range jsonx.Items(value) {
			var err error
			switch {
			case n == nil:
				err = r.checkNested(sc.child(i), item)
			case sc == r.scope:
				err = (&futureRow{scope: sc.child(i), given: item, parent: r, via: n, relatives: r.relatives}).checkCreate()
			default:
				err = (&futureRow{scope: sc.child(i), given: item, relatives: r.relatives}).checkCreate()
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkUpdate judges an entity that was inside the filter before the change.
func (r *futureRow) checkUpdate() error {
	rows := r.rowFilter(policy.Update)
	if !r.service.replaces() && !slices.ContainsFunc(rows.Members(), r.touches) {
		return nil
	}
	return r.judge(rows)
}

// touches reports whether the write may change a property, or where a navigation leads.
func (r *futureRow) touches(name string) bool {
	if relates(r.given, name) {
		return true
	}
	n := r.typ.Navigation(name)
	if n == nil {
		return setByRelation(r.typ, r.given, name)
	}
	if n.Contained || leadsToParent(r.typ, n) {
		return false
	}
	if len(n.Constraints) == 0 {
		return !n.Collection
	}
	return slices.ContainsFunc(n.Constraints, func(c edm.Constraint) bool {
		property, _, _ := strings.Cut(c.Property, "/")
		return !r.typ.IsKey(r.typ.Property(property)) && r.touches(property)
	})
}

func (r *futureRow) judge(rows expr.Filter) error {
	verdict := rows.Judge(r.value)
	if verdict == expr.Admitted {
		return nil
	}
	if r.relatives.err != nil {
		return r.relatives.err
	}
	var decisive string
	if visible := slices.DeleteFunc(rows.Members(), func(name string) bool { return !slices.Contains(r.Names(), name) }); len(visible) > 0 {
		decisive = " They depend on " + strings.Join(visible, ", ") + "."
	}
	// A relative that is somebody else's must look like one that does not exist.
	if verdict == expr.Rejected || len(r.relatives.found) > 0 {
		return mcp.Errorf(mcp.Forbidden, "This %s would be outside the rows that you may use.%s Nothing was changed.", r.owner.Name, decisive)
	}
	return mcp.Errorf(mcp.Forbidden, "It is not certain that this %s would be among the rows that you may use.%s Give those values exactly as the service stores them. Nothing was changed.",
		r.owner.Name, decisive)
}

// value returns what the row will hold at a path, if that is known.
func (r *futureRow) value(path []string) (expr.Value, bool) {
	name := path[0]
	if n := r.typ.Navigation(name); n != nil && len(path) > 1 && !relates(r.given, name) {
		return r.related(n, path[1:])
	}
	if r.parent != nil {
		if from, inherited := inheritedFrom(r.via, name); inherited {
			return r.inherit(from, path)
		}
		if slices.Contains(names(r.parent.typ.Key), name) && !r.typ.IsKey(r.typ.Property(name)) || namesParent(r.typ, r.typ.Property(name)) {
			return r.inherit(name, path)
		}
	}
	if setByRelation(r.typ, r.given, name) {
		return expr.Value{}, false
	}
	return r.own(path)
}

func (r *futureRow) valueForChild(path []string) (expr.Value, bool) {
	name := strings.Join(path, "/")
	l, ok := r.asked[name]
	if !ok {
		if l.value, l.known = r.value(path); r.asked == nil {
			r.asked = map[string]lookedUp{}
		}
		r.asked[name] = l
	}
	return l.value, l.known
}

// inherit returns a parent's value, unless the child's body contradicts it:
// services differ on which of the two they keep.
func (r *futureRow) inherit(from string, path []string) (expr.Value, bool) {
	inherited, known := r.parent.valueForChild([]string{from})
	own, given := r.own(path)
	return inherited, known && (!given || own.Equal(inherited))
}

// own returns the given or else the kept value at a path of structural properties.
func (r *futureRow) own(path []string) (expr.Value, bool) {
	t, given, kept := edm.Type{Struct: r.typ}, r.given, r.kept
	for _, name := range path {
		if t.Struct == nil || t.Struct.Property(name) == nil {
			return expr.Value{}, false
		}
		if given.Exists() && !given.IsObject() { // the whole complex value becomes null
			kept = gjson.Result{}
		}
		t, given, kept = t.Struct.Property(name).Type, member(given, name), member(kept, name)
	}
	if !given.Exists() {
		given = kept
	}
	v, err := expr.FromJSON(given, t)
	return v, err == nil && given.Exists()
}
