//go:build interop

package interop

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// wholeShop exposes every read of the shop in both versions, as v2_… and v4_….
func wholeShop(s *shop) string {
	const backend = "backend odata %[1]s {\nurl %[2]s\nprefix %[1]s_\nentity_sets *\nfunctions *\n}\n"
	return "auth none\ndiscovery off\n" + fmt.Sprintf(backend, "v2", s.V2) + fmt.Sprintf(backend, "v4", s.V4)
}

func TestDraftsSearchAndMediaFromCAP(t *testing.T) {
	s := startCAP(t)
	send := func(method, path, body string, headers ...string) string {
		t.Helper()
		status, answer := s.direct(t, method, path, body, headers...)
		if status >= http.StatusMultipleChoices {
			t.Fatalf("%s %s: %d %s", method, path, status, answer)
		}
		return "Quotes(ID=" + answer.Get("ID").Str
	}
	quote := func(title string) string { return send("POST", "Quotes", `{"title":"`+title+`","amount":10}`) }
	quote("new")
	send("POST", quote("active")+",IsActiveEntity=false)/ShopService.draftActivate", `{}`)
	edited := send("POST", quote("edited")+",IsActiveEntity=false)/ShopService.draftActivate", `{}`)
	send("POST", edited+",IsActiveEntity=true)/ShopService.draftEdit", `{}`)
	send("POST", "Documents", `{"ID":1}`)
	send("PUT", "Documents(1)/content", "Grüße\r\n", "Content-Type", "text/plain")

	g := harness.Start(t, harness.Config{MCP: wholeShop(s)})
	for _, prefix := range []string{"v2_", "v4_"} {
		t.Run(prefix, func(t *testing.T) {
			c := g.In(t)
			for _, args := range []string{`{}`, `{"top":1}`, `{"top":2,"filter":"amount gt 1","orderby":"title"}`} {
				var got []string
				for _, page := range c.Pages(prefix+"Quotes_list", args) {
					for _, row := range page.Array() {
						got = append(got, row.Get("title").Str+" "+row.Get("IsActiveEntity").Raw)
					}
				}
				if slices.Sort(got); !slices.Equal(got, []string{"active true", "edited false", "new false"}) {
					t.Errorf("%s listed %q", args, got)
				}
			}
			for _, c := range []struct{ got, want string }{
				{c.OK(prefix+"Quotes_aggregate", `{"measures":["sum(amount)","count"]}`).Get("data").Raw, `[{"sum(amount)":"20.00","count":2}]`},
				{c.OK(prefix+"Quotes_aggregate", `{}`).Get("data").Raw, `[{"count":2}]`},
				{c.OK(prefix+"Customers_list", `{"search":"100% cotton"}`).Get("data.#.ID").Raw, `["C4"]`},
				{c.OK(prefix+"Documents_download", `{"key":{"ID":1}}`).Get("data").Str, "Grüße\r\n"},
			} {
				if c.got != c.want {
					t.Errorf("got %q, want %q", c.got, c.want)
				}
			}
		})
	}
}

func TestHiddenFieldsAndRowFiltersOnCAP(t *testing.T) {
	s := startCAP(t)
	role := "role clerk {\n"
	for _, api := range []string{"v2", "v4"} {
		role += fmt.Sprintf("read %[1]s *\nhide %[1]s Customers iban\nrows %[1]s Orders \"currency eq 'USD' and urgent eq true\"\n", api)
	}
	g := harness.Start(t, harness.Config{MCP: wholeShop(s) + role + "}"})

	var own, ofCustomer []int64
	var total decimal.Decimal
	var foreign int
	for _, order := range s.Orders {
		if order.Currency != "USD" || !order.Urgent {
			foreign = order.ID
			continue
		}
		own, total = append(own, int64(order.ID)), total.Add(order.Net)
		if order.CustomerID == "C2" {
			ofCustomer = append(ofCustomer, int64(order.ID))
		}
	}
	expect := func(c *harness.Client, tool, args, path string, want any) {
		t.Helper()
		answer := c.OK(tool, args)
		if got := strings.Trim(answer.Get(path).String(), "[]"); got != strings.ReplaceAll(strings.Trim(fmt.Sprint(want), "[]"), " ", ",") || strings.Contains(answer.Raw, "SECRET") {
			t.Errorf("%s %s: want %v at %s in %.600s", tool, args, want, path, answer)
		}
	}
	c := g.Client
	for _, prefix := range []string{"v2_", "v4_"} {
		expect(c, prefix+"Orders_list", `{"top":500,"select":["ID"],"expand":["customer"]}`, "data.#.ID", own)
		expect(c, prefix+"Orders_list", `{"top":0,"count":true}`, "pagination.total", len(own))
		expect(c, prefix+"Orders_aggregate", `{"measures":["sum(net)"]}`, `data.0.sum\(net\)`, total.StringFixed(2))
		expect(c, prefix+"Orders_get", fmt.Sprintf(`{"key":{"ID":%d},"expand":["customer"]}`, own[0]), "data.ID", own[0])
		expect(c, prefix+"Customers_orders_list", `{"key":{"ID":"C2"},"top":100}`, "data.#.ID", ofCustomer)
		for _, tool := range []string{"Orders_get", "Orders_items_list"} {
			c.Fail(prefix+tool, fmt.Sprintf(`{"key":{"ID":%d}}`, foreign), mcp.NotFound)
		}
		c.Fail(prefix+"Orders_list", `{"filter":"startswith(customer/iban,'X')"}`, mcp.InvalidArguments)
	}
	expect(c, "v4_Customers_get", `{"key":{"ID":"C2"},"expand":["orders($orderby=ID)"]}`, "data.orders.#.ID", ofCustomer)
	c.Fail("v2_Customers_get", `{"key":{"ID":"C2"},"expand":["orders"]}`, mcp.Forbidden)
}

func TestCAPWorksOutTotals(t *testing.T) {
	s := startCAP(t)
	// The limit is above the number of groups and below that of rows, so only $apply can answer.
	g := harness.Start(t, harness.Config{MCP: "auth none\nbackend odata shop {\nurl " + s.V4 + "\nentity_sets Orders\naggregate_rows 600\n}"})
	want := map[string]decimal.Decimal{}
	for _, order := range s.Orders {
		if order.ID > 1 {
			want[order.OrderDate+order.Currency] = want[order.OrderDate+order.Currency].Add(order.Net)
		}
	}
	for _, page := range g.Pages("Orders_aggregate", `{"filter":"ID gt 1","group_by":["orderDate"],"measures":["sum(net)","avg(net)","max(placedAt)","count"]}`) {
		for _, row := range page.Array() {
			group := row.Get("orderDate").Str + row.Get("currency").Str
			if row.Map()["sum(net)"].Str != want[group].StringFixed(2) {
				t.Errorf("got %s, want the sum %s", row, want[group])
			}
			delete(want, group)
		}
	}
	if len(want) > 0 {
		t.Errorf("%d groups are missing", len(want))
	}
}
