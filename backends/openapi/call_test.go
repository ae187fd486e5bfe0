package openapi

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
)

const (
	shop      = "spec testdata/shop.yaml\n"
	shopReads = shop + "operations *\n"
	shopAll   = shopReads + "write *\nconfirm off\n"
)

func TestRequestsOnTheWire(t *testing.T) {
	f := setup{config: shopAll}.start(t)
	for _, tc := range [][3]string{
		{"listOrders", `{"filter":"a eq 'b c+d'","limit":"5"}`, "GET /orders?$filter=a%20eq%20%27b%20c%2Bd%27&limit=5"},
		{"listOrders", `{"query_fields":["a","b"],"extra":{"x":4500000123}}`, "GET /orders?fields=a,b&x=4500000123"},
		{"getOrder", `{"id":"/A/1?x#y"}`, "GET /orders/%2FA%2F1%3Fx%23y"},
		{"getOrder", `{"id":9007199254740993}`, "GET /orders/9007199254740993"},
		{"updateOrder", `{"id":"1","body":{"id":9007199254740993,"price":1.10}}`, `PATCH /orders/1 {"id":9007199254740993,"price":1.10}`},
		{"createOrders", `{"body":[{"parts":[{"parts":[{"status":"open"}]}]}]}`, `POST /orders [{"parts":[{"parts":[{"status":"open"}]}]}]`},
		{"delete_orders_by_id", `{"id":"1"}`, "DELETE /orders/1"},
	} {
		f.OK(tc[0], tc[1])
		f.Expect(t, tc[2])
	}
	f.OK("listOrders", `{"X-Trace":"t 1"}`)
	equal(t, f.Expect(t, "GET /orders").Header.Get("X-Trace"), "t 1")
}

func TestRefusedBeforeAnyRequest(t *testing.T) {
	f := setup{config: shopAll + "query tenant acme"}.start(t)
	for _, tc := range [][3]string{
		{"listOrders", `{"filtr":"x"}`, "filter"},
		{"listOrders", `{"tenant":"other"}`, "unknown"},
		{"listOrders", `{"extra":{"Tenant":"other"}}`, "another parameter"},
		{"listOrders", `{"Authorization":"x"}`, "unknown"},
		{"listOrders", `{"X-Shop-Key":"x"}`, "unknown"},
		{"listOrders", `{"offset":5}`, "unknown"},
		{"listOrders", `{"X-Trace":"a\r\nb: c"}`, "line breaks"},
		{"getOrder", `{"id":".."}`, "path"},
		{"getOrder", `{"id":"Export"}`, "another operation"},
		{"updateOrder", `{"id":"1","body":{"supplier":{"iban":"12"}}}`, "body.supplier.iban"},
		{"updateOrder", `{"id":"1","body":{"parts":[{"parts":[{"colour":1}]}]}}`, `no field "colour"`},
	} {
		f.Fail(tc[0], tc[1], mcp.InvalidArguments, tc[2])
	}
	f.Expect(t)
}

func TestPinnedValues(t *testing.T) {
	f := setup{config: shopAll + "query Tenant {claim.org}\nbody /changedBy {claim.name}\nbody /id 7"}.start(t)
	ann := f.As(mcptest.User("ann", map[string]any{"org": "a&b=c", "name": `Ann "A"`}))

	ann.OK("listOrders", `{}`)
	equal(t, f.Take()[0].URL.Query().Get("tenant"), "a&b=c")
	ann.OK("createOrders", `{"body":[{},{"price":1}]}`)
	equal(t, f.Take()[0].Content, `[{"changedBy":"Ann \"A\"","id":7},{"price":1,"changedBy":"Ann \"A\"","id":7}]`)

	equal(t, argumentNames(f.schema(t, "updateOrder").Get("properties.body")), `["status","price","supplier","parts"]`)
	ann.Fail("updateOrder", `{"id":"1","body":{"changedBy":"bob"}}`, mcp.InvalidArguments)
	f.As(mcptest.User("bob", map[string]any{"org": "x"})).Fail("updateOrder", `{"id":"1","body":{}}`, mcp.Forbidden)
	f.Expect(t)
}

func TestPinnedFieldOfAFreeFormBody(t *testing.T) {
	f := setup{
		spec:   `{openapi: 3.0.0, paths: {/a: {post: {operationId: act, requestBody: {content: {application/json: {schema: {type: object}}}}}}}}`,
		config: "write act\nconfirm off\nbody /by/user ann",
	}.start(t)
	f.Fail("act", `{"body":{"By":{"USER":"bob"}}}`, mcp.InvalidArguments, "Leave it out")
	f.OK("act", `{}`)
	f.OK("act", `{"body":{"by":{"role":1}}}`)
	f.Expect(t, `POST /a {"by":{"user":"ann"}}`, `POST /a {"by":{"role":1,"user":"ann"}}`)
}

