package odata

import (
	"context"
	"net/http"
	"slices"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
)

// relatives reads, once each, the existing entities that the row filter of a
// write depends on. Nothing of them is shown.
type relatives struct {
	ctx   context.Context
	found map[string]*futureRow
	// err is a failure of the service, which leaves a value unknown.
	err error
}

func newRelatives(ctx context.Context) *relatives {
	return &relatives{ctx: ctx, found: map[string]*futureRow{}}
}

// get returns an entity as it is, with no values if it cannot be read.
func (rs *relatives) get(sc *scope, key expr.Key) *futureRow {
	path, _ := sc.addressOf(key)
	if rs.found[path] == nil {
		entity, err := sc.fetch(rs.ctx, key)
		// A refusal could tell of a row that the caller must not know.
		if status := statusOf(err); err != nil && status != http.StatusNotFound && status != http.StatusForbidden && status != http.StatusBadRequest {
			rs.err = err
		}
		rs.found[path] = &futureRow{scope: sc, kept: entity.Result, relatives: rs}
	}
	return rs.found[path]
}

// foreignKey pairs the properties of typ with those of the one entity that n
// leads to, as far as the metadata tells.
func foreignKey(typ *edm.Struct, n *edm.Navigation) []edm.Constraint {
	if len(n.Constraints) > 0 || !leadsToParent(typ, n) {
		return n.Constraints
	}
	var pairs []edm.Constraint
	for _, p := range n.Type.Key {
		pairs = append(pairs, edm.Constraint{Property: p.Name, Referenced: p.Name})
	}
	return pairs
}

// related returns what will be at a path behind the navigation n.
func (r *futureRow) related(n *edm.Navigation, path []string) (expr.Value, bool) {
	pairs, target := foreignKey(r.typ, n), r.set.Target(n)
	if r.parent != nil && r.leadsBack(n) {
		// A service may keep a foreign key that contradicts the parent.
		contradicts := func(c edm.Constraint) bool {
			_, given := r.own([]string{c.Property})
			_, agrees := r.inherit(c.Referenced, []string{c.Property})
			return given && !agrees
		}
		if slices.ContainsFunc(pairs, contradicts) {
			return expr.Value{}, false
		}
		return r.parent.valueForChild(path)
	}
	if n.Collection || r.prefix != "" || target == nil || len(target.Type.Key) == 0 {
		return expr.Value{}, false
	}
	var key expr.Key
	for _, p := range target.Type.Key {
		value, known := expr.Bool(true), target.Draft != nil && p.Name == isActiveEntity
		if i := slices.IndexFunc(pairs, func(c edm.Constraint) bool { return c.Referenced == p.Name }); i >= 0 && r.typ.Property(pairs[i].Property) != nil {
			value, known = r.value([]string{pairs[i].Property})
		}
		if !known || value.IsNull() {
			return expr.Value{}, false
		}
		key = append(key, expr.KeyPart{Name: p.Name, Value: value})
	}
	return r.relatives.get(r.whole(target), key).value(path)
}

// leadsBack reports whether a navigation leads to the parent that the row is
// created below. V2 names no partners, so there the foreign key must tell.
func (r *futureRow) leadsBack(n *edm.Navigation) bool {
	if !r.via.Collection || n.Type != r.parent.typ {
		return r.via.Collection && n.Name == r.via.Partner
	}
	mirrored := len(n.Constraints) > 0 && !slices.ContainsFunc(n.Constraints, func(c edm.Constraint) bool {
		return !slices.Contains(r.via.Constraints, edm.Constraint{Property: c.Referenced, Referenced: c.Property})
	})
	return n.Name == r.via.Partner || n.Partner == r.via.Name || mirrored || leadsToParent(r.typ, n)
}
