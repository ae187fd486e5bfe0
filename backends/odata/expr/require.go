package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
)

// Require widens p, which is on entities of a type, so that the service returns
// the value at a path. It returns the start of that path which p did not ask for,
// if any. partial names a collection on the way of which p asks for only some rows.
func (p *Projection) Require(version edm.Version, typ *edm.Struct, needed []string) (added []string, partial string) {
	_, i := typeAt(typ, needed)
	if i < 0 {
		if version == edm.V2 { // it cannot select a part of a complex property
			needed = needed[:1]
		}
		return p.requireProperty(needed), ""
	}
	head, below := path(needed[:i+1]), needed[i+1:]
	e := p.Expansion(head.String())
	switch {
	case e == nil:
		e, added = &Expansion{Name: head.String(), unasked: true}, head
		p.Expand = append(slices.Clip(p.Expand), e)
	case e.narrowed || !e.filter.IsAll():
		partial = e.Name
	}
	if len(below) == 0 {
		return added, partial
	}
	target, _ := typeAt(typ, head)
	inner, innerPartial := e.Require(version, target.Struct, below)
	if added == nil && inner != nil {
		added = slices.Concat(head, inner)
	}
	return added, cmp.Or(partial, innerPartial)
}

func (p *Projection) requireProperty(needed []string) (added []string) {
	if len(p.Select) == 0 && !p.unasked {
		return nil
	}
	shared := 0
	for _, selected := range p.Select {
		parts, n := strings.Split(selected, "/"), 0
		for n < min(len(parts), len(needed)) && parts[n] == needed[n] {
			n++
		}
		if n == len(parts) || n == len(needed) {
			return nil
		}
		shared = max(shared, n)
	}
	p.Select = append(slices.Clip(p.Select), path(needed).String())
	return needed[:shared+1]
}
