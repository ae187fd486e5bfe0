package odata

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// below returns the scope of a complex property, or nil for any other.
func (sc *scope) below(name string) *scope {
	i := sc.layout.index[name]
	if p := sc.layout.fields[i].property; p == nil || p.Type.Struct == nil {
		return nil
	}
	return sc.child(i)
}

// hidesBelow reports whether any field at or below this place is hidden.
func (sc *scope) hidesBelow() bool {
	return slices.ContainsFunc(sc.hidden, func(path string) bool { return strings.HasPrefix(path, sc.prefix) })
}

// writable reports whether a create or an update may set p.
func (sc *scope) writable(p *edm.Property, access policy.Access) bool {
	switch path := sc.prefix + p.Name; {
	case access == policy.Act:
		return true
	case p.Type.Kind == edm.Stream || isDraftControl(sc, p.Name):
		return false
	case access == policy.Update:
		return !p.NotUpdatable && !sc.typ.IsKey(p) && !slices.Contains(sc.set.NonUpdatable, path)
	default:
		return !p.NotCreatable && !slices.Contains(sc.set.NonCreatable, path) || namesParent(sc.typ, p)
	}
}

// namesParent reports whether p is the part of a key that says whose child the
// entity is. S/4HANA marks it read-only, yet needs it to create an item.
func namesParent(typ *edm.Struct, p *edm.Property) bool {
	return typ.IsKey(p) && slices.ContainsFunc(typ.Navigations, func(n *edm.Navigation) bool {
		return leadsToParent(typ, n) && slices.Contains(names(n.Type.Key), p.Name)
	})
}

// leadsToParent reports whether the key of n's target is a part of typ's own.
func leadsToParent(typ *edm.Struct, n *edm.Navigation) bool {
	return !n.Collection && extendsKey(typ, n.Type)
}

// extendsKey reports whether the key of child is that of parent and more.
func extendsKey(child, parent *edm.Struct) bool {
	own := names(child.Key)
	return len(parent.Key) > 0 && len(parent.Key) < len(own) &&
		!slices.ContainsFunc(parent.Key, func(p *edm.Property) bool { return !slices.Contains(own, p.Name) })
}

// insertable returns the scope of the entities that the caller may create along n, or nil.
func (sc *scope) insertable(n *edm.Navigation) *scope {
	child := sc.follow(n)
	if child == nil || isDraftControl(sc, n.Name) || slices.Contains(sc.set.NonCreatable, sc.prefix+n.Name) {
		return nil
	}
	if !n.Contained && !child.mayWrite(policy.Create) {
		return nil
	}
	return child
}

func (sc *scope) writableNames(access policy.Access) []string {
	var list []string
	for _, p := range sc.properties() {
		if sc.writable(p, access) {
			list = append(list, p.Name)
		}
	}
	for _, n := range sc.typ.Navigations {
		if access == policy.Create && sc.insertable(n) != nil {
			list = append(list, n.Name)
		}
	}
	return list
}

// required lists the properties that a create must give. The service may
// number the key, and a link or a parent supplies a foreign key.
func (sc *scope) required() []*edm.Property {
	strict := nullableIsMeant(sc.typ)
	return slices.DeleteFunc(slices.Clone(sc.properties()), func(p *edm.Property) bool {
		needed := p.Mandatory || strict && p.NotNull && !p.Type.Collection && !p.ETag
		return !needed || p.HasDefault || sc.typ.IsKey(p) || !sc.writable(p, policy.Create)
	})
}

// nullableIsMeant reports whether Nullable="false" tells what a create needs.
// ABAP has no null text, so its services often say it of every string.
func nullableIsMeant(typ *edm.Struct) bool {
	const tooManyToBeMeant = 4
	notNull := 0
	for _, p := range typ.Properties {
		switch {
		case p.Type.Kind != edm.String || typ.IsKey(p):
		case !p.NotNull:
			return true
		default:
			notNull++
		}
	}
	return notNull < tooManyToBeMeant && !strings.HasPrefix(typ.Namespace, "com.sap.gateway.")
}

// checkRequired names what the body of a new entity lacks. via leads to it from its parent.
func (e *encoder) checkRequired(sc *scope, given gjson.Result, via *edm.Navigation) error {
	if e.required.of != sc {
		e.required.of, e.required.properties = sc, sc.required()
	}
	var missing []string
	members := membersOf(given)
	for _, p := range e.required.properties {
		if !members.Get(p.Name).Exists() && !mayInherit(via, p.Name) && !setByRelation(sc.typ, given, p.Name) {
			missing = append(missing, p.Name)
		}
	}
	if len(missing) > 0 {
		return refuseValue("required but missing: %s", strings.Join(missing, ", "))
	}
	return nil
}

// mayInherit reports whether the parent may supply a property of a child that is
// created along via. Without constraints, only its name can tell.
func mayInherit(via *edm.Navigation, property string) bool {
	_, declared := inheritedFrom(via, property)
	return declared || via != nil && slices.ContainsFunc(via.Type.Navigations, func(back *edm.Navigation) bool {
		return len(back.Constraints) == 0 && !back.Collection && slices.Contains(names(back.Type.Key), property)
	})
}

// inheritedFrom returns the parent's property whose value a child that is created along via gets.
func inheritedFrom(via *edm.Navigation, property string) (string, bool) {
	if via == nil {
		return "", false
	}
	for _, c := range via.Constraints {
		if c.Referenced == property {
			return c.Property, true
		}
	}
	if back := via.Type.Navigation(via.Partner); back != nil {
		for _, c := range back.Constraints {
			if c.Property == property {
				return c.Referenced, true
			}
		}
	}
	return "", false
}

// setByRelation reports whether a link or a nested entity in given may set a
// property, as its foreign key.
func setByRelation(typ *edm.Struct, given gjson.Result, property string) bool {
	return slices.ContainsFunc(typ.Navigations, func(n *edm.Navigation) bool {
		return mayJoinOn(n, property) && relates(given, n.Name)
	})
}

// relates reports whether an object has a member of that name, or a link for it.
func relates(given gjson.Result, name string) bool {
	return member(given, name).Exists() || member(given, name+bindSuffix).Exists()
}

// mayJoinOn reports whether a property could be the foreign key of n. Many
// services do not say which one is.
func mayJoinOn(n *edm.Navigation, property string) bool {
	return !n.Collection && !n.Contained &&
		(len(n.Constraints) == 0 || slices.ContainsFunc(n.Constraints, func(c edm.Constraint) bool { return c.Property == property }))
}
