package byname_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/byname"
)

func TestTheFirstOfANameIsFoundInAListOfAnyLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for length := range 60 {
		var names, distinct []string
		for range length {
			name := strconv.Itoa(random.IntN(length))
			if names = append(names, name); !slices.Contains(distinct, name) {
				distinct = append(distinct, name)
			}
		}
		list := byname.Names(names)
		for range 50 {
			name := strconv.Itoa(random.IntN(length + 1))
			if want := slices.Index(names, name); list.Index(name) != want || (list.Find(name) == name) != (want >= 0) {
				t.Fatalf("%q is not at %d in %q", name, list.Index(name), names)
			}
		}
		if got := list.Distinct(); !slices.Equal(got, distinct) {
			t.Fatalf("%q has the distinct names %q", names, got)
		}
	}
}

func TestWorkDoesNotGrowWithTheProduct(t *testing.T) {
	const length = 5000
	items, looks := make([]int, length), 0
	for i := range items {
		items[i] = i
	}
	list := byname.In(items, func(i int) string { looks++; return strconv.Itoa(i) })
	for i := range length {
		list.Index(strconv.Itoa(length - i))
	}
	if looks > 20*length {
		t.Errorf("%d searches looked at %d items", length, looks)
	}
}
