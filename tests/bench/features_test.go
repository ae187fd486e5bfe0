//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// A feature prepares the upstream for a job of n units.
type feature struct {
	name    string
	usual   int
	unit    string
	prepare func(b *testing.B, n int) job
}

func (r rig) features() []feature {
	reading := func(c read) func(*testing.B, int) job {
		return func(b *testing.B, n int) job {
			c.rows = n
			return r.reading(b, c)
		}
	}
	return []feature{
		{"V2", 25, "rows", reading(read{service: v2})},
		{"V4", 25, "rows", reading(read{service: v4})},
		{"Wide rows", 200, "fields", func(b *testing.B, n int) job { return r.reading(b, read{fields: n, rows: 25}) }},
		{"Three levels expanded", 5, "rows", reading(read{fields: 16, children: threeLevels, arguments: expandDeep})},
		{"Escapes and non-ASCII", 25, "rows", reading(read{v4: true, fields: 16, text: awkwardText})},
		{"`hide` and `rows`", 25, "rows", reading(read{service: v2, role: hideTwoLines + onlyOnePlant})},
		{"Callers, each with `rows` of their own", 1000, "callers", r.amongCallers},
		{"REST", 50, "items", r.readingREST},
		{"One entity", 16, "fields", r.getting},
		{"A function", 25, "rows", r.callingFunction},
		{"Ariba", 50, "items", r.readingAriba},
		{"`api_config`", 25, "rows", r.readingAPIConfig},
		{"A view", 25, "rows", r.viewing},
		{"A total", 100_000, "rows", r.totalling},
		{"Search", 1669, "sets", r.searching},
		{"An update", 16, "fields", r.updating},
		{"A create", 10, "items", r.creating},
		{"A create through a draft", 16, "fields", r.creatingDraft},
		{"A batch", 10, "creates", r.batching},
		{"A REST write", 100, "items", r.writingItems},
		{"An upload", 3, "MB", r.uploading},
		{"A REST form", 3, "MB", r.uploadingForm},
		{"A download in its result", 3, "MB", r.downloading},
		{"A download by its link", 3, "MB", r.downloadingByLink},
	}
}

// onSet returns a job for an operation of an entity set, whose answer has the marker.
func onSet(api, set, operation, args, lines string) job {
	return job{
		config: uncutWith("hybrid "+set, lines), tool: set + "_" + operation, args: args, want: marker, count: 1,
		route: fmt.Sprintf(`"api":%q,"entitySet":%q,"operation":%q`, api, set, operation),
	}
}

func (r rig) reading(b *testing.B, c read) job {
	const path = "/docs/Documents"
	answer, lines := c.answer("Documents", c.rows), r.backend("docs", "")
	r.serve("/docs/$metadata", c.metadata("Documents"))
	if r.serve(path, answer); c.delivery != nil {
		r.handle(path, c.delivery(b, answer))
	}
	if c.role != "" {
		lines += "role reader {\nread docs *\n" + c.role + "}"
	}
	j := onSet("docs", "Documents", "list", fmt.Sprintf(`{"top":%d%s}`, c.rows, c.arguments), lines)
	// The proxy's client asks for no compression, so the proxy unzips too.
	j.count, j.proxied = c.rows, r.proxy.get(path, marker, c.rows)
	return j
}

