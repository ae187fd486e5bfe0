package mcp_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// only starts a gateway with one tool, Thing_get, and the smallest budget.
func only(t *testing.T, run reader) *mcptest.Gateway {
	return mcptest.New(t, mcp.Options{MaxResult: 1000, Backends: []mcp.Backend{backendOf("things", set("Thing", "", read("get", run)))}})
}

func TestTheEnvelope(t *testing.T) {
	result := mcptest.New(t, libraryOptions()).OK("Authors_list", `{}`)
	want := fmt.Sprintf(`{"data":{},"metadata":{"tool":"Authors_list","operation_id":"list","http_status":200,"correlation_id":%q},"warnings":[]}`,
		result.Get("metadata.correlation_id").Str)
	if result.Raw != want {
		t.Errorf("got  %s\nwant %s", result.Raw, want)
	}
}

func TestPagesFitTheBudgetAndLoseNoRow(t *testing.T) {
	opts := libraryOptions()
	opts.MaxResult = 1000
	g := mcptest.New(t, opts)
	seen := 0
	for args := `{}`; ; {
		page := g.OK("Books_list", args)
		if size := utf8.RuneCountInString(page.Raw); size > opts.MaxResult {
			t.Fatalf("a page has %d characters", size)
		}
		for _, id := range page.Get("data.#.ID").Array() {
			if int(id.Int()) != seen {
				t.Fatalf("row %d came in place of %d", id.Int(), seen)
			}
			seen++
		}
		if !page.Get("pagination.has_more").Bool() {
			wantRaw(t, page, "pagination", `{"has_more":false,"next_cursor":null,"total":500}`)
			break
		}
		args = mcptest.With(`{}`, "cursor", page.Get("pagination.next_cursor").Str)
	}
	if seen != bookCount {
		t.Errorf("got %d rows, want %d", seen, bookCount)
	}
}

func TestACursorContinuesOnlyItsOwnCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := libraryOptions()
		opts.MaxResult = 1000
		ann := mcptest.New(t, opts).As(mcptest.User("ann", nil))
		const args = `{"filter":"é","top":5}`
		cursor := ann.OK("Books_list", args).Get("pagination.next_cursor").Str
		with := func(args string) string { return mcptest.With(args, "cursor", cursor) }

		ann.OK("Books_list", with(`{"top":"5", "filter":"\u00e9"}`))
		mcptest.New(t, opts).As(mcptest.User("ann", nil)).OK("Books_list", with(args)) // another replica

		ann.Fail("Books_list", with(`{"filter":"e","top":5}`), mcp.InvalidArguments, "same arguments")
		ann.Fail("Books_list", with(`{}`), mcp.InvalidArguments, "same arguments")
		ann.Fail("Books_list", mcptest.With(args, "cursor", cursor[1:]), mcp.InvalidArguments)
		ann.Fail("Authors_list", with(`{}`), mcp.InvalidArguments)
		ann.As(mcptest.User("bob", nil)).Fail("Books_list", with(args), mcp.InvalidArguments)
		time.Sleep(25 * time.Hour)
		ann.Fail("Books_list", with(args), mcp.InvalidArguments, "expired")
	})
}

func TestACursorEndsWhenTheCallersRowsChange(t *testing.T) {
	opts := libraryOptions()
	opts.MaxResult, opts.Roles = 1000, []policy.Role{{
		Name: "branch", Read: []policy.Grant{{Backend: "library", Targets: "Books"}},
		Rows: []policy.Rows{{Backend: "library", Set: "Books", Filter: "Branch eq {claim.branch}"}},
	}}
	g := mcptest.New(t, opts)
	at := func(branch string) *mcptest.Gateway {
		return g.As(mcptest.User("ann", map[string]any{"branch": branch}))
	}
	next := mcptest.With(`{}`, "cursor", at("north").OK("Books_list", `{}`).Get("pagination.next_cursor").Str)
	at("north").OK("Books_list", next)
	at("south").Fail("Books_list", next, mcp.InvalidArguments)
}

