package odata

import (
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A routine's parameter is a way to try out values of a hidden field, or to set
// it. The metadata does not say what a parameter means, so it is judged by its
// name and type.

// boundTo returns the exposed sets whose entities a routine works on.
func (s *service) boundTo(r *routine) []*entitySet {
	switch {
	case r.set != nil:
		return []*entitySet{r.set}
	case r.ActionFor != nil:
		return s.setsOf(r.ActionFor)
	}
	return nil
}

// parametersFor returns the parameters that the caller may give. It is not ok if
// the routine cannot be called without one of the others.
func (s *service) parametersFor(r *routine, rights *policy.Rights) (open []*edm.Property, ok bool) {
	if !rights.HidesAny() {
		return r.Parameters, true
	}
	scopes := []*scope{viewer{service: s, rights: rights}.outline(r).scope}
	for _, set := range s.boundTo(r) {
		scopes = append(scopes, s.described(rights, set))
	}
	ok = true
	for _, p := range r.Parameters {
		if !slices.ContainsFunc(scopes, func(sc *scope) bool { return sc != nil && sc.exposedBy(p, r.Action) }) {
			open = append(open, p)
		} else if !p.HasDefault && (p.NotNull || s.version == edm.V4) { // V4 would take it for null
			ok = false
		}
	}
	return open, ok
}

// exposedBy reports whether a parameter may stand for a hidden field. One of a
// function does unless it names a visible property or has another kind of value.
func (sc *scope) exposedBy(parameter *edm.Property, action bool) bool {
	named := func(name string) bool { return strings.EqualFold(name, parameter.Name) }
	return slices.ContainsFunc(sc.hidden, func(path string) bool {
		if named(path[strings.LastIndexByte(path, '/')+1:]) {
			return true
		}
		f, _ := sc.service.fieldAt(sc.typ, path)
		if action || f == nil || slices.ContainsFunc(sc.Names(), named) {
			return false
		}
		return f.holds() != nil || parameter.Type.Struct != nil || expr.Comparable(f.property.Type.Kind, parameter.Type.Kind)
	})
}
