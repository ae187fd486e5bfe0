//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// shopPrefixes start the tool names of shopBackends.
var shopPrefixes = []string{"v2_", "v4_"}

// shopBackends declares the shop once for each OData version, read-only.
func shopBackends(s *shop) string {
	const backend = `
		backend odata %[1]s {
			url %[2]s
			prefix %[1]s_
			entity_sets Customers Orders OrderItems
			functions *
		}`
	return "discovery off" + fmt.Sprintf(backend, "v2", s.V2) + fmt.Sprintf(backend, "v4", s.V4)
}

func TestReadsFromCAP(t *testing.T) {
	s := startCAP(t)
	g := harness.Start(t, harness.Config{MCP: "auth none\n" + shopBackends(s)})
	for _, prefix := range shopPrefixes {
		for name, test := range map[string]func(*testing.T, *harness.Client, string){
			"filters": s.testFilters, "order": s.testOrder, "navigation": s.testNavigation, "functions": s.testFunctions, "aggregates": s.testAggregates,
		} {
			t.Run(prefix+name, func(t *testing.T) { test(t, g.In(t), prefix) })
		}
	}
}

// Each filter goes to both versions, whichever dialect it is written in.
func (s *shop) testFilters(t *testing.T, c *harness.Client, prefix string) {
	noon := time.Date(2026, time.November, 15, 12, 0, 0, 0, time.UTC)
	note := func(o shopOrder) string { return *cmp.Or(o.Note, new("(null)")) }
	for filter, keep := range map[string]func(shopOrder) bool{
		"net gt 9500.25 and currency eq 'EUR'":                       func(o shopOrder) bool { return o.Net.Cmp(decimal.New(950025, -2)) > 0 && o.Currency == "EUR" },
		"net le 100.5M":                                              func(o shopOrder) bool { return o.Net.Cmp(decimal.New(1005, -1)) <= 0 },
		"orderDate lt 2026-01-20":                                    func(o shopOrder) bool { return o.OrderDate < "2026-01-20" },
		"orderDate ge datetime'2026-12-10T00:00:00'":                 func(o shopOrder) bool { return o.OrderDate >= "2026-12-10" },
		"placedAt gt 2026-11-15T14:00:00+02:00":                      func(o shopOrder) bool { return o.PlacedAt.After(noon) },
		"trackingID eq " + s.Orders[41].TrackingID:                   func(o shopOrder) bool { return o.ID == 42 },
		"trackingID eq guid'" + s.Orders[6].TrackingID + "'":         func(o shopOrder) bool { return o.ID == 7 },
		"serial ge 4500000990":                                       func(o shopOrder) bool { return o.ID >= 990 },
		"ID in (3, 500, 999)":                                        func(o shopOrder) bool { return slices.Contains([]int{3, 500, 999}, o.ID) },
		"urgent eq true and not (status eq 'open' or ID gt 300)":     func(o shopOrder) bool { return o.Urgent && o.Status != "open" && o.ID <= 300 },
		"note eq null":                                               func(o shopOrder) bool { return o.Note == nil },
		"note eq ''":                                                 func(o shopOrder) bool { return note(o) == "" },
		`contains(note,'k\s')`:                                       func(o shopOrder) bool { return strings.Contains(note(o), `k\s`) },
		"substringof('l f',note)":                                    func(o shopOrder) bool { return strings.Contains(note(o), "l f") },
		"customer/name eq 'A+B Trading'":                             func(o shopOrder) bool { return o.CustomerID == "C2" },
		"customer/name eq '100% Cotton'":                             func(o shopOrder) bool { return o.CustomerID == "C4" },
		"startswith(customer/name,'東京') and year(orderDate) eq 2026": func(o shopOrder) bool { return o.CustomerID == "C6" },
	} {
		t.Run(filter, func(t *testing.T) {
			expectOrders(t, rowsOf(c.In(t).Pages(prefix+"Orders_list", mcptest.With(`{"top":500}`, "filter", filter))), s.where(keep))
		})
	}
}

// Rows that tie in the order must not be lost or repeated between pages.
func (s *shop) testOrder(t *testing.T, c *harness.Client, prefix string) {
	want := slices.Clone(s.Orders)
	slices.SortStableFunc(want, func(a, b shopOrder) int { return strings.Compare(b.Status, a.Status) })
	expectOrders(t, rowsOf(c.Pages(prefix+"Orders_list", `{"orderby":"status desc","top":70,"skip":5}`)), want[5:])

	total := c.OK(prefix+"Orders_list", `{"filter":"status eq 'open'","count":true,"top":1}`).Get("pagination.total")
	if total.Raw != "500" {
		t.Errorf("total = %s, want 500", total.Raw)
	}
}

func (s *shop) testNavigation(t *testing.T, c *harness.Client, prefix string) {
	customer := s.Customers[0]
	key := mcptest.With(`{}`, "key.ID", customer.ID)
	if name := c.OK(prefix+"Customers_get", key).Get("data.name").Str; name != customer.Name {
		t.Errorf("name = %q, want %q", name, customer.Name)
	}
	rows := rowsOf(c.Pages(prefix+"Customers_orders_list", mcptest.With(key, "filter", "status eq 'open'")))
	expectOrders(t, rows, s.where(func(o shopOrder) bool { return o.CustomerID == customer.ID && o.Status == "open" }))
	s.expectExpansions(t, c.OK(prefix+"Orders_get", `{"key":{"ID":17},"expand":["items","customer"]}`).Get("data"), s.Orders[16])

	item := c.OK(prefix+"OrderItems_get", `{"key":{"order_ID":17,"position":10},"expand":["order/customer"]}`)
	if id := item.Get("data.order.customer.ID").Str; id != s.Orders[16].CustomerID {
		t.Errorf("the item leads to customer %q, want %q", id, s.Orders[16].CustomerID)
	}
}

