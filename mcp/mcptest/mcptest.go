// Package mcptest runs backends and hooks in a real engine, for their tests.
package mcptest

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

// A Gateway is an engine and the caller that uses it.
type Gateway struct {
	Calls
	*mcp.Engine
	// Audit holds the audit lines.
	Audit *observer.ObservedLogs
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
	return (&Gateway{T: t, Engine: engine, Audit: lines}).As(&mcp.Caller{}), nil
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
	other.Do = func(tool, args string) (gjson.Result, error) {
		result, _, err := g.Engine.Call(context.Background(), caller, tool, mcp.Args(args))
		if err == nil && !gjson.ValidBytes(result) {
			err = fmt.Errorf("the result is not JSON: %s", result)
		}
		return gjson.ParseBytes(result), err
	}
	return &other
}

// Call is [Calls.Call], and not the engine's.
func (g *Gateway) Call(tool, args string) gjson.Result {
	g.T.Helper()
	return g.Calls.Call(tool, args)
}

// In returns the same gateway for a subtest.
func (g *Gateway) In(t testing.TB) *Gateway {
	other := *g
	other.T = t
	return &other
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
