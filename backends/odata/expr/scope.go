package expr

import (
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// A Scope is an entity type or a complex type as one caller sees it. What is
// hidden or not exposed is simply absent, so a refusal cannot betray it.
type Scope interface {
	// Member returns the property or navigation of that name.
	Member(name string) (Member, bool)
	// Names lists the members, for suggestions.
	Names() []string
}

// A Member is a property or a navigation.
type Member struct {
	// Type has the kind Entity for a navigation, and Unknown for an undeclared
	// property of an open type.
	Type edm.Type
	// Scope holds the members of a complex type or of a navigation's target.
	Scope Scope

	NotFilterable, NotSortable, NotExpandable bool

	// Rows is the caller's row filter on a navigation's target. It goes into
	// the expansion of a V4 collection; every other use of the navigation is
	// refused, because the filter could not be kept.
	Rows Filter
}

func (m Member) navigates() bool { return m.Type.Kind == edm.Entity }

// A Context checks expressions for one service and one type.
type Context struct {
	Version edm.Version
	// Scope is nil for a service without $metadata. Only syntax is checked
	// then, and names, functions and literals are sent as they were written.
	Scope Scope
}

// lookup returns a member, or an error with the nearest valid names. owner is
// the path that led to the scope.
func lookup(scope Scope, owner path, name string) (Member, error) {
	if scope == nil {
		return Member{}, invalid("%s has no properties, so %q cannot follow it", owner, name)
	}
	if member, ok := scope.Member(name); ok {
		return member, nil
	}
	where := ""
	if len(owner) > 0 {
		where = " of " + owner.String()
	}
	return Member{}, invalid("%q is not a property%s. %s", name, where, suggest.Choices(name, scope.Names()))
}

func restricted(navigation path, use string) error {
	return refuse(Forbidden, "%s leads to rows of which you may see only some, so it cannot be used in %s; read that entity set itself", navigation, use)
}
