package odata

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// orderScope returns a V2 type with a member of each treatment, and more of type String.
func orderScope(more []string, hidden ...string) *scope {
	order := &edm.Struct{Name: "Order"}
	add := func(name string, t edm.Type) {
		order.Properties = append(order.Properties, &edm.Property{Name: name, Type: t})
	}
	for _, name := range append([]string{"ID"}, more...) {
		add(name, edm.Type{Kind: edm.String})
	}
	add("Day", edm.Type{Kind: edm.DateTime, DateOnly: true})
	add("At", edm.Type{Kind: edm.DateTimeOffset})
	add("Clock", edm.Type{Kind: edm.Time})
	add("Net", edm.Type{Kind: edm.Decimal})
	order.Navigations = []*edm.Navigation{
		{Name: "Items", Type: order, Collection: true, Contained: true}, {Name: "Head", Type: order, Contained: true}, {Name: "Unexposed", Type: order},
	}
	s := &service{version: edm.V2}
	return viewer{service: s}.at(nil, &edm.Set{Type: order}, "", order, hidden)
}

var shapes = map[string]string{
	`{"d":{"__metadata":{"uri":"x","etag":"W/\"7\""},"ID":"000010","Net":null}}`:    `{"ID":"000010","Net":null,"@etag":"W/\"7\""}`,
	` { "d" : { "Net" : 9007199254740993.10 , "ID" : "" } } `:                       `{"Net":9007199254740993.10,"ID":""}`,
	`{"d":{"results":{"ID":"1"}}}`:                                                  `{"ID":"1"}`,
	`{"odata.metadata":"x","ID":"1","odata.etag":"e"}`:                              `{"ID":"1","@etag":"e"}`,
	`{"d":{"ID":"/Date(0)/","Newer":"/Date(0)/"}}`:                                  `{"ID":"/Date(0)/","Newer":"1970-01-01T00:00:00Z"}`,
	`{"d":{"Day":"\/Date(1769817600000)\/","At":"/Date(1700000000123+0060)/"}}`:     `{"Day":"2026-01-31","At":"2023-11-14T22:13:20.123Z"}`,
	`{"d":{"Day":"/Date(-86399000)/","At":"/Date(-62135596800000-0120)/"}}`:         `{"Day":"1969-12-31T00:00:01Z","At":"0001-01-01T00:00:00Z"}`,
	`{"d":{"Day":"/Date(99999999999999999999)/","At":"2026-01-31T10:00:00.1234"}}`:  `{"Day":"/Date(99999999999999999999)/","At":"2026-01-31T10:00:00.1234"}`,
	`{"d":{"Clock":"PT09H05M00S","Head":{"Clock":"PT1.5S"}}}`:                       `{"Clock":"09:05:00","Head":{"Clock":"PT1.5S"}}`,
	`{"d":{"Items":{"__deferred":{"uri":"x"}},"Head":null,"Unexposed":{"ID":""}}}`:  `{"Head":null}`,
	`{"d":{"Items":{"results":[{"Items":[{"ID":"1"}]},{"Items":{"results":[]}}]}}}`: `{"Items":[{"Items":[{"ID":"1"}]},{"Items":[]}]}`,
}

func TestShape(t *testing.T) {
	for body, want := range shapes {
		if got, err := shapeEntity(nil, []byte(body), orderScope(nil)); err != nil || string(got) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", body, got, err, want)
		}
	}
}

func TestARowIsShapedAlikeWhateverCameBefore(t *testing.T) {
	members := []string{`"ID":"1"`, `"Net":2`, ` "Net" : 3`, `"Day":"/Date(0)/"`, `"Clock":null`, `"Newer":4`, `"Head":{"Net":5,"ID":"6"}`, `"__metadata":{"etag":"7"}`}
	random, used := rand.New(rand.NewPCG(1, 2)), orderScope(nil, "Net")
	for range 2000 {
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		row := []byte("{" + strings.Join(members[:random.IntN(len(members))], ",") + "}")
		want, _ := shapeEntity(nil, row, orderScope(nil, "Net"))
		for range 2 { // the second time as expected
			got, err := shapeEntity(nil, row, used)
			if err != nil || !bytes.Equal(got, want) || bytes.ContainsAny(got, "23") {
				t.Fatalf("%s\n got %s, %v\nwant %s", row, got, err, want)
			}
		}
	}
}

