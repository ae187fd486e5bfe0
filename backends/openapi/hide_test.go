package openapi

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

func hiding(fields ...string) mcp.Options {
	all := []policy.Grant{{Backend: "api", Targets: "*"}}
	return mcp.Options{Roles: []policy.Role{{
		Name: "clerk", Read: all, Write: all, Hide: []policy.Hide{{Backend: "api", Targets: "*", Fields: fields}},
	}}}
}

func TestHiddenFields(t *testing.T) {
	const order = `{"id":1,"price":"MARK","supplier":{"name":"A","iban":"MARK"},"parts":[{"supplier":{"iban":"MARK"}}]}`
	const masked = `{"id":1,"supplier":{"name":"A"},"parts":[{"supplier":{}}]}`
	options := hiding("price", "supplier.iban")
	f := setup{config: shopReads + "write *\npreview updateOrder getOrder\ndescribe getOrder.price MARK", options: options,
		serve: func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/orders/export":
				w.Header().Set("Content-Type", "text/csv")
			case "/orders/bad":
				w.WriteHeader(http.StatusBadRequest)
			}
			testkit.Replyf(w, order)
		}}.start(t)

	equal(t, f.OK("getOrder", `{"id":"1"}`).Get("data").Raw, masked)
	equal(t, f.OK("getOrder", `{"id":"1","fields":["id","price"]}`).Get("data").Raw, `{"id":1}`)
	const update = `{"id":"1","body":{"status":"open"}}`
	details := f.Fail("updateOrder", update, mcp.ConfirmationRequired).Get("details")
	equal(t, details.Get("preview.current").Raw, masked)
	for range 2 { // the second is a replay
		equal(t, f.OK("updateOrder", mcptest.With(update, "confirmation", details.Get("confirmation").Str)).Get("data").Raw, masked)
	}
	f.Fail("exportOrders", `{}`, mcp.Forbidden)
	equal(t, f.Fail("getOrder", `{"id":"bad"}`, mcp.BackendError).Get("details").Raw, `{"http_status":400}`)
	f.OK("listOrders", `{"filter":"status eq 'open'"}`)

	f.Take()
	for _, tc := range []struct {
		tool, args string
		code       mcp.Code
	}{
		{"listOrders", `{"maxPrice":5}`, mcp.InvalidArguments},
		{"listOrders", `{"q":"DE02"}`, mcp.InvalidArguments},
		{"listOrders", `{"filter":"PRICE gt 5"}`, mcp.Forbidden},
		{"listOrders", `{"filter":"startswith(supplier/iBan,'DE')"}`, mcp.Forbidden},
		{"listOrders", `{"filter":"%70rice gt 5"}`, mcp.Forbidden},
		{"listOrders", `{"filter":"` + strings.Repeat("id,", maxExpression) + `"}`, mcp.Forbidden},
		{"listOrders", `{"extra":{"price":5}}`, mcp.Forbidden},
		{"updateOrder", `{"id":"1","body":{"price":5}}`, mcp.InvalidArguments},
		{"updateOrder", `{"id":"1","body":{"parts":[{"parts":[{"supplier":{"iban":"DE"}}]}]}}`, mcp.Forbidden},
		{"createOrders", `{"body":[{"parts":[{"parts":[{"supplier":{"iban":"DE"}}]}]}]}`, mcp.InvalidArguments},
		{"replaceOrder", `{"id":"1","body":{}}`, mcp.Forbidden},
	} {
		f.Fail(tc.tool, tc.args, tc.code)
	}
	f.Expect(t)

	var targets []policy.Target
	for _, target := range f.api(t).Targets {
		targets = append(targets, policy.Target{Name: target.Name, CanHide: target.CanHide})
	}
	rights, err := policy.Compile(&options.Roles[0], "api", targets)
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range f.api(t).Targets {
		shown := strings.ToLower(marshal(t, target.Operations[0].Describe(rights)))
		if strings.Contains(shown, "price") || strings.Contains(shown, "iban") || strings.Contains(shown, "mark") {
			t.Errorf("%s shows %s", target.Name, shown)
		}
	}
}

