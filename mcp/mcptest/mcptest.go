// Package mcptest runs backends and hooks in a real engine, for their tests.
package mcptest

import (
	"cmp"
	"context"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

// A Gateway is an engine and the caller that uses it.
type Gateway struct {
	*mcp.Engine
	// Audit holds the audit lines.
	Audit  *observer.ObservedLogs
	t      testing.TB
	caller *mcp.Caller
}

// New starts an engine whose caller has no token. It fills in a store, a
// sealer and the audit logger where opts has none.
func New(t testing.TB, opts mcp.Options) *Gateway {
	t.Helper()
	g, err := Try(t, opts)
	if err != nil {
		t.Fatalf("starting the engine: %v", err)
	}
	return g
}

// Try is New for a start that may fail.
func Try(t testing.TB, opts mcp.Options) (*Gateway, error) {
	core, lines := observer.New(zap.InfoLevel)
	opts.Audit, opts.Sealer = cmp.Or(opts.Audit, zap.New(core)), cmp.Or(opts.Sealer, Sealer())
	if opts.Store == nil {
		opts.Store = store.NewMemory()
	}
	engine, err := mcp.New(opts)
	if err != nil {
		return nil, err
	}
	t.Cleanup(engine.Close)
	return &Gateway{Engine: engine, Audit: lines, t: t, caller: &mcp.Caller{}}, nil
}

// Sealer returns a sealer with a fixed key.
func Sealer() *seal.Sealer {
	sealer, err := seal.New([]byte(strings.Repeat("test", seal.MinSecret)))
	if err != nil {
		panic(err)
	}
	return sealer
}

// User returns a caller with a token that has these claims.
func User(subject string, claims map[string]any) *mcp.Caller {
	return &mcp.Caller{Auth: "test", Issuer: "https://issuer.test", Subject: subject, Claims: claims}
}

// As returns the same gateway for another caller.
func (g *Gateway) As(caller *mcp.Caller) *Gateway {
	other := *g
	other.caller = caller
	return &other
}

// In returns the same gateway for a subtest.
func (g *Gateway) In(t testing.TB) *Gateway {
	other := *g
	other.t = t
	return &other
}

// Call returns a tool's structured result, whether it is an envelope or an error.
func (g *Gateway) Call(tool, args string) gjson.Result {
	g.t.Helper()
	result, _, err := g.Engine.Call(g.t.Context(), g.caller, tool, mcp.Args(args))
	if err != nil {
		g.t.Fatal(err)
	}
	if !gjson.ValidBytes(result) {
		g.t.Fatalf("%s %s: the result is not JSON: %s", tool, args, result)
	}
	return gjson.ParseBytes(result)
}

// OK returns the envelope of a call that must succeed.
func (g *Gateway) OK(tool, args string) gjson.Result {
	g.t.Helper()
	result := g.Call(tool, args)
	if result.Get("error.correlation_id").Exists() {
		g.t.Fatalf("%s %s failed: %s", tool, args, result.Raw)
	}
	return result
}

// Fail returns the error of a call that must fail with code, and with a message
// that contains each of words.
func (g *Gateway) Fail(tool, args string, code mcp.Code, words ...string) gjson.Result {
	g.t.Helper()
	result := g.Call(tool, args)
	if got := result.Get("error.code").Str; got != string(code) {
		g.t.Fatalf("%s %s: got %s, want the error %s", tool, args, result.Raw, code)
	}
	for _, word := range words {
		if message := result.Get("error.message").Str; !strings.Contains(message, word) {
			g.t.Errorf("%s %s: the message %q lacks %q", tool, args, message, word)
		}
	}
	return result.Get("error")
}

// Pages follows a call's cursors to the end and returns the data of each page.
func (g *Gateway) Pages(tool, args string) (pages []gjson.Result) {
	g.t.Helper()
	for next := args; ; {
		result := g.OK(tool, next)
		pages = append(pages, result.Get("data"))
		if !result.Get("pagination.has_more").Bool() {
			return pages
		}
		next = With(args, "cursor", result.Get("pagination.next_cursor").Str)
	}
}

// With returns args with a string set at a path such as "arguments.cursor".
func With(args, path, value string) string {
	out, err := sjson.Set(args, path, value)
	if err != nil {
		panic(err)
	}
	return out
}

// Backend returns a backend that always makes the same offer.
func Backend(offer *mcp.Offer) mcp.Backend { return fixed{offer} }

type fixed struct{ offer *mcp.Offer }

func (f fixed) Load(context.Context) (*mcp.Offer, error) { return f.offer, nil }

func (f fixed) APINames() (names []string) {
	for _, api := range f.offer.APIs {
		names = append(names, api.Name)
	}
	return names
}