func TestAnswers(t *testing.T) {
	for _, tc := range []struct {
		tool, contentType, body, want string
		code                          mcp.Code
	}{
		{"getOrder", "application/json", "\uFEFF{ \"id\": 9007199254740993, \"a\": null }", `{"id":9007199254740993,"a":null}`, ""},
		{"getOrder", "text/plain", `{"id":1}`, `{"id":1}`, ""},
		{"getOrder", "text/plain", `{ "id": 1, and more`, `"{ \"id\": 1, and more"`, ""},
		{"getOrder", "text/plain", ` 12 `, `" 12 "`, ""},
		{"getOrder", "application/json", "", "null", ""},
		{"getOrder", "application/json", `{"id":1`, "", mcp.BackendError},
		{"getOrder", "text/html", "<!DOCTYPE html><html>Log on</html>", "", mcp.BackendAuth},
		{"exportOrders", "text/csv", "[1, 2]", `"[1, 2]"`, ""},
		{"exportOrders", "application/pdf", "\xff\x00", `{"contentType":"application/pdf","encoding":"base64","size":2,"data":"/wA="}`, ""},
	} {
		f := setup{config: shopReads, serve: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", tc.contentType)
			testkit.Replyf(w, "%s", tc.body)
		}}.start(t)
		result := f.Call(tc.tool, map[string]string{"getOrder": `{"id":"1"}`}[tc.tool])
		equal(t, result.Get("data").Raw+result.Get("error.code").Str, tc.want+string(tc.code))
	}
}

// A view holds every page that it reads until it has answered.
func TestAnAnswerIsHeldOnce(t *testing.T) {
	body := []byte(`{"id":1}` + strings.Repeat(" ", 9<<20)) // too large for the pool
	for _, contentType := range []string{"application/json", "text/plain"} {
		f := setup{config: shopReads, serve: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			_, _ = w.Write(body) // the call would fail
		}}.start(t)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		equal(t, f.Call("getOrder", `{"id":"1"}`).Get("data").Raw, `{"id":1}`)
		runtime.ReadMemStats(&after)
		if taken := int(after.TotalAlloc - before.TotalAlloc); taken > len(body)*3/2 {
			t.Errorf("%s: %d bytes took %d", contentType, len(body), taken)
		}
	}
}

func TestBackendErrors(t *testing.T) {
	const secret = "s3cret-key"
	for status, codes := range map[int][2]mcp.Code{
		400: {mcp.BackendError, mcp.BackendError},
		403: {mcp.Forbidden, mcp.Forbidden},
		404: {mcp.NotFound, mcp.NotFound},
		412: {mcp.Conflict, mcp.Conflict},
		500: {mcp.BackendError, mcp.OutcomeUnknown},
	} {
		f := setup{config: shopAll + "header X-Shop-Key " + secret, serve: func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			testkit.Replyf(w, `{"message": "No, %s."}`, r.Header.Get("X-Shop-Key"))
		}}.start(t)
		failure := f.Fail("getOrder", `{"id":"1"}`, codes[0])
		equal(t, failure.Get("details.http_status").Raw, fmt.Sprint(status))
		if message := failure.Get("details.backend.message").Str; !strings.HasPrefix(message, "No, ") || strings.Contains(failure.Raw, secret) {
			t.Errorf("got %s", failure.Raw)
		}
		f.Take()
		f.Fail("delete_orders_by_id", `{"id":"1"}`, codes[1])
		f.Expect(t, "DELETE /orders/1")
	}
}

func TestAribaPurchaseOrdersOnTheWire(t *testing.T) {
	f := setup{
		config: "spec " + corpus.Path(t, "openapi/ariba-network-purchase-orders.yaml") + "\noperations *\nheader X-ARIBA-NETWORK-ID AN01",
		serve: func(w http.ResponseWriter, r *http.Request) {
			testkit.Replyf(w, `{"content":[{"documentNumber":"45%s"}],"lastPage":%t}`, r.FormValue("$skip"), r.FormValue("$skip") != "")
		},
	}.start(t)
	equal(t, argumentNames(f.schema(t, "getOrderHeaderListUsingGET")), `["filter","orderby","top","count","fields","cursor"]`)
	pages := f.Pages("getOrderHeaderListUsingGET", `{"filter":"buyerANID eq AN01","top":1}`)
	equal(t, fmt.Sprint(pages), `[{"content":[{"documentNumber":"45"}],"lastPage":false} {"content":[{"documentNumber":"451"}],"lastPage":true}]`)
	const first = "GET /orders?$filter=buyerANID%20eq%20AN01&$top=1"
	equal(t, f.Expect(t, first, first+"&$skip=1").Header.Get("X-ARIBA-NETWORK-ID"), "AN01")
}

// BenchmarkRead measures what this package does for a GET, apart from sending it.
func BenchmarkRead(b *testing.B) {
	const item = `{"id":4500000123,"status":"open","price":1200.50,"changedBy":"Jürgen Müller","supplier":{"name":"Nordwind Handels GmbH","iban":"DE02120300000000202051"}}`
	for _, items := range []int{27, 7000} {
		body := []byte(`{"items":[` + strings.Repeat(item+",", items-1) + item + `],"totalCount":9000}`)
		b.Run(fmt.Sprintf("%dKB", len(body)>>10), func(b *testing.B) {
			resp := &destination.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
			f := setup{config: shopReads}.start(b)
			s, err := f.backend.source.Load(b.Context())
			if err != nil {
				b.Fatal(err)
			}
			op := s.find("listOrders")
			call := &mcp.Call{Caller: &mcp.Caller{}, Args: `{"filter":"status eq 'open'","limit":27}`}
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				in, errInput := op.readInput(call)
				req, errBuild := op.build(&in, "")
				page, errPage := op.page(&in, "", req.Path, resp)
				if err := errors.Join(errInput, errBuild, errPage); err != nil || page.Next != "="+strconv.Itoa(items) {
					b.Fatal(page, err)
				}
			}
		})
	}
}