func TestHiddenFieldsCannotBeNamedInValues(t *testing.T) {
	const api = `openapi: 3.0.3
info: {title: Shop, version: "1"}
components:
  schemas:
    Order: {type: object, properties: {note: {type: string}, tags: {type: array, items: {type: string}}, price: {type: number},
      banks: {type: array, items: {type: object, properties: {iban: {type: string}}}},
      supplier: {type: object, nullable: true, properties: {name: {type: string}, iban: {type: string}}}}}
paths:
  /order:
    get:
      operationId: get
      parameters: [{name: field, in: query, schema: {type: string}}]
      responses: {"200": {description: It., content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}}
    patch:
      operationId: patch
      requestBody: {content: {application/json-patch+json: {schema: {type: array, items: {type: object}}}}}
      responses: {"204": {description: Done.}}
  /order/{property}:
    get:
      operationId: getOne
      parameters: [{name: property, in: path, required: true, schema: {type: string}}]
      responses: {"200": {description: Its value.}}
  /merged:
    patch:
      operationId: merge
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
      responses: {"204": {description: Done.}}
`
	file := filepath.Join(t.TempDir(), "api.yaml")
	if err := os.WriteFile(file, []byte(api), 0o600); err != nil {
		t.Fatal(err)
	}
	f := setup{config: "spec " + file + "\noperations *\nwrite *\nconfirm off", options: hiding("price", "iban"), serve: testkit.Always(`{}`)}.start(t)
	for _, c := range []struct {
		tool, args string
		allowed    bool
	}{
		{"get", `{"field":"price"}`, false},
		{"get", `{"field":"note"}`, true},
		{"getOne", `{"property":"price"}`, false},
		{"getOne", `{"property":"note"}`, true},
		{"patch", `{"body":[{"op":"replace","path":"/price","value":1}]}`, false},
		{"patch", `{"body":[{"op":"copy","from":"/supplier/iban","path":"/note"}]}`, false},
		{"patch", `{"body":[{"Op":"test","Path":"/banks/0/IBAN","value":"DE"}]}`, false},
		{"patch", `{"body":[{"op":"remove","path":"/banks/0"}]}`, false},
		{"patch", `{"body":[{"op":"replace","path":"","value":{}}]}`, false},
		{"patch", `{"body":[{"op":"replace","path":"/supplier/name","value":"price"}]}`, true},
		{"merge", `{"body":{"supplier":null}}`, false},
		{"merge", `{"body":{"banks":[]}}`, false},
		{"merge", `{"body":{"supplier":{"name":"A"},"tags":[]}}`, true},
	} {
		answer := f.Call(c.tool, c.args)
		if code := answer.Get("error.code").Str; c.allowed && code != "" || !c.allowed && code != string(mcp.Forbidden) {
			t.Errorf("%s %s gave %s", c.tool, c.args, answer)
		}
	}
}

func TestExpressionsAreMadeOfVisibleFields(t *testing.T) {
	g := newGuard([]string{"bank"}, fieldsAt("name", "size", "created_at", "address", "address.city", "bank", "bank.iban"), nil)
	for expression, want := range map[string]bool{
		"": true,
		"name eq 'O''Neil' and not (size gt -1.5M)":                                      true,
		"substringof('iban',tolower(name))":                                              true,
		"created_at ge 2026-01-31T10:00:00Z or created_at lt datetime'2026-01-31T10:00'": true,
		"size in (1,2) and name ne null":                                                 true,
		"name eq 123e4567-e89b-42d3-a456-426614174000":                                   true,
		`name=="a";size=gt=5`:                                                            true,
		"address/city desc,-name":                                                        true,
		"address($select=city)":                                                          true,
		"startswith(iban,'DE')":                                                          false,
		"accountNumber eq '1'":                                                           false,
		"name eq iban":                                                                   false,
		"size eq 0-iban":                                                                 false,
		"DE02":                                                                           false,
		"'DE02'":                                                                         false,
		`name:"a" "DE02"`:                                                                false,
		"contains(name,'a') and ('DE02')":                                                false,
		"3 desc":                                                                         false,
		"name eq @name":                                                                  false,
		"address($search='DE02')":                                                        false,
		"name eq 'a":                                                                     false,
	} {
		if got := g.reads(expression); got != want {
			t.Errorf("%s: got %t", expression, got)
		}
	}
}

