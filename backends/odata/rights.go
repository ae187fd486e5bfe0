package odata

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// restricted reports whether a row filter limits which of these entities the
// caller may read. What they contain is limited with them.
func (sc *scope) restricted() bool {
	return sc.owner != nil && sc.prefix == "" && isRestricted(sc.rights, sc.owner)
}

func isRestricted(rights *policy.Rights, set *entitySet) bool {
	_, restricted := rights.Rows(set.Name, policy.Read)
	return restricted
}

// canHide implements [mcp.Target.CanHide]. A field below a complex property or
// a contained navigation is named by its path.
func (s *service) canHide(set *edm.Set, path string) (bool, error) {
	f, err := s.fieldAt(set.Type, path)
	if f == nil || f.property == nil {
		return f != nil, err
	}
	typ, p := set.Type, f.property
	declaresETag := slices.ContainsFunc(typ.Properties, set.IsETag)
	switch own := typ.Property(path) != nil; {
	case s.isKeyAt(typ, path):
		return false, errors.New("it is part of the key")
	case own && typ.Analytical && len(typ.Key) == 1 && !p.IsMeasure():
		return false, errors.New("the service builds the key of an analytical set from its dimensions")
	case p.ETag || slices.Contains(set.ETagProperties, path):
		return false, errors.New("the ETag is made from it")
	case own && set.Concurrency && !declaresETag && p.Type.Kind == edm.DateTimeOffset:
		return false, errors.New("the ETag may show it, since the service does not say which timestamp that is made from")
	}
	return true, nil
}

// isKeyAt reports whether the field at a path is in the key of its entity, which may be a contained one.
func (s *service) isKeyAt(typ *edm.Struct, path string) bool {
	if outer, name, nested := strings.CutLast(path, "/"); nested {
		holder, _ := s.fieldAt(typ, outer)
		typ, path = holder.holds(), name
	}
	return slices.Contains(names(typ.Key), path)
}

// fieldAt returns the field at a path, or nil. It does not follow a navigation
// to another set.
func (s *service) fieldAt(typ *edm.Struct, path string) (*field, error) {
	var f *field
	for name := range strings.SplitSeq(path, "/") {
		if f != nil && f.navigation != nil && !f.navigation.Contained {
			return nil, fmt.Errorf("%s leads to another entity set; hide the field there", f.name)
		}
		if typ == nil {
			return nil, nil
		}
		l := s.layouts.of(typ)
		i, declared := l.index[name]
		if !declared {
			return nil, nil
		}
		f = &l.fields[i]
		typ = f.holds()
	}
	return f, nil
}

// canProbe reports whether requireRow can tell if a row is inside a filter.
func (set *entitySet) canProbe() bool {
	return !set.NotAddressable && len(set.Type.Key) > 0 &&
		!slices.ContainsFunc(set.Type.Key, func(p *edm.Property) bool { return !set.Filterable(p) })
}

// reachesByKey reports whether the caller's row filter can be kept on the routes
// that start at one entity.
func (set *entitySet) reachesByKey(rights *policy.Rights) bool {
	return set.canProbe() || !isRestricted(rights, set)
}

// requireRow fails unless the caller has an access to the entity with this key.
// A row outside the filter looks like one that does not exist.
func (s *service) requireRow(ctx context.Context, sc *scope, key expr.Key, access policy.Access) error {
	set, rows := sc.owner, sc.restriction(access)
	switch {
	case rows.IsAll():
		return nil
	case rows.IsNone():
		return notFound(set, key, s.version)
	case !set.canProbe():
		return mcp.Errorf(mcp.Forbidden, "You may use only some rows of %s, and the service cannot filter it by key, so a single row cannot be checked. Use a list.", set.Name)
	}
	own := s.scope(sc.call, set) // which the guard may mask
	r := request{source: own, scope: own, filter: key.Filter(s.version).And(rows.Filter), verifier: rows.verifier}
	r.projection.Select = names(set.Type.Key)
	check, err := s.guard(ctx, &r)
	if err != nil {
		return err
	}
	if check != nil {
		check.lenient = true
	}
	probe := listing{
		connection: s.connection, path: set.path, template: set.Name, query: r.withProjection(r.selection()),
		plain: set.NoTop, top: 1, scope: own, guard: check,
	}
	var h harvest
	if err := probe.gather(ctx, sc.call, &h, probe.start(), probeRoom); err != nil && statusOf(err) != http.StatusNotFound {
		return err
	}
	switch {
	case h.len() > 1, h.len() == 1 && !hasKey(h.at(0), set.Type.Key, key):
		return ignoresFilters(set)
	case h.len() == 0, check != nil && check.sawForeign:
		return notFound(set, key, s.version)
	}
	return nil
}

// hasKey reports whether row is the entity with that key. ABAP may have padded a
// text with zeros or put it in capitals.
func hasKey(row []byte, properties []*edm.Property, key expr.Key) bool {
	bare := func(v expr.Value) string { return strings.TrimLeft(strings.TrimSpace(v.Text()), "0") }
	for _, p := range properties {
		want := key.Get(p.Name)
		got, err := expr.FromJSON(gjson.GetBytes(row, p.Name), p.Type)
		if err != nil || !got.Equal(want) && (p.Type.Kind != edm.String || !strings.EqualFold(bare(got), bare(want))) {
			return false
		}
	}
	return true
}

// probeRoom is more than two keys can take.
const probeRoom = 1 << 20

func notFound(set *entitySet, key expr.Key, version edm.Version) *mcp.Error {
	return mcp.Errorf(mcp.NotFound, "There is no %s%s among the rows that you may use. Check the key, with any leading zeros.", set.Name, clip(key.Text(version)))
}
