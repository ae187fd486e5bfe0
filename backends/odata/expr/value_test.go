package expr

import (
	"cmp"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
)

func TestJSONGoesByTheDeclaredType(t *testing.T) {
	amount := edm.Type{Kind: edm.Decimal, Precision: 5, Scale: 2, HasScale: true}
	day := edm.Type{Kind: edm.DateTime, DateOnly: true}
	for _, c := range []struct {
		typ        edm.Type
		in, v2, v4 string // an empty v4 is the same as v2
	}{
		{amount, `1.5`, `"1.5"`, `1.5`},
		{amount, `"+007.500"`, `"7.500"`, `7.500`},
		{amount, `1.555`, `!3 decimal places`, ``},
		{amount, `1000`, `!4 digits before the point`, ``},
		{amount, `"1,5"`, `!a number`, ``},
		{amount, `null`, `null`, ``},
		{edm.Type{Kind: edm.Int64}, `9007199254740993`, `"9007199254740993"`, `9007199254740993`},
		{edm.Type{Kind: edm.Int32}, `"5"`, `5`, ``},
		{edm.Type{Kind: edm.Int32}, `5.0`, `5`, ``},
		{edm.Type{Kind: edm.Byte}, `256`, `!0 to 255`, ``},
		{edm.Type{Kind: edm.Double}, `1.5e300`, `"1.5e300"`, `1.5e300`},
		{edm.Type{Kind: edm.Double}, `"INF"`, `"INF"`, ``},
		{edm.Type{Kind: edm.Single}, `1e300`, `!a number`, ``},
		{edm.Type{Kind: edm.String}, `4500000123`, `"4500000123"`, ``},
		{edm.Type{Kind: edm.String}, `"/Date(0)/"`, `"/Date(0)/"`, ``},
		{edm.Type{Kind: edm.String}, `{}`, `!give text`, ``},
		{edm.Type{Kind: edm.String, MaxLength: 2}, `"äö"`, `"äö"`, ``},
		{edm.Type{Kind: edm.String, MaxLength: 2}, `"abc"`, `!the most is 2`, ``},
		{edm.Type{Kind: edm.Boolean}, `"true"`, `true`, ``},
		{edm.Type{Kind: edm.Boolean}, `"X"`, `!true or false`, ``},
		{edm.Type{Kind: edm.Binary}, `"+/8="`, `"+/8="`, `"-_8="`},
		{edm.Type{Kind: edm.Time}, `"10:30"`, `"PT10H30M00S"`, ``},
		{day, `"2023-11-14"`, `"/Date(1699920000000)/"`, `"2023-11-14T00:00:00"`},
		{day, `"1969-12-31T00:00:00+02:00"`, `"/Date(-86400000)/"`, `"1969-12-31T00:00:00"`},
		{day, `"2023-11-14T10:00:00"`, `!a date`, ``},
		{edm.Type{Kind: edm.Date}, `"2023-11-14T10:00:00Z"`, `!a date`, ``},
		{edm.Type{Kind: edm.DateTimeOffset}, `"2023-11-14T23:13:20.5+01:00"`, `"/Date(1700000000500+0000)/"`, `"2023-11-14T23:13:20.5+01:00"`},
		{edm.Type{Kind: edm.DateTimeOffset}, `"/Date(-1+0060)/"`, `"/Date(-1+0000)/"`, `"1969-12-31T23:59:59.999Z"`},
		{edm.Type{Kind: edm.DateTimeOffset}, `"2023-11-14T22:13:20.0001Z"`, `!finer than`, `"2023-11-14T22:13:20.0001Z"`},
	} {
		for version, want := range map[edm.Version]string{edm.V2: c.v2, edm.V4: cmp.Or(c.v4, c.v2)} {
			var json []byte
			v, err := FromJSON(gjson.Parse(c.in), c.typ)
			if err = cmp.Or(err, v.Fits(c.typ)); err == nil {
				json, err = v.AppendJSON(nil, Format{Version: version})
			}
			check(t, c.typ.String()+" "+c.in, string(json), err, want)
		}
	}
}

var itemKey = []*edm.Property{{Name: "Order", Type: edm.Type{Kind: edm.String}}, {Name: "Item", Type: edm.Type{Kind: edm.Int64}}}

func TestKeyFromJSON(t *testing.T) {
	for in, want := range map[string]string{
		`{"Item":"10","Order":7}`:                "(Order='7',Item=10L)",
		`{"Order":"/A B?'%#+&;:ä","Item":1}`:     "(Order='%2FA%20B%3F''%25%23%2B%26%3B%3A%C3%A4',Item=1L)",
		`{"Order":"1"}`:                          "!Item is missing",
		`{"Order":"1","Item":1,"Other":2}`:       "!has exactly: Order, Item",
		`{"Order":"1","Item":1,"Order":"other"}`: "!does not belong",
		`{"Order":null,"Item":1}`:                "!cannot be null",
		`{"Order":"1","Item":"1)/Secret(1"}`:     "!a whole number",
	} {
		key, err := KeyFromJSON(gjson.Parse(in), itemKey)
		check(t, in, key.Predicate(edm.V2), err, want)
	}
}

func TestParseKey(t *testing.T) {
	for _, c := range []struct {
		properties []*edm.Property
		in, want   string
	}{
		{itemKey, "Item=10L, Order='a,b'", "(Order='a,b',Item=10)"},
		{itemKey[:1], "Order=7", "('7')"},
		{itemKey[:1], "'7'", "('7')"},
		{itemKey, "'7'", "!Item is missing"},
		{itemKey, "'7',10", "!name each"},
		{itemKey[:1], "'7')/Secret('1'", "!expected the end"},
		{nil, "Id='a',Version=1L", "(Id='a',Version=1L)"},
		{nil, "Id=guid'x'", "(Id=guid'x')"},
		{nil, "Other", "!a literal"},
	} {
		key, err := ParseKey(c.in, c.properties, edm.V4)
		check(t, c.in, key.Predicate(edm.V4), err, c.want)
	}
}

func TestEscapeQuery(t *testing.T) {
	check(t, "EscapeQuery", EscapeQuery("A/B eq 'a b+c&d#e%;'"), nil, "A/B%20eq%20'a%20b%2Bc%26d%23e%25%3B'")
}