func TestAHiddenNameIsMentionedByAnyRunOfWords(t *testing.T) {
	g := newGuard([]string{"item.unit_price", "unit.priceList", "iban", "unitpriceold"}, nil, nil)
	for text, want := range map[string]bool{
		"maxUnitPrice": true, "UNITPRICE": true, "unit unit-price desc": true, "unitPriceList": true, "x.IBAN": true,
		"": false, "unit": false, "price": false, "unitPrices": false, "unit of price": false, "taliban": false, "item": false,
	} {
		if got := g.mentions(text); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}

func FuzzGuard(f *testing.F) {
	f.Add("name eq 'a' and contains(name,'b')")
	f.Add(`{"name":["a",{"filter":"name eq 1"}]}`)
	g := newGuard([]string{"bank"}, fieldsAt("name", "bank", "bank.iban"), nil)
	f.Fuzz(func(t *testing.T, text string) {
		g.probes("filter", textValue(text), false)
		if !strings.ContainsAny(text, `'"`) && !g.probes("filter", textValue(text+" iban"), false) {
			t.Errorf("a field within a hidden one passed after %q", text)
		}
	})
}

func TestWhatCannotBeHidden(t *testing.T) {
	for field, want := range map[string]string{"ibna": "no such field", "id": "is a key", "parts[].price": "arrays take no part"} {
		_, err := setup{config: shop + "operations getOrder listOrders", options: hiding(field)}.try(t)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", field, err, want)
		}
	}
}

// locating makes exportOrders read, as a view would, the path in the caller's subject.
type locating struct{}

func (locating) Around(ctx context.Context, call *mcp.Call, next mcp.Next) (*mcp.Result, error) {
	if call.Tool != "exportOrders" {
		return next(ctx, call)
	}
	return call.Invoke(ctx, mcp.Request{API: "api", Path: call.Caller.Subject, Verbatim: true})
}

func TestViewsReadByPath(t *testing.T) {
	options := hiding("price")
	options.Hooks = []mcp.Hook{locating{}}
	f := setup{config: shopReads + "query tenant acme", options: options, serve: testkit.Always(`{"items":[{"id":1,"price":2}],"PageToken":"t"}`)}.start(t)
	read := func(path string) gjson.Result { return f.As(mcptest.User(path, nil)).Call("exportOrders", "{}") }

	equal(t, read("orders?limit=5&offset=10&fields=id,status&$filter=id%20eq%201").Get("data").Raw, `{"items":[{"id":1}],"PageToken":"t"}`)
	read("/orders/a%2Fb")
	f.Expect(t, "GET /orders?$filter=id%20eq%201&fields=id,status&limit=5&offset=10&tenant=acme", "GET /orders/a%2Fb?tenant=acme")
	for path, code := range map[string]mcp.Code{
		"orders?tenant=other": mcp.InvalidArguments, "orders?limit=51": mcp.InvalidArguments, "orders?maxPrice=1": mcp.InvalidArguments,
		"orders/%2e%2e": mcp.InvalidArguments, "orders/1/../../admin": mcp.NotFound,
	} {
		equal(t, read(path).Get("error.code").Str, string(code))
	}
	f.Expect(t)
}
