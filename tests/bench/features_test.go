//go:build bench

package bench

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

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
		{"Wide rows", 200, "fields", func(b *testing.B, n int) job { return r.reading(b, read{service: service{fields: n}, rows: 25}) }},
		{"Three levels expanded", 5, "rows", reading(read{service: service{fields: 16, children: threeLevels}, arguments: expandDeep})},
		{"Escapes and non-ASCII", 25, "rows", reading(read{service: service{v4: true, fields: 16, text: awkwardText}})},
		{"`hide` and `rows`", 25, "rows", reading(read{service: v2, role: hideTwoLines + onlyOnePlant})},
		{"REST", 50, "items", r.readingREST},
		{"A view", 25, "rows", r.viewing},
		{"A total", 100_000, "rows", r.totalling},
		{"Search", 1669, "sets", r.searching},
		{"An update", 16, "fields", r.updating},
		{"A create", 10, "items", r.creating},
		{"An upload", 3, "MB", r.uploading},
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

func (r rig) readingREST(b *testing.B, n int) job {
	r.serve("/catalog/items", catalogItems(n))
	spec := harness.WriteFile(b, b.TempDir(), "spec.json", catalogSpec("items"))
	return job{
		config: uncutWith("hybrid items", fmt.Sprintf("backend openapi catalog {\nurl %s/catalog\nspec %s\noperations *\n}", r.URL, spec)),
		tool:   "items", args: `{"query":"laptop"}`, route: `"api":"catalog","operation":"items"`,
		want: marker, count: n, proxied: r.proxy.get("/catalog/items?query=laptop", marker, n),
	}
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

// written returns the members that give a value to the first n fields of a document.
func written(n int) string {
	values := map[string]string{"String": `"Plant 1710"`, "Decimal": "12.25", "DateTime": `"2026-01-31"`, "Boolean": "true", "DateTimeOffset": `"2026-01-31T09:30:00Z"`, "Int32": "7"}
	return rows(n, func(field int, _ *rand.Rand) string {
		return fmt.Sprintf("%q:%s", fieldName(field), values[v2.kind(field)])
	})
}

func (r rig) updating(_ *testing.B, n int) job {
	body := "{" + written(n) + "}"
	return r.writing(service{fields: n}, "update", `{"key":{"ID":"1"},"body":`+body+`}`, http.MethodPatch, "('1')", body)
}

func (r rig) creating(_ *testing.B, n int) job {
	body := `{` + written(4) + `,"to_Child":[` + rows(n, func(int, *rand.Rand) string { return "{" + written(4) + "}" }) + `]}`
	return r.writing(service{fields: 16, children: []int{n}}, "create", `{"body":`+body+`}`, http.MethodPost, "", body)
}

func (r rig) uploading(_ *testing.B, megabytes int) job {
	content := randomBytes(megabytes * 1e6)
	args := `{"key":{"ID":"1"},"content_type":"application/pdf","base64":"` + base64.StdEncoding.EncodeToString(content) + `"}`
	return r.writing(v2, "upload", args, http.MethodPut, "('1')/$value", string(content))
}

// writing returns a job for a write that a plain client would make with this method, path and body.
func (r rig) writing(s service, operation, args, method, path, body string) job {
	r.acceptWrites(s, len(body))
	j := onSet("docs", "Documents", operation, args, r.backend("docs", "write Documents create update"))
	j.confirmed, j.proxied = true, &runner{server: r.proxy, want: marker, count: 1, request: func(int) *http.Request {
		return newRequest(method, r.proxy.url+"/docs/Documents"+path, body, "Content-Type", "application/json")
	}}
	return j
}

// acceptWrites serves a V2 service of media documents. It answers a request for
// one with that document, provided that a write has at least so many bytes.
func (r rig) acceptWrites(s service, least int) {
	r.serve("/docs/$metadata", strings.Replace(s.metadata("Documents"), `<EntityType `,
		`<EntityType xmlns:m="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata" m:HasStream="true" `, 1))
	document := `{"d":` + s.document("Documents", 1, marker, s.children, rand.New(rand.NewPCG(1, 1))) + `}`
	for _, path := range []string{"", "/", "/Documents", "/Documents('1')", "/Documents('1')/$value"} {
		r.handle("/docs"+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Csrf-Token", "token")
			if n, _ := io.Copy(io.Discard, r.Body); r.Method != http.MethodGet && r.Method != http.MethodHead && n < int64(least) {
				http.Error(w, "the body is too short", http.StatusBadRequest)
				return
			}
			_, _ = io.WriteString(w, document)
		})
	}
}

func randomBytes(n int) []byte {
	content := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // it cannot fail
	return content
}
