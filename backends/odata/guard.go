package odata

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A guard checks that a service has applied the caller's row filters. Gateway
// leaves filtering to each service's own code, which may silently ignore it.
// A nil guard passes everything.
type guard struct {
	scope *scope
	// verifier is nil if only expansions are restricted.
	verifier   *expr.Verifier
	expansions []expansionGuard
	row        expr.Row
	// reads marks the fields that the verifier reads.
	reads []bool
	// partial names a collection that the filter reads, and the caller expands only a part of.
	partial string

	// A lenient guard notes a row outside the filter in sawForeign, and passes it.
	lenient, sawForeign bool
}

type expansionGuard struct {
	path []string
	*guard
}

// guard returns the guard of a request, and widens its projection with what that
// needs. The caller's rows stay as they were asked for.
func (s *service) guard(ctx context.Context, r *request) (*guard, error) {
	if !r.scope.rights.RestrictsAny() {
		return nil, nil
	}
	g, err := r.scope.guard(&r.projection, r.verifier)
	if err != nil {
		return nil, err
	}
	return g, s.tryFilters(ctx, r, g)
}

func (sc *scope) guard(p *expr.Projection, verifier *expr.Verifier) (*guard, error) {
	g := &guard{scope: sc, verifier: verifier}
	for _, e := range p.Expand {
		child, asked := e.Member.Scope.(*scope)
		if !asked {
			continue
		}
		inner, err := child.guard(&e.Projection, child.restriction(policy.Read).verifier)
		if err != nil {
			return nil, err
		}
		if inner != nil {
			g.expansions = append(g.expansions, expansionGuard{strings.Split(e.Name, "/"), inner})
		}
	}
	if verifier == nil && g.expansions == nil {
		return nil, nil
	}
	if verifier == nil {
		return g, nil
	}
	g.row.Members = make([][]byte, len(verifier.Members))
	g.reads = make([]bool, len(sc.layout.fields))
	for _, name := range verifier.Members {
		if i, declared := sc.layout.index[name]; declared {
			g.reads[i] = true
		}
	}
	for _, path := range verifier.Paths {
		added, partial := p.Require(sc.service.version, sc.typ, path)
		sc.maskPath(added)
		g.partial = cmp.Or(g.partial, partial)
	}
	if g.partial != "" && verifier.Exhaustive {
		return nil, g.rejection()
	}
	return g, nil
}

// maskPath keeps the member at a path out of answers.
func (sc *scope) maskPath(path []string) {
	for ; sc != nil && len(path) > 1; path = path[1:] {
		sc = sc.child(sc.layout.index[path[0]])
	}
	if sc != nil && len(path) == 1 {
		sc.mask(path[0])
	}
}

// check fails if an answer holds a row that cannot be seen to be inside its
// filter. many says that it holds a collection. Only V4 has a guard without.
func (g *guard) check(body []byte, many bool) (err error) {
	if g == nil {
		return nil
	}
	sh := shaper{Scanner: jsonx.NewScanner(body)}
	if !many {
		return g.checkRows(&sh)
	}
	sh.collection(&envelope{}, "", func() {
		if failed := g.checkRows(&sh); err == nil {
			err = failed
		}
	})
	return err
}

// checkRows reads an entity, or an array of them.
func (g *guard) checkRows(s *shaper) (err error) {
	switch s.Peek() {
	case '{':
		return g.checkRow(s)
	case '[':
		for s.Array(); s.Next(); {
			if failed := g.checkRows(s); err == nil {
				err = failed
			}
		}
	default:
		s.Skip()
	}
	return err
}

func (g *guard) checkRow(s *shaper) (err error) {
	clear(g.row.Members)
	s.Object()
	for at := beforeMembers(); ; {
		if at.field = s.SkipRun(&jsonx.Order{Keys: g.scope.layout.scalarKeys, Stops: g.reads, Gaps: g.scope.gaps}, at.field); !s.member(g.scope, at) {
			break
		}
		name, value := at.nameIn(g.scope), s.Skip()
		if g.verifier != nil {
			if i := slices.Index(g.verifier.Members, name); i >= 0 {
				g.row.Members[i] = value
			}
			if err == nil && g.verifier.Exhaustive && g.cutShort(name, value) {
				err = mcp.Errorf(mcp.Forbidden, "The service gave only a part of a list by which your rows of %s are told from others. Tell its administrator.", g.scope.owner.Name)
			}
		}
		for _, e := range g.expansions {
			if err == nil && e.path[0] == name {
				err = e.check(expr.JSONAt(value, e.path[1:]), false)
			}
		}
	}
	if err != nil || g.verifier == nil || s.Err() != nil { // the shaper reports broken JSON
		return err
	}
	switch g.verifier.Verify(&g.row) {
	case expr.Undecided:
		return mcp.Errorf(mcp.Forbidden, "The service left out values by which your rows of %s are told from others. Tell its administrator.", g.scope.owner.Name)
	case expr.Rejected:
		if g.sawForeign = true; !g.lenient {
			return g.rejection()
		}
	}
	return nil
}

// cutShort reports whether a row's member shows that the service has paged a
// collection which the verifier reads, at any depth.
func (g *guard) cutShort(name string, value []byte) bool {
	if owner, term, annotation := splitAnnotation(jsonx.Bytes(name)); annotation {
		return string(term) == "nextLink" && slices.Contains(g.verifier.Members, string(owner))
	}
	return slices.Contains(g.verifier.Members, name) && bytes.Contains(value, []byte(`nextLink"`))
}

func (g *guard) rejection() error {
	if g.partial != "" {
		return mcp.Errorf(mcp.Forbidden, "expand: your rows are checked against all of %s, so a part of it cannot be expanded. List that navigation instead.", g.partial)
	}
	return ignoresFilters(g.scope.owner)
}

func ignoresFilters(set *entitySet) error {
	return mcp.Errorf(mcp.Forbidden, "The service ignores filters on %s, so your rows cannot be told from others. "+
		"If a simpler filter does not help, tell its administrator.", set.Name)
}
