package odata

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A restriction is the row filters of a caller's roles, bound to their claims.
type restriction struct {
	expr.Filter
	// verifier checks the rows that come back. It is nil if there is no need to,
	// or the service is trusted.
	verifier *expr.Verifier
	// tried is set once the service was seen to apply the filter.
	tried *atomic.Bool
}

// restrictionBytes bounds the restrictions that one service keeps.
const restrictionBytes = 16 << 20

// restrictions does the work on row filters once.
type restrictions struct {
	// parsed holds each role's filter by its text.
	parsed sync.Map
	// bound holds restrictions by all that they are made from.
	bound func() *cache.Cache[*restriction]
	// tried holds the properties that the service was seen to filter by.
	tried sync.Map
}

func newRestrictions() *restrictions {
	return &restrictions{bound: sync.OnceValue(func() *cache.Cache[*restriction] {
		return cache.New(cache.Options[*restriction]{
			Size: restrictionBytes,
			// The trees take several times the room of the text.
			Weight: func(key string, r *restriction) int { return len(key) + 8*len(r.String()) + 512 },
		})
	})}
}

func (rs *restrictions) parse(text string) (expr.RowFilter, error) {
	if parsed, ok := rs.parsed.Load(text); ok {
		return parsed.(expr.RowFilter), nil
	}
	parsed, err := expr.ParseRows(text)
	if err == nil {
		rs.parsed.Store(text, parsed)
	}
	return parsed, err
}

func (sc *scope) rowFilter(access policy.Access) expr.Filter { return sc.restriction(access).Filter }

// restriction returns the rows to which the caller has an access. Whatever fails
// in it grants no row.
func (sc *scope) restriction(access policy.Access) restriction {
	if sc.owner == nil || sc.prefix != "" {
		return restriction{}
	}
	texts, restricted := sc.rights.Rows(sc.owner.Name, access)
	if !restricted {
		return restriction{}
	}
	s, values := sc.service, map[string][]string{}
	key := cache.AppendKey(cache.AppendKey(make([]byte, 0, 1024), sc.owner.Name), texts...)
	var filters []expr.RowFilter
	for _, text := range texts {
		if filter, err := s.restrictions.parse(text); err == nil {
			filters = append(filters, filter)
			for _, name := range filter.Placeholders {
				values[name] = sc.placeholder(name)
				key = cache.AppendKey(key, values[name]...)
			}
		}
	}
	return *s.restrictions.bound().Obtain(string(key), func() *restriction { return new(s.bind(sc.owner, filters, values)) })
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

func (s *service) bind(set *entitySet, filters []expr.RowFilter, values map[string][]string) restriction {
	granted := expr.None()
	for _, filter := range filters {
		if bound, err := s.unlimited(set).context().Rows(filter, func(name string) []string { return values[name] }); err == nil {
			granted = granted.Or(bound)
		}
	}
	verifier, err := s.verifier(set, granted)
	if err != nil {
		return s.bind(set, nil, nil)
	}
	return restriction{granted, verifier, new(atomic.Bool)}
}

// unlimited returns the scope of a role's filter, since the administrator may
// filter by what the caller does not see.
func (s *service) unlimited(set *entitySet) *scope { return viewer{service: s, admin: true}.of(set) }

func (s *service) verifier(set *entitySet, rows expr.Filter) (*expr.Verifier, error) {
	if s.config.TrustFilters || rows.IsAll() {
		return nil, nil
	}
	return rows.Verifier(set.rows.Type)
}

// canRestrict implements [mcp.Target.CanRestrict].
func (s *service) canRestrict(set *entitySet, text string) error {
	if set.Singleton {
		return errors.New("a singleton cannot be filtered; grant it or leave it out")
	}
	parsed, err := s.restrictions.parse(text)
	if err != nil {
		return err
	}
	rows, err := s.unlimited(set).context().Rows(parsed, nil)
	if err != nil {
		return err
	}
	verifier, err := s.verifier(set, rows)
	if err == nil && verifier != nil {
		err = s.canReturn(set, verifier.Paths)
	}
	if err != nil {
		return fmt.Errorf("%w, so it could not be checked that the service applies this filter. "+
			"Use comparisons, startswith, endswith, contains, any and all, or add `trust_filters` to the backend if you know that it does", err)
	}
	return nil
}

// canReturn fails unless the service can give the values at these paths along with each row.
func (s *service) canReturn(set *entitySet, paths [][]string) error {
	for _, path := range paths {
		var sc expr.Scope = s.unlimited(set)
		for _, name := range path {
			member, _ := sc.Member(name) // the filter has been checked
			if member.NotExpandable && member.Type.Kind == edm.Entity {
				return fmt.Errorf("the service cannot expand %s", name)
			}
			sc = member.Scope
		}
	}
	return nil
}
