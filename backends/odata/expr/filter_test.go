package expr

import (
	"cmp"
	"strings"
	"testing"
)

func TestFilterIsWrittenForTheVersion(t *testing.T) {
	const guid = "0123abcd-89ab-cdef-0123-456789abcdef"
	for _, c := range []struct{ in, v2, v4 string }{ // an empty v4 is the same as v2
		// The declared type decides the literal.
		{"Name eq 'O''Neil'", "Name eq 'O''Neil'", ""},
		{"Name eq 000010", "Name eq '000010'", ""},
		{"Name eq 100M", "Name eq '100M'", ""},
		{"Count eq '5'", "Count eq 5", ""},
		{"Big eq 9007199254740993", "Big eq 9007199254740993L", "Big eq 9007199254740993"},
		{"Net gt 1200.50M", "Net gt 1200.50M", "Net gt 1200.50"},
		{"Net gt 1e3", "Net gt 1000M", "Net gt 1000"},
		{"Weight lt -1.5", "Weight lt -1.5d", "Weight lt -1.5"},
		{"ID eq " + strings.ToUpper(guid), "ID eq guid'" + guid + "'", "ID eq " + guid},
		{"ID eq guid'" + guid + "'", "ID eq guid'" + guid + "'", "ID eq " + guid},
		{"Day ge 2026-01-31", "Day ge datetime'2026-01-31T00:00:00'", "Day ge 2026-01-31"},
		{"Day ge '2026-01-31'", "Day ge datetime'2026-01-31T00:00:00'", "Day ge 2026-01-31"},
		{"Day eq datetime'2026-01-31T00:00'", "Day eq datetime'2026-01-31T00:00:00'", "Day eq 2026-01-31"},
		{"Day eq 2026-01-31T00:00:00+01:00", "Day eq datetime'2026-01-31T00:00:00'", "Day eq 2026-01-31"},
		{"Day lt 2026-01-31T23:59:59Z", "Day lt datetime'2026-01-31T23:59:59'", "Day le 2026-01-31"},
		{"Day ge 2026-01-31T12:00:00Z", "Day ge datetime'2026-01-31T12:00:00'", "Day gt 2026-01-31"},
		{"Changed gt 2026-01-31", "Changed gt datetimeoffset'2026-01-31T00:00:00Z'", "Changed gt 2026-01-31T00:00:00Z"},
		{"Changed gt 2026-01-31T10:00:00.1234567-05:00", "Changed gt datetimeoffset'2026-01-31T10:00:00.1234567-05:00'", "Changed gt 2026-01-31T10:00:00.1234567-05:00"},
		{"At lt 10:30", "At lt time'PT10H30M00S'", "At lt 10:30:00"},
		{"At lt time'PT9H5M'", "At lt time'PT09H05M00S'", "At lt 09:05:00"},
		{"Hash eq binary'0A1b'", "Hash eq binary'0A1B'", "Hash eq binary'0A1b'"},
		{"Color has 'Red'", `!"Color" is not`, "Color has NS.Color'Red'"},
		{"Lead gt 'P1D'", `!"Lead" is not`, "Lead gt duration'P1D'"},
		{"Name eq null or Customer ne null", "Name eq null or Customer ne null", ""},

		// Either dialect is understood.
		{"contains(Name,'x')", "substringof('x',Name)", "contains(Name,'x')"},
		{"substringof('x', Name) eq true", "substringof('x',Name)", "contains(Name,'x')"},
		{"substringof('x',Name) eq false", "not substringof('x',Name)", "not contains(Name,'x')"},
		{"startswith(tolower(Name),45)", "startswith(tolower(Name),'45')", ""},
		{"Open and Name in ('a', 7)", "Open eq true and (Name eq 'a' or Name eq '7')", ""},
		{`Name in ["it's"]`, "Name eq 'it''s'", ""},
		{"Name in ()", "false", ""},
		{"5 LT Count AND true", "Count gt 5", ""},
		{"true", "", ""},
		{"  ", "", ""},

		// The structure is kept.
		{"Count eq 1 or Count eq 2 and Open", "Count eq 1 or (Count eq 2 and Open eq true)", ""},
		{"not (Count eq 1 or Open)", "not (Count eq 1 or Open eq true)", ""},
		{"(Count add 1) mul 2 sub (3 sub Count) gt 0", "(Count add 1) mul 2 sub (3 sub Count) gt 0", ""},
		{"Count mul 1.5 gt 2", "Count mul 1.5M gt 2M", "Count mul 1.5 gt 2"},
		{"year(Day) eq 2026 and Address/City eq Customer/Name", "year(Day) eq 2026 and Address/City eq Customer/Name", ""},
		{"Items/any(i:i/Product/Price gt Net)", "!any() on this OData V2", "Items/any(i:i/Product/Price gt $it/Net)"},
		{"Tags/any(Secret:Secret eq 'x')", "!any() on this OData V2", "Tags/any(v0:v0 eq 'x')"},
		{"Items/$count gt 1", "!$count in a path", "Items/$count gt 1"},
		{"Changed gt now() sub duration'P1D'", "!the function now", "Changed gt now() sub duration'P1D'"},

		// A refusal says what to do.
		{"Namee eq 'x'", "!Name", ""},
		{"Customer/Namee eq 'x'", `!"Namee" is not a property of Customer`, ""},
		{"Name/Length eq 1", "!Name has no properties", ""},
		{"Note eq 'x'", "!cannot filter by Note", ""},
		{"length(Note) gt 1", "!cannot filter by Note", ""},
		{"Name eq Miller", "!put it in single quotes", ""},
		{`Name eq "Miller"`, "!single quotes", ""},
		{"Name eq 'O'Neil'", "!'O''Neil'", ""},
		{"Name = 'x'", "!the operators are eq", ""},
		{"Name like 'x%'", "!use contains", ""},
		{"Name%20eq%20'x'", "!do not percent-encode", ""},
		{"Name eq 'x'&$top=1", "!expected the end", ""},
		{"Name eq 'x') or (true", "!expected the end", ""},
		{"Count eq 1.5", "!a whole number", ""},
		{"Count eq 2147483648", "!outside the range", ""},
		{"Net eq 1e999999999", "!a number", ""},
		{"Day eq '2026-02-30'", "!a date", ""},
		{"Name eq true", "!give text", ""},
		{"Name eq Count", "!cannot be compared", ""},
		{"not Count eq 1", "!in parentheses", ""},
		{"Items/Quantity gt 1", "!filter the entity set", "!Items/any("},
		{"Customer eq 'x'", "!not a single value", ""},
		{"Color eq 'Green'", `!"Color" is not`, "!Red"},
		{"isof(NS.Order)", "!the function isof is not supported", ""},
		{strings.Repeat("(", 45) + "Open" + strings.Repeat(" in (true,true))", 45), "!a condition before `in`", ""},
		{"contains(Name)", "!takes 2 arguments", ""},
		{"Name eq {claim.sub}", "!only for the row filters", ""},
		{"Name eq '{claim.sub}'", "Name eq '{claim.sub}'", ""},

		// A row filter on the far side could not be kept.
		{"Owner/Name eq 'x'", "!only some", ""},
		{"Owner eq null", "!only some", ""},
		{"Memos/any()", "!any() on this OData V2", "!only some"},
		{"Memos/$count gt 0", "!only some", ""},
	} {
		f, err := v2.Filter(c.in)
		check(t, "V2 "+c.in, f.String(), err, c.v2)
		f, err = v4.Filter(c.in)
		check(t, "V4 "+c.in, f.String(), err, cmp.Or(c.v4, c.v2))
	}
}

