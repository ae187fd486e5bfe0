package expr

import (
	"cmp"
	"testing"
)

func TestProjection(t *testing.T) {
	for _, c := range []struct{ selects, expands, v2, v4 string }{ // each outcome is "select & expand"
		{"Name,Net,Name", "", "Name,Net & ", ""},
		{"Name,*", "Items", " & Items", ""},
		{"Name", "Items", "Name,Items & Items", "Name & Items"},
		{"Address/City", "", "Address & ", "Address/City & "},
		{"", "Items/Product,Items,Customer", " & Items/Product,Customer", " & Items($expand=Product),Customer"},
		{"Name,Items/Product/Price", "", "Name,Items/*,Items/Product/Price & Items/Product", "Name & Items($expand=Product($select=Price))"},
		{"", "Items($select=Name;expand=Product)", "*,Items/Name,Items/Product & Items/Product", " & Items($select=Name;$expand=Product)"},
		{"", "Items($top=2;$filter=substringof(';)',Name);$orderby=Quantity desc)", "!inside expand on this OData V2",
			" & Items($filter=contains(Name,';)');$orderby=Quantity desc;$top=2)"},

		{"Namee", "", "!select: \"Namee\" is not a property", ""},
		{"Items/Namee", "", "!Name", ""},
		{"", "Items($select=Net)", `!"Net" is not a property`, ""},
		{"", "Name", "!not a navigation", ""},
		{"", "*", "!* in expand is not supported", ""},
		{"", "Items($levels=2)", "!$levels inside expand is not supported", ""},
		{"", "Items/$ref", "!$ref", ""},
		{"Name&$top=1", "", "!expected the end", ""},
		{"", "Items($top=1),Items($top=2)", "!OData V2", "!in one item only"},
		{"", "Items($filter=$it/Name eq 'x')", "!OData V2", "!outer entity"},

		// The target's row filter goes with every way to expand it, or the way is refused.
		{"", "Memos", "!only some", " & Memos($filter=Name eq 'me')"},
		{"Memos/Name", "", "!only some", " & Memos($select=Name;$filter=Name eq 'me')"},
		{"", "Memos($filter=Quantity eq 1 or Quantity eq 2)", "!only some", " & Memos($filter=(Quantity eq 1 or Quantity eq 2) and Name eq 'me')"},
		{"", "Items/Order/Memos", "!only some", " & Items($expand=Order($expand=Memos($filter=Name eq 'me')))"},
		{"Owner", "", "!only some", ""},
	} {
		for context, want := range map[*Context]string{&v2: c.v2, &v4: cmp.Or(c.v4, c.v2)} {
			p, err := context.Projection([]string{c.selects}, []string{c.expands})
			selects, expands := p.Options(context.Version)
			check(t, c.selects+" & "+c.expands, selects+" & "+expands, err, want)
		}
	}
}