func (s *shop) testFunctions(t *testing.T, c *harness.Client, prefix string) {
	large := rowsOf(c.Pages(prefix+"largeOrders", `{"parameters":{"above":8000.5,"since":"2026-03-01"}}`))
	expectOrders(t, large, s.where(func(o shopOrder) bool { return o.Net.Cmp(decimal.New(80005, -1)) > 0 && o.OrderDate >= "2026-03-01" }))

	expectCount := func(tool, args string, want int) {
		t.Helper()
		if got := c.OK(prefix+tool, args).Get("data"); got.Raw != fmt.Sprint(want) {
			t.Errorf("%s %s = %s, want %d", tool, args, got.Raw, want)
		}
	}
	for _, customer := range s.Customers {
		expectCount("countOrders", mcptest.With(`{}`, "parameters.customerName", customer.Name), len(s.where(func(o shopOrder) bool { return o.CustomerID == customer.ID })))
	}
	// V2 has no bound functions, so the key is one more parameter there.
	open := len(s.where(func(o shopOrder) bool { return o.CustomerID == "C2" && o.Status == "open" }))
	if prefix == "v2_" {
		expectCount("Customers_ordersInStatus", `{"parameters":{"ID":"C2","status":"open"}}`, open)
	} else {
		expectCount("Customers_ordersInStatus", `{"key":{"ID":"C2"},"parameters":{"status":"open"}}`, open)
		expectCount("Orders_itemCount", `{"key":{"ID":17}}`, len(s.Orders[16].Items))
	}
}

// The currency is not asked for: the gateway must add it to the groups itself.
func (s *shop) testAggregates(t *testing.T, c *harness.Client, prefix string) {
	amounts := map[string][]decimal.Decimal{}
	for _, o := range s.where(func(o shopOrder) bool { return !o.Urgent }) {
		amounts[o.Status+" "+o.Currency] = append(amounts[o.Status+" "+o.Currency], o.Net)
	}
	rows := rowsOf(c.Pages(prefix+"Orders_aggregate", `{"filter":"urgent eq false","group_by":["status"],"measures":["count","sum(net)","min(net)","max(net)","avg(net)"]}`))
	if len(rows) != len(amounts) {
		t.Fatalf("%d groups, want %d: %v", len(rows), len(amounts), rows)
	}
	for _, row := range rows {
		got := row.Map()
		nets := amounts[got["status"].Str+" "+got["currency"].Str]
		if nets == nil {
			t.Fatalf("unexpected group %s", row.Raw)
		}
		for measure, want := range map[string]decimal.Decimal{
			"count": decimal.NewFromInt(int64(len(nets))), "sum(net)": decimal.Sum(nets[0], nets[1:]...),
			"min(net)": decimal.Min(nets[0], nets...), "max(net)": decimal.Max(nets[0], nets...), "avg(net)": decimal.Avg(nets[0], nets[1:]...),
		} {
			value, err := decimal.NewFromString(strings.Trim(got[measure].Raw, `"`))
			if measure == "avg(net)" { // has no exact decimal form
				value, want = value.Round(4), want.Round(4)
			}
			if err != nil || !value.Equal(want) {
				t.Errorf("%s should be %s in %s", measure, want, row.Raw)
			}
		}
	}
}

func (s *shop) where(keep func(shopOrder) bool) []shopOrder {
	return slices.DeleteFunc(slices.Clone(s.Orders), func(o shopOrder) bool { return !keep(o) })
}

// expectOrders checks that rows are exactly want, in order and field by field.
func expectOrders(t *testing.T, rows []gjson.Result, want []shopOrder) {
	t.Helper()
	if len(rows) != len(want) || len(want) == 0 {
		t.Fatalf("%d rows, want %d and at least one", len(rows), len(want))
	}
	for i, row := range rows {
		got := decodeRow[shopOrder](t, row)
		got.Items = want[i].Items
		if diff := gocmp.Diff(want[i], got); diff != "" {
			t.Fatalf("row %d (-want +got):\n%s", i, diff)
		}
	}
}

func (s *shop) expectExpansions(t *testing.T, row gjson.Result, want shopOrder) {
	t.Helper()
	customer := s.Customers[slices.IndexFunc(s.Customers, func(c shopCustomer) bool { return c.ID == want.CustomerID })]
	diff := gocmp.Diff(want.Items, decodeRow[[]shopItem](t, row.Get("items"))) + gocmp.Diff(customer, decodeRow[shopCustomer](t, row.Get("customer")))
	if diff != "" {
		t.Fatalf("order %d (-want +got):\n%s", want.ID, diff)
	}
}

func decodeRow[T any](t *testing.T, row gjson.Result) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(row.Raw), &value); err != nil {
		t.Fatalf("%v in %s", err, row.Raw)
	}
	return value
}

func rowsOf(pages []gjson.Result) (rows []gjson.Result) {
	for _, page := range pages {
		rows = append(rows, page.Array()...)
	}
	return rows
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
