package odata

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/address"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// Without $metadata nobody knows where a navigation leads. A caller who may do
// the same to every set of the service can follow any. Others are confined to
// the set that they name, and to reading its declared navigations.

func (s *declaredService) confines(rights *policy.Rights, access policy.Access) bool {
	return s.Confined && access != policy.Read || rights != nil && slices.ContainsFunc(s.sets, func(set *declaredSet) bool {
		return !set.IsAction() && !rights.Allows(set.Name, access)
	})
}

// mayFollow takes a navigation that is named like a set to lead to that set.
func (s *declaredService) mayFollow(rights *policy.Rights, navigation string) bool {
	return rights.Allows(navigation, policy.Read) || !slices.ContainsFunc(s.sets, func(set *declaredSet) bool { return set.Name == navigation })
}

// checkReach refuses what could take a confined caller out of the set. added are
// the segments after the set's own, which has a key if keyed.
func (s *declaredSet) checkReach(rights *policy.Rights, access policy.Access, keyed bool, added []address.Segment, options []address.Option) error {
	if !s.service.confines(rights, access) {
		return nil
	}
	follows := func(name string) bool {
		return access == policy.Read && slices.Contains(s.navigations, name) && s.service.mayFollow(rights, name)
	}
	// After a POST, what looks like the key of a REST service is an action.
	if !keyed && access != policy.Create && len(s.Keys) > 0 && len(added) > 0 && isRESTKey(added[0]) && !slices.Contains(s.navigations, added[0].Name) {
		added = added[1:]
	}
	onSet := len(added) == 0 || !follows(added[0].Name)
	if !onSet {
		added = added[1:]
	}
	stays := len(added) == 0 || len(added) == 1 && (added[0].Name == "$value" || added[0].Name == "$count")
	for _, o := range options {
		// OData 4.01 lets an option go without its $, in any case.
		switch strings.ToLower(strings.TrimPrefix(o.Name, "$")) {
		case "expand":
			stays = stays && onSet && !slices.ContainsFunc(strings.Split(o.Value, ","), func(name string) bool { return !follows(name) })
		case "filter", "orderby", "select":
			stays = stays && !s.crosses(o.Value)
		case "top", "skip", "skiptoken", "count", "inlinecount", "format", "search":
		case "apply", "compute":
			stays = false
		default:
			stays = stays && !strings.HasPrefix(o.Name, "$") && !strings.HasPrefix(o.Name, "@")
		}
	}
	if !stays {
		return s.outOfReach()
	}
	return nil
}

// isRESTKey tells a key from OData's own segments, such as $each, which stand
// for many entities.
func isRESTKey(s address.Segment) bool { return s.Key == nil && !strings.HasPrefix(s.Name, "$") }

// checkOwner refuses an address that belongs to a set declared below this one,
// unless the caller could do the same there.
func (s *declaredSet) checkOwner(call *mcp.Call, access policy.Access, a address.Address) error {
	owners := s.service.owners(a)
	if slices.Contains(owners, s) || slices.ContainsFunc(owners, func(set *declaredSet) bool { return set.grants(call, access) }) {
		return nil
	}
	return mcp.Errorf(mcp.Forbidden, "This path leads from %s to %s, where you may not do this. Use that entity set's own tools.", s.Name, owners[0].Name)
}

// grants reports whether the caller's roles and scopes allow access to the set itself.
func (s *declaredSet) grants(call *mcp.Call, access policy.Access) bool {
	return call.Rights.Allows(s.Name, access) && slices.ContainsFunc(s.Operations, func(o DeclaredOperation) bool {
		return declaredWrites[o.Name].access == access && o.Navigation == "" && o.grantedTo(call.Caller)
	})
}

// crosses reports whether an expression has a path other than those declared filterable.
func (s *declaredSet) crosses(expression string) bool {
	for i, outside := range strings.Split(expression, "'") {
		if i%2 == 1 {
			continue
		}
		for word := range strings.FieldsFuncSeq(outside, func(r rune) bool { return strings.ContainsRune(" (),", r) }) {
			// A V4 string in double quotes could hide a path from this count of quotes.
			if strings.ContainsAny(word, `/"`) && !slices.Contains(s.Filterable, word) {
				return true
			}
		}
	}
	return false
}

// checkBody refuses what could be a deep insert or a link from a confined caller.
func (s *declaredSet) checkBody(rights *policy.Rights, access policy.Access, body gjson.Result) error {
	if !s.service.confines(rights, access) {
		return nil
	}
	for name, value := range jsonx.Each(body) {
		if value.IsObject() || strings.HasSuffix(name, "bind") && strings.Contains(name, "@") ||
			value.IsArray() && slices.ContainsFunc(jsonx.Items(value), gjson.Result.IsObject) {
			return s.outOfReach()
		}
	}
	return nil
}

func (s *declaredSet) outOfReach() error {
	return mcp.Errorf(mcp.Forbidden,
		"This could reach beyond %s, and you may not do the same everywhere in %s. Leave out further path segments, expansions and nested objects, and use each entity set's own tool.",
		s.Name, s.service.Name)
}
