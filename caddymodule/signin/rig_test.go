package signin

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

const (
	gateway  = idptest.Gateway
	resource = gateway + "/mcp"
	returnTo = idptest.ReturnTo
)

// A rig is two replicas that take turns, a provider and a browser, in memory.
type rig struct {
	idptest.Client
	t        *testing.T
	network  idptest.Network
	provider *idptest.Provider
	host     *mcp.Host
	replicas [2]*Server
	logs     *observer.ObservedLogs
}

func newRig(t *testing.T, provider *idptest.Provider, config Config) *rig {
	t.Helper()
	sealer, err := seal.New([]byte(strings.Repeat("k", seal.MinSecret)))
	if err != nil {
		t.Fatal(err)
	}
	core, logs := observer.New(zap.DebugLevel)
	r := &rig{t: t, provider: provider, logs: logs, network: idptest.Network{provider.URL: provider.Mux}}
	r.host = &mcp.Host{PublicURL: gateway, Path: "/mcp", Store: store.NewMemory(), Sealer: sealer}
	r.Browser = idptest.NewBrowser(t, r.network)
	config.NoMetadataDocuments = new(true)
	for i := range r.replicas {
		upstream := Provider{Scopes: []string{"read"}, Resource: resource, Qualify: strings.Clone, Connect: r.connect, Verify: verify}
		if r.replicas[i], err = New(&config, r.host, upstream, zap.New(core)); err != nil {
			t.Fatal(err)
		}
	}
	r.Endpoints = r.replicas[0].url("")
	provider.Callback = r.replicas[0].CallbackURL()
	turn := 0
	r.network[gateway] = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		turn++
		if handler := r.replicas[turn%2].Routes()[request.URL.Path]; handler != nil {
			handler.ServeHTTP(w, request)
		} else {
			http.NotFound(w, request)
		}
	})
	return r
}

func (r *rig) connect(context.Context) (*Connection, error) {
	return &Connection{
		Issuer: r.provider.URL, AuthorizeURL: r.provider.URL + "/authorize", TokenURL: r.provider.URL + "/token",
		ClientID: r.provider.ClientID, ClientSecret: idptest.Secret, Basic: true, HTTP: &http.Client{Transport: r.network},
	}, nil
}

func verify(_ context.Context, raw string) (*mcp.Caller, error) {
	token, err := jwt.Parse(raw)
	if err != nil {
		return nil, err
	}
	if token.Claims.String("aud") != resource {
		return nil, errors.New("another audience")
	}
	expires, err := token.Claims.Lifetime(0)
	return &mcp.Caller{Issuer: "idp", Subject: token.Claims.String("sub"), Scopes: token.Claims.Words("scope"), Token: raw, Expires: expires}, err
}

// signIn returns the refresh token of a whole sign-in.
func (r *rig) signIn(client string) string {
	r.t.Helper()
	_, refresh := r.SignIn(client)
	return refresh
}