// amongCallers gives each caller a token of their own, with a claim that their
// row filter uses.
func (r rig) amongCallers(b *testing.B, n int) job {
	_, args, path := listOrders(25)
	j := onSet("sales", "Orders25", "list", args, r.backend("sales", "")+`role clerk {
		when roles Clerk
		read sales *
		rows sales Orders25 "SalesOrganization eq {claim.organizations}"
	}`)
	j.issuer, j.count, j.proxied = jwttest.New(b), 25, r.proxy.get(path, marker, 25)
	for i := range n {
		j.tokens = append(j.tokens, j.issuer.Token(jwttest.Claims{"sub": fmt.Sprint("user", i), "roles": []string{"Clerk"}, "organizations": []string{"1710", fmt.Sprint(i)}}))
	}
	// Under `rows` the gateway makes sure that the service heeds a filter.
	orders := salesOrders(25)
	b.Cleanup(func() { r.serve("/sales/Orders25", orders) })
	r.handle("/sales/Orders25", func(w http.ResponseWriter, r *http.Request) {
		answer := `{"d":{"results":[]}}`
		if strings.Contains(r.URL.RawQuery, "1710") {
			answer = orders
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
		_, _ = io.WriteString(w, answer)
	})
	return j
}

func (r rig) viewing(_ *testing.B, n int) job {
	config := uncut(r.backend("sales", "") + fmt.Sprintf(`view UI_Orders {
		description "Shows orders"
		template view.html
		data orders sales "Orders%[1]d?$filter=SalesOrganization eq '1710'&$top=%[1]d" {
			select SalesOrder CreationDate TotalNetAmount PurchaseOrderByCustomer
		}
	}`, n))
	config.Files = map[string]string{"view.html": `<script>const DATA = "__DATA__"</script>` + strings.Repeat("<p>A page of about 20 KB.</p>", 700)}
	_, _, path := listOrders(n)
	return job{config: config, tool: "UI_Orders", args: "{}", want: marker, count: n, proxied: r.proxy.get(path, marker, n)}
}

// totalling has the rows of a service without $apply added up by the gateway.
func (r rig) totalling(b *testing.B, n int) job {
	r.handle("/sales/Orders25", ledger(n))
	b.Cleanup(func() { r.serve("/sales/Orders25", salesOrders(25)) })
	j := onSet("sales", "Orders25", "aggregate", `{"group_by":["SoldToParty"],"measures":["sum(TotalNetAmount)","count"]}`,
		r.backend("sales", "aggregate_rows 1000000"))
	each := n / ledgerCustomers
	j.want, j.count = fmt.Sprintf(`"sum(TotalNetAmount)":"%d.00","count":%d}`, each*1225/100, each), ledgerCustomers
	j.proxied = &runner{server: r.proxy, want: `"SoldToParty"`, count: ledgerPage, exchange: func(_ int, answer *bytes.Buffer) (err error) {
		for skip := 0; skip < n && err == nil; skip += ledgerPage {
			err = send(newRequest(http.MethodGet, fmt.Sprintf("%s/sales/Orders25?$top=%d&$skip=%d", r.proxy.url, ledgerPage, skip), ""), answer)
		}
		return err
	}}
	return j
}

const ledgerPage, ledgerCustomers = 5000, 100

// ledger serves n orders of 12.25 each, by $top and $skip, without holding them.
func ledger(n int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		top, _ := strconv.Atoi(r.URL.Query().Get("$top"))
		skip, _ := strconv.Atoi(r.URL.Query().Get("$skip"))
		answer := fmt.Appendf(make([]byte, 0, 200*top), `{"d":{"__count":"%d","results":[`, n)
		for i := skip; i < min(skip+top, n); i++ {
			answer = strconv.AppendInt(append(answer, `{"__metadata":{"uri":"https://s4.example.com/sap/opu/odata/sap/SALES/Orders","type":"SALES.Order"},"SalesOrder":"`...), int64(i), 10)
			answer = strconv.AppendInt(append(answer, `","SoldToParty":"`...), int64(17100000+i%ledgerCustomers), 10)
			answer = append(answer, `","TotalNetAmount":"12.25"},`...)
		}
		_, _ = w.Write(append(bytes.TrimSuffix(answer, []byte(",")), "]}}"...))
	}
}

// searching is the worst case, in which each of the sets matches. It has no
// backend's part, so it stands beside a read of 25 rows.
func (r rig) searching(b *testing.B, n int) job {
	_, _, path := listOrders(25)
	return job{
		config: r.catalogOf(harness.WriteFile(b, b.TempDir(), "sets.xml", v2.metadata(numbered("Order", n)...))),
		tool:   "search_operations", args: `{"query":"order document reference"}`, want: `"matched":true`, count: 1,
		proxied: r.proxy.get(path, marker, 25),
	}
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}
