package bearer

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// signIn returns the scopes that signInAs ends up with.
func (r *rig) signIn(p *idptest.Provider, scope string) string {
	r.t.Helper()
	return fmt.Sprint(r.signInAs(p, scope).Scopes)
}

// signInAs goes through the gateway to a provider, refreshes, and returns the
// caller that the new token stands for.
func (r *rig) signInAs(p *idptest.Provider, scope string) *mcp.Caller {
	r.t.Helper()
	const returnTo = "http://localhost:7777/"
	p.Callback = gateway + "/oauth/callback"
	browser := idptest.NewBrowser(r.t, idptest.Network{p.URL: p.Mux, gateway: http.HandlerFunc(func(w http.ResponseWriter, asked *http.Request) {
		r.Public(asked.URL.Path).ServeHTTP(w, asked)
	})})
	client := browser.Do(http.MethodPost, gateway+"/oauth/register", `{"client_name":"Assistant","token_endpoint_auth_method":"none","redirect_uris":["`+returnTo+`"]}`).Field("client_id")
	back := browser.Decide(browser.Get(gateway+"/oauth/authorize?"+url.Values{
		"response_type": {"code"}, "client_id": {client}, "scope": {scope}, "resource": {gateway + "/mcp"}, "state": {"a+b"},
		"code_challenge": {"E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"}, "code_challenge_method": {"S256"},
	}.Encode()), "allow").Returned()
	equal(r.t, "state and error", back.Get("state")+back.Get("error"), "a+b")

	tokens := browser.Post(gateway+"/oauth/token", url.Values{
		"grant_type": {"authorization_code"}, "client_id": {client}, "code": {back.Get("code")},
		"code_verifier": {"dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"}, "resource": {gateway + "/mcp"},
	})
	tokens = browser.Post(gateway+"/oauth/token", url.Values{"grant_type": {"refresh_token"}, "client_id": {client}, "refresh_token": {tokens.Field("refresh_token")}})
	return r.admit(tokens.Field("access_token"))
}

func TestSignInAtEachProvider(t *testing.T) {
	t.Setenv("CLIENT_SECRET", idptest.Secret)

	p := idptest.OIDC(t)
	r := newRig(t, "auth oidc {; issuer %s; audience urn:sap; scope read; signin {; client_id gateway; client_secret {env.CLIENT_SECRET}; }; }", p.URL)
	equal(t, "oidc", r.signIn(p, "write"), "[openid read write]")

	p = idptest.Entra(t)
	r = entraRig(t, p, "scope sap.access; signin {; client_secret {env.CLIENT_SECRET}; }")
	equal(t, "entra", r.signIn(p, "sap.access write offline_access"), "[sap.access write]")

	p, credentials := idptest.XSUAA(t)
	bind(t, "xsuaa", credentials)
	r = newRig(t, "auth xsuaa {; signin; }")
	equal(t, "xsuaa", r.signIn(p, "offline_access"), "[read write]")
	equal(t, "xsuaa with a scope", r.signIn(p, "read"), "[read]")

	p, credentials = idptest.IAS(t)
	bind(t, "identity", credentials)
	equal(t, "ias", newRig(t, "auth ias {; signin; }").signIn(p, "anything"), "[]")
}

func TestSignInWithAnX509Binding(t *testing.T) {
	p, credentials := idptest.XSUAA(t)
	mutual := httptest.NewUnstartedServer(p.Mux)
	mutual.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	mutual.StartTLS()
	defer mutual.Close()

	key, err := x509.MarshalPKCS8PrivateKey(mutual.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	certificate, ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mutual.Certificate().Raw}), filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, certificate, 0o600); err != nil {
		t.Fatal(err)
	}
	bind(t, "xsuaa", changed(credentials, claims{
		"clientsecret": nil, "certurl": mutual.URL,
		"certificate": string(certificate), "key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}))
	equal(t, "scopes", newRig(t, "auth xsuaa {; signin; tls {; ca %s; }; }", ca).signIn(p, ""), "[read write]")
}

func TestCallerNamesTheClientThatSignedIn(t *testing.T) {
	t.Setenv("CLIENT_SECRET", idptest.Secret)
	p := idptest.OIDC(t)
	r := newRig(t, "auth oidc {; issuer %s; signin {; client_id gateway; client_secret {env.CLIENT_SECRET}; }; }", p.URL)
	equal(t, "client", r.signInAs(p, "").Client, "Assistant (http://localhost)")
	equal(t, "client of a token from elsewhere", r.admit(p.Token(nil)).Client, "test-client")
}
