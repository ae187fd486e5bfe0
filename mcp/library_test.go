package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

type reader = func(context.Context, *mcp.Call) (*mcp.Result, error)

func prop(name string, schema mcp.Schema) mcp.Property {
	return mcp.Property{Name: name, Schema: &schema}
}

func read(name string, run reader, properties ...mcp.Property) *mcp.Operation {
	return &mcp.Operation{Name: name, Read: run, Paged: true, Describe: takes(properties...)}
}

// set returns an entity set with operations, each named after it.
func set(name, label string, operations ...*mcp.Operation) *mcp.Target {
	target := &mcp.Target{
		Name: name, Label: label, EntitySet: true, Operations: operations,
		CanHide:     func(field string) (bool, error) { return field == "Price", nil },
		CanRestrict: func(string) error { return nil },
		Keywords:    func(yield func(field, text string) bool) { _ = yield("Price", "retail tariff") },
	}
	for _, op := range operations {
		op.Target, op.Tool = target, strings.Join(strings.Fields(name+" "+op.Navigation+" "+op.Name), "_")
	}
	return target
}

func backendOf(api string, targets ...*mcp.Target) mcp.Backend {
	return mcptest.Backend(&mcp.Offer{APIs: []*mcp.API{{Name: api, Targets: targets}}})
}

func echo(_ context.Context, call *mcp.Call) (*mcp.Result, error) {
	return &mcp.Result{Data: []byte(call.Args), Status: http.StatusOK}, nil
}

const bookCount = 500

// listBooks pages as a backend should: whole rows, within the room.
func listBooks(_ context.Context, call *mcp.Call) (*mcp.Result, error) {
	next, _ := strconv.Atoi(string(call.Position))
	page := &mcp.Page{Total: bookCount, Counted: true}
	var rows []string
	for size := 1; next < bookCount; next++ {
		row := fmt.Sprintf(`{"ID":%d,"Title":"Müller \"%d\" <&>"}`, next, next)
		if size += len(row) + 1; size > call.Room(nil, nil) {
			page.Next = []byte(strconv.Itoa(next))
			break
		}
		rows = append(rows, row)
	}
	return &mcp.Result{Data: []byte("[" + strings.Join(rows, ",") + "]"), Page: page}, nil
}

func media(content string) reader {
	return func(context.Context, *mcp.Call) (*mcp.Result, error) {
		return &mcp.Result{Media: &mcp.Media{ContentType: "application/x-test", Bytes: []byte(content)}}, nil
	}
}

var scan = strings.Repeat("\xff\x00scan", 10_000)

// library is a backend with one operation for each thing that a call can do.
func library() mcp.Backend {
	scoped := read("audit", echo)
	scoped.Scopes = []string{"audit"}
	authors := read("list", echo)
	authors.Navigation, authors.Permits = "Authors", func(r *policy.Rights) bool { return r.Allows("Authors", policy.Read) }
	create := &mcp.Operation{
		Name: "create", Access: policy.Create, Describe: takes(prop("body", mcp.Schema{Type: mcp.Object})),
		Write: func(context.Context, *mcp.Call) (mcp.Change, error) {
			return steps(func(context.Context) (*mcp.Result, error) { return &mcp.Result{Data: []byte(`"created"`)}, nil }), nil
		},
	}
	return backendOf("library",
		set("Books", "Books on the shelves",
			read("list", listBooks, prop("filter", mcp.Schema{Type: mcp.String}), prop("top", mcp.Schema{Type: mcp.Integer})),
			read("echo", echo,
				prop("text", mcp.Schema{Type: mcp.String, MaxLength: 10}),
				prop("format", mcp.Schema{Type: mcp.String, Enum: []string{"rows", "table"}}),
				prop("top", mcp.Schema{Type: mcp.Integer, Minimum: "1", Maximum: "5000", Default: json.RawMessage("25")}),
				prop("id", mcp.Schema{Type: mcp.Integer, Maximum: "9007199254740992"}),
				prop("price", mcp.Schema{Type: mcp.Number, Minimum: "0.1"}),
				prop("count", mcp.Schema{Type: mcp.Boolean}),
				prop("select", mcp.Schema{Type: mcp.Array, Items: &mcp.Schema{Type: mcp.String}}),
				prop("key", mcp.Schema{Type: mcp.Object, Properties: []mcp.Property{{Name: "ID", Required: true, Schema: &mcp.Schema{Type: mcp.String}}}}),
				prop("body", mcp.Schema{Type: mcp.Object})),
			read("panic", func(context.Context, *mcp.Call) (*mcp.Result, error) { panic("secret detail") }),
			read("slow", func(_ context.Context, call *mcp.Call) (*mcp.Result, error) {
				call.Progress(1, 2, "half way")
				return &mcp.Result{Warnings: []string{"it was \"slow\""}}, nil
			}),
			read("scan", media(scan)), scoped, authors, create),
		set("Authors", "People who write", read("list", echo)),
	)
}

func libraryOptions() mcp.Options { return mcp.Options{Backends: []mcp.Backend{library()}} }

// stepUp is a Challenger for a provider that can grant any scope.
func stepUp(header http.Header, _ *mcp.Caller, challenge *mcp.Challenge) int {
	header.Set("WWW-Authenticate", "Bearer scope="+strings.Join(challenge.Scopes, " "))
	return http.StatusForbidden
}

func newPost(body io.Reader, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/mcp", body)
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	given := http.Header{}
	for i := 0; i < len(headers); i += 2 {
		given.Add(headers[i], headers[i+1])
	}
	maps.Copy(r.Header, given)
	return r
}

func post(g *mcptest.Gateway, caller *mcp.Caller, body string, headers ...string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	mcp.NewHTTPServer(g.Engine, stepUp).Serve(w, newPost(strings.NewReader(body), headers...), caller)
	return w
}

// rpc returns the whole JSON-RPC response to a method.
func rpc(t *testing.T, g *mcptest.Gateway, caller *mcp.Caller, method, params string) gjson.Result {
	t.Helper()
	w := post(g, caller, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params))
	if !gjson.Valid(w.Body.String()) {
		t.Fatalf("%s: HTTP %d: %s", method, w.Code, w.Body)
	}
	return gjson.Parse(w.Body.String())
}

func wantRaw(t *testing.T, got gjson.Result, path, want string) {
	t.Helper()
	if raw := got.Get(path).Raw; raw != want {
		t.Errorf("%s = %.500s, want %.500s", path, raw, want)
	}
}
