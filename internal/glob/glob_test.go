package glob

import "testing"

func TestMatch(t *testing.T) {
	for _, test := range []struct {
		pattern, name string
		want          bool
	}{
		{"A", "A", true}, {"A", "AB", false}, {"a", "A", false}, {"*", "", true}, {"A_*", "A_Sales", true}, {"*Item", "ItemText", false},
		{"GET /a/*", "GET /a/{id}/b", true}, {"a*b*b", "abb", true}, {"a*b*b", "ab", false}, {"ab*ba", "aba", false}, {"a?[b]", "a?[b]", true},
	} {
		if got := Match(test.pattern, test.name); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
