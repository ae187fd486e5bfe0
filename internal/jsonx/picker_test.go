package jsonx_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

func TestAPickerFindsWhatMemberFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	keys := []string{`"a"`, `"\u0061"`, `"ab"`, `"b" `, `""`, `"c\""`, `"ü"`, `"passed"`}
	some, all := jsonx.NewPicker(), jsonx.NewPickerOfAll(0)
	for _, name := range []string{"b", "a", `c"`, "b", "", "absent"} {
		some.Column(name)
	}
	for row := range 6000 {
		members := []string{fmt.Sprintf(`"once%d":0`, row)} // more than it learns
		for i, key := range keys {
			if random.IntN(4) == 0 {
				key = keys[random.IntN(len(keys))]
			}
			members = append(members, fmt.Sprintf(`%s:{"a":[%d]}`, key, i))
		}
		object := "{" + strings.Join(members[random.IntN(2):random.IntN(len(members))+1], ",") + "}"
		for _, p := range []*jsonx.Picker{some, all}[:2-min(row/100, 1)] {
			s := jsonx.NewScanner([]byte(object))
			for i, value := range p.Pick(&s) {
				name := jsonx.Unquote([]byte(strings.TrimSuffix(p.Keys()[i], ":")))
				if want := jsonx.Member(object, string(name)).Raw; string(value) != want || s.End() != nil {
					t.Fatalf("%s has %s for %q, want %s; %v", object, value, name, want, s.End())
				}
			}
		}
	}
	if want := []string{`"b":`, `"a":`, `"c\"":`, `"":`, `"absent":`}; !slices.Equal(some.Keys(), want) || !slices.Contains(all.Keys(), `"passed":`) {
		t.Errorf("the columns are %q and %q", some.Keys(), all.Keys())
	}
}
