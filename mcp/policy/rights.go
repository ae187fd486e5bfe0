package policy

import (
	"slices"
	"strings"
)

// Access is a set of the things that can be done to a target.
type Access uint8

// The kinds of access. The zero Access is Read.
const (
	Read   Access = 0
	Create Access = 1 << (iota - 1)
	Update
	Delete
	// Act is a write that is none of the others: an action, or an operation of
	// a REST API. Only a grant that names no verb includes it.
	Act

	anyWrite = Create | Update | Delete | Act
)

// Rights are what one combination of roles may do within one API. A nil *Rights
// allows everything and hides nothing: no role is declared.
type Rights struct {
	// grants holds, for each target, what each role that reads it says.
	grants map[string][]grant
	hidden map[string][]string
	limits bool
}

// A grant is what one role says about a target that it may read.
type grant struct {
	writes Access
	// rows is the role's filter, or empty for every row.
	rows string
	// limited is true if the role has a filter on any target of the API.
	limited bool
}

func (g grant) covers(access Access) bool { return g.writes&access == access }

// Allows reports whether some role grants access to target.
func (r *Rights) Allows(target string, access Access) bool {
	return r == nil || slices.ContainsFunc(r.grants[target], func(g grant) bool { return g.covers(access) })
}

// AllowsFreely reports whether a role that has no row filter in the API grants
// access to target. Only such a role can grant what may touch any row.
func (r *Rights) AllowsFreely(target string, access Access) bool {
	return r == nil || slices.ContainsFunc(r.grants[target], func(g grant) bool { return g.covers(access) && !g.limited })
}

// Hidden returns the fields of target that the caller must not learn, sorted.
func (r *Rights) Hidden(target string) []string {
	if r == nil {
		return nil
	}
	return r.hidden[target]
}

// HidesAny reports whether any field of the API is hidden. A backend's own
// messages can quote any of them.
func (r *Rights) HidesAny() bool { return r != nil && len(r.hidden) > 0 }

// RestrictsAny reports whether any role has a row filter in the API.
func (r *Rights) RestrictsAny() bool { return r != nil && r.limits }

// Rows returns the row filters for an access to target. If restricted is true,
// a row must match at least one of them, and none means no row. Filters hold
// {claim.NAME} placeholders; one whose claim the caller lacks matches no row.
func (r *Rights) Rows(target string, access Access) (filters []string, restricted bool) {
	if r == nil {
		return nil, false
	}
	for _, g := range r.grants[target] {
		switch {
		case !g.covers(access):
		case g.rows == "":
			return nil, false
		case !slices.Contains(filters, g.rows):
			filters = append(filters, g.rows)
		}
	}
	return filters, true
}

func (a Access) String() string {
	if a == Read {
		return "read"
	}
	var verbs []string
	for i, verb := range []string{"create", "update", "delete", "act"} {
		if a&(1<<i) != 0 {
			verbs = append(verbs, verb)
		}
	}
	return strings.Join(verbs, " ")
}
