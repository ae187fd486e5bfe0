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

// rowFilter returns the rows to which the caller has an access. Whatever fails
// in it grants no row.
func (sc *scope) rowFilter(access policy.Access) expr.Filter {
	if sc.owner == nil || sc.prefix != "" {
		return expr.Filter{}
	}
	texts, restricted := sc.rights.Rows(sc.owner.Name, access)
	if !restricted {
		return expr.Filter{}
	}
	granted := expr.None()
	for _, text := range texts {
		if filter, err := sc.service.compileRows(sc.owner, text, sc.placeholder); err == nil {
			granted = granted.Or(filter)
		}
	}
	return granted
}

// placeholder returns the caller's values for {claim.NAME} or {user.name}.
func (v viewer) placeholder(name string) []string {
	if v.call == nil {
		return nil
	}
	if claim, ok := strings.CutPrefix(name, "claim."); ok {
		return v.call.Caller.Claim(claim)
	}
	if user, ok := v.service.dest.UserName(v.call.Caller); ok {
		return []string{user}
	}
	return nil
}

// compileRows checks a role's filter against the whole service, since the
// administrator may filter by what the caller does not see.
func (s *service) compileRows(set *entitySet, text string, values func(string) []string) (expr.Filter, error) {
	parsed, ok := s.rowFilters.Load(text)
	if !ok {
		rows, err := expr.ParseRows(text)
		if err != nil {
			return expr.None(), err
		}
		parsed, _ = s.rowFilters.LoadOrStore(text, rows)
	}
	return viewer{service: s, admin: true}.of(set).context().Rows(parsed.(expr.RowFilter), values)
}

// canRestrict implements [mcp.Target.CanRestrict].
func (s *service) canRestrict(set *entitySet, filter string) error {
	if set.Singleton {
		return errors.New("a singleton cannot be filtered; grant it or leave it out")
	}
	_, err := s.compileRows(set, filter, nil)
	return err
}

// canHide implements [mcp.Target.CanHide]. A field below a complex property or
// a contained navigation is named by its path.
func (s *service) canHide(set *edm.Set, field string) (bool, error) {
	typ := set.Type
	for rest := field; typ != nil; {
		name, below, descends := strings.Cut(rest, "/")
		l := s.layouts.of(typ)
		i, declared := l.index[name]
		if !declared {
			break
		}
		p, n := l.fields[i].property, l.fields[i].navigation
		switch {
		case !descends && p != nil && typ.IsKey(p):
			return false, errors.New("it is part of the key")
		case !descends && p != nil && (p.ETag || slices.Contains(set.ETagProperties, field)):
			return false, errors.New("the ETag is made from it")
		case !descends:
			return true, nil
		case p != nil:
			typ = p.Type.Struct
		case n.Contained:
			typ = n.Type
		default:
			return false, fmt.Errorf("%s leads to another entity set; hide the field there", name)
		}
		rest = below
	}
	return false, nil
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
	set, rows := sc.owner, sc.rowFilter(access)
	switch {
	case rows.IsAll():
		return nil
	case rows.IsNone():
		return notFound(set, key, s.version)
	case !set.canProbe():
		return mcp.Errorf(mcp.Forbidden, "You may use only some rows of %s, and the service cannot filter it by key, so a single row cannot be checked. Use a list.", set.Name)
	}
	own := s.scope(sc.call, set) // which the guard may mask
	check := newGuard(own, rows)
	selected := check.widen(names(set.Type.Key))
	query := withOption("", "$filter", key.Filter(s.version).And(rows).String())
	probe := listing{
		connection: s.connection, path: set.path, template: set.Name, query: withOption(query, "$select", strings.Join(selected, ",")),
		plain: set.NoTop, top: 1, scope: own, guard: check,
	}
	var h harvest
	if err := probe.gather(ctx, sc.call, &h, probe.start(), probeRoom); err != nil && statusOf(err) != http.StatusNotFound {
		return err
	}
	switch {
	case h.len() == 0:
		return notFound(set, key, s.version)
	case h.len() == 1 && hasKey(h.at(0), set.Type.Key, key):
		return nil
	}
	return ignoresFilters(set)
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