func TestShapeWithoutMetadataKeepsWhatIsNoWrapper(t *testing.T) {
	got, err := shapeEntity(nil, []byte(`{"d":{"A":{"results":[1],"own":2},"B":{"results":["/Date(0)/"]},"C":{"__deferred":{}}}}`), nil)
	if want := `{"A":{"results":[1],"own":2},"B":["1970-01-01T00:00:00Z"]}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestFunctionResultsLoseTheirWrappers(t *testing.T) {
	for body, want := range map[string]string{
		`{"d":{"F":7}}`: "7", `{"d":7}`: "7", `{"d":{"__metadata":{},"F":7}}`: "7",
		`{"@odata.context":"x","value":7}`: "7", `{"d":{"F":{"ID":"1"}}}`: `{"ID":"1"}`, `{"d":{"ID":"1"}}`: `{"ID":"1"}`,
	} {
		o := outline{}
		if want != "7" {
			o.scope = orderScope(nil)
		}
		sh := shaper{Scanner: jsonx.NewScanner([]byte(body))}
		if got := sh.answer(nil, o.treatment(), o.scope, "F"); sh.end() != nil || string(got) != want {
			t.Errorf("%s gave %s", body, got)
		}
	}
}

func TestVerbatimRemovesOnlyWhatIsHidden(t *testing.T) {
	const body = `{"d":{"__count":"1","results":[{"__metadata":{"uri":"x"},%s"Day":"/Date(0)/","Head":{"__deferred":{"uri":"y"}},"Items":{"results":[{%s"ID":"2"}]}}]}}`
	got, err := appendVerbatim(nil, fmt.Appendf(nil, body, `"Net":"1",`, `"Net":"2",`), orderScope(nil, "Net", "Items/Net"), true, "")
	if want := fmt.Sprintf(body, "", ""); err != nil || string(got) != want {
		t.Errorf(" got %s, %v\nwant %s", got, err, want)
	}
}

func FuzzShape(f *testing.F) {
	for body := range shapes {
		f.Add([]byte(body))
	}
	f.Fuzz(checkShapes)
}

func TestDamagedAnswersAreRefusedOrStayJSON(t *testing.T) {
	for body := range shapes {
		for i := range len(body) {
			for _, replacement := range []string{"", `"`, "{", "}", "[]", ",", "null", `{"results":1}`, "\xff"} {
				checkShapes(t, []byte(body[:i]+replacement+body[i+1:]))
			}
		}
	}
}

func checkShapes(t *testing.T, body []byte) {
	valid := json.Valid(body) && utf8.Valid(body)
	for _, sc := range []*scope{nil, orderScope(nil), orderScope(nil, "Net")} {
		shaped, err := shapeEntity(nil, body, sc)
		if err == nil && (!valid || len(shaped) > 0 && !json.Valid(shaped)) {
			t.Fatalf("shaped as %s", shaped)
		}
		if err != nil && valid && bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) < jsonx.MaxDepth {
			t.Fatal(err)
		}
		for _, many := range []bool{false, true} {
			if masked, err := appendVerbatim(nil, body, sc, many, "F"); err == nil && (!valid || !json.Valid(masked)) {
				t.Fatalf("masked as %s", masked)
			}
		}
	}
}

func FuzzPosition(f *testing.F) {
	f.Add("Set?%24filter=a+eq+1&$skiptoken='x y'", "$filter=a%20eq%201&$orderby=ID", uint16(7))
	f.Fuzz(func(t *testing.T, link, query string, n uint16) {
		link, err := linkQuery(link)
		if err != nil {
			return
		}
		got, err := decodePosition(position{skip: int(n), link: link}.encode(query), query)
		if err != nil || got.skip != int(n) {
			t.Fatalf("decoded %+v, %v", got, err)
		}
		ours := strings.Split(got.link, "&")
		for i, theirs := range strings.Split(link, "&") {
			if ours[i] != theirs && !sameOption(ours[i], theirs) {
				t.Fatalf("%q became %q", theirs, ours[i])
			}
		}
	})
}

func FuzzParseError(f *testing.F) {
	f.Add([]byte(`{"error":{"message":{"value":"x"},"innererror":{"errordetails":[{"message":"y"}]}}}`))
	f.Add([]byte(`<error><message>x</message></error>`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if text := parseError("text/plain", body).Text; len(text) > maxMessageBytes || !utf8.ValidString(text) {
			t.Fatalf("text = %q", text)
		}
	})
}

// BenchmarkShape reshapes Gateway's sales orders of 850 bytes each.
func BenchmarkShape(b *testing.B) {
	const uri = `"https://s4.example.com/sap/opu/odata/sap/API_SALES_ORDER_SRV/A_SalesOrder('100001')`
	more := []string{"SalesOrderType", "SalesOrganization", "DistributionChannel", "SoldToParty", "PurchaseOrderByCustomer", "TransactionCurrency", "OverallSDProcessStatus"}
	row := `{"__metadata":{"id":` + uri + `","uri":` + uri + `","type":"API_SALES_ORDER_SRV.A_SalesOrderType"},"ID":"100001","` +
		strings.Join(more, `":"17100","`) + `":"A","Day":"\/Date(1769817600000)\/","At":"\/Date(1700000000123+0000)\/","Net":"1200.50"`
	for _, name := range []string{"Items", "Head", "Unexposed"} {
		row += `,"` + name + `":{"__deferred":{"uri":` + uri + `"}}`
	}
	for _, n := range []int{5, 1200} {
		for _, hidden := range [][]string{nil, {"Net"}} {
			b.Run(fmt.Sprintf("rows=%d/hidden=%d", n, len(hidden)), func(b *testing.B) {
				body := []byte(`{"d":{"results":[` + strings.Repeat(row+"},", n-1) + row + `}]}}`)
				sc, dst := orderScope(more, hidden...), make([]byte, 0, len(body))
				b.SetBytes(int64(len(body)))
				b.ReportAllocs()
				for b.Loop() {
					sh, out := shaper{Scanner: jsonx.NewScanner(body)}, dst
					sh.collection(&envelope{}, "", func() { out = sh.value(out, asStructure, sc) })
					if err := sh.end(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