func TestUntypedFilterKeepsItsLiterals(t *testing.T) {
	for _, text := range []string{
		"Status eq 'FAILED' and LogEnd gt datetime'2026-01-31T00:00:00.000'",
		"substringof('a',Name) eq true or Size in (1L,2.50M)",
		"Items/any(item:item/Color has NS.Color'Red')",
	} {
		f, err := Context{}.Filter(text)
		check(t, text, f.String(), err, text)
	}
}

func TestLimits(t *testing.T) {
	nest := func(before, core, after string, n int) string {
		return strings.Repeat(before, n) + core + strings.Repeat(after, n)
	}
	padded := func(n int) string { return "Name eq '" + strings.Repeat("x", n-len("Name eq ''")) + "'" }
	for _, text := range []string{padded(MaxLength), nest("(", "Open", ")", MaxDepth), nest("Count eq 1 or ", "Open", "", 1000)} {
		if _, err := v4.Filter(text); err != nil {
			t.Errorf("%.40s…, within the limits: %v", text, err)
		}
	}
	for _, text := range []string{
		padded(MaxLength + 1),
		nest("(", "Open", ")", MaxDepth+1),
		nest("(", "", "", MaxLength),
		nest("not ", "Open", "", MaxDepth+1),
		nest("-", "Count", "", MaxDepth+1),
		nest("trim(", "Name", ")", MaxDepth+1),
		nest("", "Count", " add 1", 2*MaxDepth),
		nest("Items/Order/", "Name", "", MaxDepth),
		"concat(Name,'" + strings.Repeat("x", 8000) + "') in (" + nest("1,", "1", "", 3000) + ")",
	} {
		if _, err := v4.Filter(text); !refusedAs(err, TooLarge) {
			t.Errorf("%.40s…: got %.100v, want TooLarge", text, err)
		}
	}
	if _, err := v4.Projection(nil, []string{nest("Items($expand=Order($expand=", "Items", "))", 30)}); !refusedAs(err, TooLarge) {
		t.Errorf("a deep expand: got %v, want TooLarge", err)
	}
}

func TestFiltersCombineWithoutChangingTheirMeaning(t *testing.T) {
	either, _ := v4.Filter("Count eq 1 or Items/any(i:i/Name eq Org)")
	both, _ := v4.Filter("Open and Net gt 0")
	const e, b = "Count eq 1 or Items/any(i:i/Name eq $it/Org)", "Open eq true and Net gt 0"
	for want, f := range map[string]Filter{
		"(" + e + ") and " + b: either.And(both),
		e + " or (" + b + ")":  either.Or(both),
		b:                      None().Or(both).And(Filter{}),
		"false":                both.And(None()),
		"":                     both.Or(Filter{}),
	} {
		check(t, "combined", f.String(), nil, want)
	}
	check(t, "members", strings.Join(either.And(both).Members(), " "), nil, "Count Items Net Open Org")
}

func TestOrderBy(t *testing.T) {
	for in, want := range map[string]string{
		"":                             "ID",
		"Net DESC , Customer/Name asc": "Net desc,Customer/Name,ID",
		"ID desc":                      "ID desc",
		"Note":                         "!cannot sort by Note",
		"Nte":                          "!Net",
		"'Net'":                        "!without quotes",
		"Net descending":               "!expected the end",
		"Items":                        "!is a collection",
		"Owner/Name":                   "!only some",
	} {
		order, err := v4.OrderBy(in)
		check(t, in, order.Then("ID").String(), err, want)
	}
}

func BenchmarkFilter(b *testing.B) {
	const usual = "Name eq '17100001' and Day ge 2026-01-31 and Net gt 1000"
	for name, text := range map[string]string{"usual": usual, "16KiB": strings.Repeat(usual+" or ", 270) + "Open"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := v2.Filter(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
