package openapi

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
)

// listSpec has one operation, "list", with these query parameters.
func listSpec(parameters ...string) string {
	for i, p := range parameters {
		parameters[i] = "{in: query, name: " + p + "}"
	}
	return "{swagger: 2, paths: {/list: {get: {operationId: list, parameters: [" + strings.Join(parameters, ",") + "]}}}}"
}

const listed = 25

// tenFrom returns up to ten of the list's items, and the index after them.
func tenFrom(from int) (items string, next int, more bool) {
	var list []string
	for next = from; next < min(from+10, listed); next++ {
		list = append(list, fmt.Sprintf(`{"n":%d,"pad":"%s"}`, next, strings.Repeat("é", 100)))
	}
	return "[" + strings.Join(list, ",") + "]", next, next < listed
}

func wantAll(t *testing.T, pages []gjson.Result, path string, count int) {
	t.Helper()
	next := int64(0)
	for _, page := range pages {
		for _, n := range page.Get(path).Array() {
			if n.Int() != next {
				t.Fatalf("item %d came in place of %d", n.Int(), next)
			}
			next++
		}
	}
	if next != int64(count) {
		t.Fatalf("got %d items, want %d", next, count)
	}
}

func TestAnotherReplicaResumesAfterTheLastItem(t *testing.T) {
	items, _, _ := tenFrom(0)
	f := setup{spec: listSpec(), config: "operations list", options: mcp.Options{MaxResult: 2000},
		serve: func(w http.ResponseWriter, _ *http.Request) { testkit.Replyf(w, "%s", items) }}.start(t)
	first := f.OK("list", "{}")
	keptPages().Clear()
	items = `[{"n":-1},` + items[1:]
	rest := f.Pages("list", mcptest.With("{}", "cursor", first.Get("pagination.next_cursor").Str))
	wantAll(t, append([]gjson.Result{first.Get("data")}, rest...), "#.n", 10)
}

func TestSupplierDataEndsInItsNextOffset(t *testing.T) {
	f := setup{spec: listSpec("$skip"), config: "operations list", serve: func(w http.ResponseWriter, r *http.Request) {
		testkit.Replyf(w, "%s", map[string]string{"": `[{"n":0},{"n":1,"nextToken":500}]`, "500": `[{"n":2}]`}[r.FormValue("$skip")])
	}}.start(t)
	f.Pages("list", `{"fields":["n"]}`)
	f.Expect(t, "GET /list", "GET /list?$skip=500")
}

func TestAnEmptyPageWithALinkIsNotTheEnd(t *testing.T) {
	f := setup{spec: listSpec("$skip"), config: "operations list", serve: func(w http.ResponseWriter, r *http.Request) {
		testkit.Replyf(w, "%s", map[string]string{
			"": `{"value":[],"nextLink":"?at=a"}`, "a": `{"value":[{"n":0}],"nextLink":"?at=b"}`, "b": `{"value":[{"n":1}]}`,
		}[r.FormValue("at")])
	}}.start(t)
	wantAll(t, f.Pages("list", "{}"), "value.#.n", 2)
}

func TestAListThatCannotBeContinuedSaysSo(t *testing.T) {
	for answer, want := range map[string]string{
		`{"data":[1],"has_more":true,"after":"x"}`: incompleteWarning, `{"data":[1],"totalCount":2}`: incompleteWarning, `{"data":[1],"totalCount":1}`: "",
	} {
		f := setup{spec: listSpec(), config: "operations list", serve: testkit.Always(answer)}.start(t)
		equal(t, f.OK("list", "{}").Get("warnings.0").Str, want)
	}
}

func TestALinkToAnotherOperationIsNotFollowed(t *testing.T) {
	f := setup{spec: listSpec(), config: "operations list", serve: testkit.Always(`{"l":[1],"nextLink":"/admin?from=1"}`)}.start(t)
	f.Fail("list", "{}", mcp.BackendError, "leaves this operation")
}

func TestFields(t *testing.T) {
	f := setup{config: shopReads + "fields listOrders id supplier.name price", options: mcp.Options{MaxResult: 1500},
		serve: testkit.Always(`{"items":[{"id":1,"price":2,"supplier":{"name":"A","iban":"` + strings.Repeat("x", 2000) + `"}}]}`)}.start(t)
	equal(t, f.OK("listOrders", `{}`).Get("data").Raw, `{"items":[{"id":1,"price":2,"supplier":{"name":"A"}}]}`)
	result := f.OK("listOrders", `{"fields":["id","prize"]}`)
	equal(t, result.Get("data").Raw, `{"items":[{"id":1}]}`)
	equal(t, result.Get("warnings.0").Str, "No item here has the field prize. Valid: id, price, supplier.")
	f.Fail("getOrder", `{"id":"1"}`, mcp.TooLarge, "supplier", "`fields`")
}

func TestOnlyListsHavePagination(t *testing.T) {
	f := setup{config: shopReads, serve: func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/orders/1" {
			w.Header().Set("Link", `</orders/2>; rel="next"`)
		}
		testkit.Replyf(w, `{"id":1,"items":[],"parts":[{"id":2}]}`)
	}}.start(t)
	equal(t, f.OK("getOrder", `{"id":"1"}`).Get("pagination").Raw, "")
	equal(t, f.OK("listOrders", `{}`).Get("pagination").Raw, `{"has_more":false,"next_cursor":null}`)
}

func FuzzPlace(f *testing.F) {
	f.Add(place{at: "=10"}.encode())
	f.Add([]byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, '?'})
	f.Fuzz(func(t *testing.T, b []byte) {
		if p, ok := decodePlace(b); ok {
			if again, ok := decodePlace(p.encode()); !ok || again != p {
				t.Fatalf("%v became %v", p, again)
			}
		}
	})
}