func TestTextIsPagedByteForByte(t *testing.T) {
	text := "\uFEFF" + strings.Repeat("Zeile \"ü\" 日本\\\x01\r\n", 400)
	g := only(t, func(ctx context.Context, call *mcp.Call) (*mcp.Result, error) { return media(text)(ctx, call) })
	var got strings.Builder
	for _, page := range g.Pages("Thing_get", `{}`) {
		got.WriteString(page.Str)
	}
	if got.String() != text {
		t.Errorf("the pages give %d bytes, want the same %d", got.Len(), len(text))
	}

	next := mcptest.With(`{}`, "cursor", g.OK("Thing_get", `{}`).Get("pagination.next_cursor").Str)
	text = "shorter"
	g.Fail("Thing_get", next, mcp.Conflict, "changed")
}

func TestATextCursorDoesNotContinueSomethingElse(t *testing.T) {
	for name, other := range map[string]reader{"JSON": echo, "bytes": media("\xff")} {
		t.Run(name, func(t *testing.T) {
			now := media(strings.Repeat("a", 100_000))
			g := only(t, func(ctx context.Context, call *mcp.Call) (*mcp.Result, error) { return now(ctx, call) })
			next := mcptest.With(`{}`, "cursor", g.OK("Thing_get", `{}`).Get("pagination.next_cursor").Str)
			now = other
			g.Fail("Thing_get", next, mcp.Conflict, "changed")
		})
	}
}

func TestFewBytesComeInline(t *testing.T) {
	wantRaw(t, only(t, media("\xff\x00")).OK("Thing_get", `{}`), "data", `{"contentType":"application/x-test","encoding":"base64","size":2,"data":"/wA="}`)
}

func TestManyBytesComeAsALinkForThatCallerOnly(t *testing.T) {
	g, ann := mcptest.New(t, libraryOptions()), mcptest.User("ann", nil)
	link := rpc(t, g, ann, "tools/call", `{"name":"Books_scan"}`).Get("result.content.1")
	wantRaw(t, link, "type", `"resource_link"`)
	params := `{"uri":` + link.Get("uri").Raw + `}`
	wantRaw(t, rpc(t, g, ann, "resources/read", params), "result.contents.0.blob", `"`+base64.StdEncoding.EncodeToString([]byte(scan))+`"`)
	wantRaw(t, rpc(t, g, mcptest.User("bob", nil), "resources/read", params), "result", "")

	closed := libraryOptions()
	closed.Roles = []policy.Role{{Name: "all", Read: []policy.Grant{{Backend: "library", Targets: "Authors"}}}}
	wantRaw(t, rpc(t, mcptest.New(t, closed), ann, "resources/read", params), "result", "")
}

func TestNothingExceedsTheBudget(t *testing.T) {
	long := strings.Repeat("\x01x", 2000)
	for name, test := range map[string]struct {
		result *mcp.Result
		err    error
		code   mcp.Code
	}{
		"data":     {result: &mcp.Result{Data: []byte(`"` + strings.Repeat("x", 1000) + `"`)}, code: mcp.TooLarge},
		"warnings": {result: &mcp.Result{Warnings: slices.Repeat([]string{"short", long}, 50)}},
		"error":    {err: mcp.Errorf(mcp.BackendError, "%s", long).With("body", long), code: mcp.BackendError},
	} {
		got := only(t, func(context.Context, *mcp.Call) (*mcp.Result, error) { return test.result, test.err }).Call("Thing_get", `{}`)
		if utf8.RuneCountInString(got.Raw) > 1000 || got.Get("error.code").Str != string(test.code) {
			t.Errorf("%s: %s", name, got.Raw)
		}
	}
}

func TestAPanicEndsOnlyItsOwnCall(t *testing.T) {
	g := mcptest.New(t, libraryOptions())
	if failure := g.Fail("Books_panic", `{}`, mcp.BackendError); strings.Contains(failure.Raw, "secret detail") {
		t.Errorf("the caller was shown the panic: %s", failure.Raw)
	}
	if cause := fmt.Sprint(g.Audit.All()[0].ContextMap()["cause"]); !strings.Contains(cause, "secret detail") {
		t.Errorf("the log lacks the panic: %s", cause)
	}
	g.OK("Books_echo", `{}`)
}

func TestACallEndsAtItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		only(t, func(ctx context.Context, _ *mcp.Call) (*mcp.Result, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}).Fail("Thing_get", `{}`, mcp.BackendUnavailable, "out of time")
		if took := time.Since(start); took != mcp.DefaultCallTimeout {
			t.Errorf("it took %v", took)
		}
	})
}
