package odata

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A guard checks that a service has applied the caller's row filter. Gateway
// leaves filtering to each service's own code, which may silently ignore it.
// A nil guard passes everything.
type guard struct {
	scope *scope
	rows  expr.Filter
}

func newGuard(sc *scope, rows expr.Filter) *guard {
	if rows.IsAll() {
		return nil
	}
	return &guard{sc, rows}
}

// widen returns selected with the properties that the guard needs, and keeps
// those out of the caller's rows.
func (g *guard) widen(selected []string) []string {
	// In an analytical set, one more property would split the service's sums.
	if g == nil || len(selected) == 0 || g.scope.typ.Analytical {
		return selected
	}
	for _, name := range g.rows.Members() {
		if p := g.scope.typ.Property(name); p != nil && p.Type.Struct == nil && !slices.Contains(selected, name) {
			selected = append(slices.Clip(selected), name)
			g.scope.mask(name)
		}
	}
	return selected
}

// check fails if an answer holds a row that is plainly outside the filter.
func (g *guard) check(body []byte) error {
	if g == nil {
		return nil
	}
	var row gjson.Result
	// A claim with many values asks for the same property many times in a row.
	var last struct {
		path  []string
		value expr.Value
		known bool
	}
	value := func(path []string) (expr.Value, bool) {
		if last.path == nil || !slices.Equal(path, last.path) {
			last.path = path
			last.value, last.known = g.valueAt(row, path)
		}
		return last.value, last.known
	}
	rejected := false
	sh := shaper{Scanner: jsonx.NewScanner(body)}
	sh.collection(&envelope{}, "", func() {
		row, last.path = gjson.Result{Type: gjson.JSON, Raw: jsonx.Freeze(sh.Skip())}, nil
		rejected = rejected || g.rows.Judge(value) == expr.Rejected
	})
	if rejected {
		return ignoresFilters(g.scope.owner)
	}
	return nil
}

// valueAt returns the value at a path of properties, and false if the row does not tell.
func (g *guard) valueAt(json gjson.Result, path []string) (expr.Value, bool) {
	typ := edm.Type{Struct: g.scope.typ}
	for _, name := range path {
		if typ.Struct == nil {
			return expr.Value{}, false
		}
		p := typ.Struct.Property(name)
		if p == nil {
			return expr.Value{}, false
		}
		json, typ = json.Get(name), p.Type
	}
	v, err := expr.FromJSON(json, typ)
	return v, json.Exists() && err == nil
}

func ignoresFilters(set *entitySet) error {
	return mcp.Errorf(mcp.Forbidden, "The service ignores filters on %s, so your rows cannot be told from others. Tell its administrator.", set.Name)
}
