package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

var targets = []policy.Target{
	{Name: "Orders", CanHide: func(field string) (bool, error) { return true, nil }, CanRestrict: func(string) error { return nil }},
	{Name: "getItem", Alias: "GET /items/{id}"},
}

// orders returns a role that reads Orders. Empty texts leave their line out.
func orders(verb, filter, hidden string) *policy.Role {
	role := &policy.Role{Read: []policy.Grant{{Backend: "api", Targets: "Ord*"}}}
	if verb != "" {
		role.Write = []policy.Grant{{Backend: "api", Targets: "Orders", Verbs: strings.Fields(strings.Trim(verb, "*"))}}
	}
	if filter != "" {
		role.Rows = []policy.Rows{{Backend: "api", Set: "Orders", Filter: filter}}
	}
	if hidden != "" {
		role.Hide = []policy.Hide{{Backend: "api", Targets: "*", Fields: strings.Fields(hidden)}}
	}
	return role
}

func TestRolesAddUp(t *testing.T) {
	for name, test := range map[string]struct {
		roles []*policy.Role
		// want is the rows for read, update and act, then the hidden fields.
		want string
	}{
		"no role":                   {nil, "none none none []"},
		"a verb is only itself":     {[]*policy.Role{orders("update", "", "")}, "all all none []"},
		"no verb is every write":    {[]*policy.Role{orders("*", "a", "")}, "[a] [a] [a] []"},
		"filters are alternatives":  {[]*policy.Role{orders("", "a", ""), orders("update", "b", "")}, "[a b] [b] none []"},
		"reading all is no licence": {[]*policy.Role{orders("", "", ""), orders("update", "b", "")}, "all [b] none []"},
		"hidden stays hidden":       {[]*policy.Role{orders("", "", "Y X"), orders("", "", ""), orders("", "", "X")}, "all none none [X Y]"},
	} {
		var each []*policy.Rights
		for _, role := range test.roles {
			rights, err := policy.Compile(role, "api", targets)
			if err != nil {
				t.Fatal(err)
			}
			each = append(each, rights)
		}
		rights, got := policy.Merge(each...), ""
		for _, access := range []policy.Access{policy.Read, policy.Update, policy.Act} {
			switch filters, restricted := rights.Rows("Orders", access); {
			case !rights.Allows("Orders", access) && restricted && filters == nil:
				got += "none "
			case !restricted:
				got += "all "
			default:
				got += fmt.Sprint(filters, " ")
			}
		}
		if got += fmt.Sprint(rights.Hidden("Orders")); got != test.want || rights.Allows("getItem", policy.Read) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestARestrictionThatCannotBeEnforcedIsAMistake(t *testing.T) {
	read := []policy.Grant{{Backend: "api", Targets: "GET /items/*"}}
	for _, role := range []*policy.Role{
		{Read: read, Hide: []policy.Hide{{Backend: "api", Targets: "getItem", Fields: []string{"X"}}}},
		{Read: read, Rows: []policy.Rows{{Backend: "api", Set: "getItem", Filter: "a"}}},
	} {
		if _, err := policy.Compile(role, "api", targets); err == nil || !strings.Contains(err.Error(), "$metadata") {
			t.Errorf("%+v: got %v", role, err)
		}
	}
}

func TestEveryConditionMustHold(t *testing.T) {
	role := policy.Role{Auth: "corp", When: []policy.Condition{{Claim: "groups", Values: []string{"a", "b"}}, {Claim: "site", Values: []string{"x"}}}}
	for _, test := range []struct {
		auth, groups, site string
		want               bool
	}{{"corp", "z b", "x", true}, {"other", "b", "x", false}, {"corp", "z", "x", false}, {"corp", "a", "", false}} {
		claims := map[string]string{"groups": test.groups, "site": test.site}
		if got := role.Applies(test.auth, func(name string) []string { return strings.Fields(claims[name]) }); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
