// Package jwttest runs a token issuer on loopback, for tests.
package jwttest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt"
)

// Audience is the audience of a token whose claims name none.
const Audience = "https://mcp.test/mcp"

// Claims are a token's claims.
type Claims = map[string]any

// An Issuer publishes OpenID discovery and its keys, and mints RS256 tokens.
type Issuer struct {
	// URL is the issuer's identifier.
	URL string
	// Mux takes further endpoints, such as "POST /token".
	Mux *http.ServeMux

	t       testing.TB
	mu      sync.Mutex
	signers []jwt.Signer // the last one signs
	made    int
	fetches int
}

// New starts an Issuer that stops with the test.
func New(t testing.TB) *Issuer {
	t.Helper()
	i := &Issuer{Mux: http.NewServeMux(), t: t}
	i.Rotate()
	i.Mux.HandleFunc("GET /.well-known/openid-configuration", i.serveDiscovery)
	i.Mux.HandleFunc("GET /keys", i.ServeKeys)
	server := httptest.NewServer(i.Mux)
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// AuthBlock returns the Caddyfile block that accepts the issuer's tokens.
func (i *Issuer) AuthBlock() string {
	return "auth oidc {\n\tissuer " + i.URL + "\n\taudience " + Audience + "\n}\n"
}

// Token returns a token for the subject "alice" and the client "test-client"
// that lasts an hour. claims add to those or replace them; nil removes one.
func (i *Issuer) Token(claims Claims) string {
	i.t.Helper()
	all := Claims{
		"iss": i.URL, "aud": Audience, "sub": "alice", "client_id": "test-client",
		"iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix(),
	}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	token, err := i.Signer().Sign(all)
	if err != nil {
		i.t.Errorf("signing a token: %v", err)
	}
	return token
}

// Signer returns what signs the issuer's tokens now.
func (i *Issuer) Signer() jwt.Signer {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.signers[len(i.signers)-1]
}

// Rotate signs with a new key from now on. Earlier keys stay published.
func (i *Issuer) Rotate() {
	i.t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		i.t.Fatal(err)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.made++
	i.signers = append(i.signers, jwt.Signer{Key: key, KeyID: "key-" + strconv.Itoa(i.made)})
}

// KeyFetches returns how often the keys were fetched.
func (i *Issuer) KeyFetches() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.fetches
}

// ServeKeys serves the key set, as /keys does.
func (i *Issuer) ServeKeys(w http.ResponseWriter, _ *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.fetches++
	document, err := jwt.PublicKeys(i.signers...)
	if err != nil {
		i.t.Errorf("publishing keys: %v", err)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(document)
}

func (i *Issuer) serveDiscovery(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]string{
		"issuer":                 i.URL,
		"jwks_uri":               i.URL + "/keys",
		"authorization_endpoint": i.URL + "/authorize",
		"token_endpoint":         i.URL + "/token",
	})
}
