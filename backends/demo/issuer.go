package demo

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt"
)

// Scope is the scope of the issuer's tokens.
const Scope = "sap.access"

// Issuer signs access tokens and serves what a gateway needs to verify them.
// It has no endpoint that hands out tokens, and its key dies with it.
type Issuer struct {
	url       string
	signer    jwt.Signer
	documents map[string][]byte
}

// NewIssuer returns an issuer that is to be served at the root of url.
func NewIssuer(url string) (*Issuer, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	signer := jwt.Signer{Key: private, KeyID: "demo"}
	keys, err := jwt.PublicKeys(signer)
	if err != nil {
		return nil, err
	}
	discovery, err := json.Marshal(map[string]string{"issuer": url, "jwks_uri": url + "/.well-known/jwks.json"})
	if err != nil {
		return nil, err
	}
	return &Issuer{url, signer, map[string][]byte{"/.well-known/openid-configuration": discovery, "/.well-known/jwks.json": keys}}, nil
}

// Token returns an access token for user.
func (i *Issuer) Token(user, audience string, lifetime time.Duration) (string, error) {
	return i.signer.Sign(map[string]any{
		"iss": i.url, "sub": user, "aud": audience, "scope": Scope, "client_id": "demo", "exp": time.Now().Add(lifetime).Unix(),
	})
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	document, found := i.documents[r.URL.Path]
	if !found {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(document) // fails only if the client has gone
}
