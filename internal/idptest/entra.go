package idptest

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
)

// What the Entra mock knows. The API's only identifier URI is api://EntraAPI.
const (
	EntraTenant = "11111111-1111-4111-8111-111111111111"
	EntraAPI    = "22222222-2222-4222-8222-222222222222"
	EntraUser   = "33333333-3333-4333-8333-333333333333"
	// EntraV1Issuer is only a name: nothing is fetched from it.
	EntraV1Issuer = "https://sts.windows.net/" + EntraTenant + "/"
)

// EntraIssuer returns the v2 issuer of a Provider that Entra started.
func (p *Provider) EntraIssuer() string { return p.URL + "/" + EntraTenant + "/v2.0" }

// Entra starts a tenant that issues v2 tokens. It publishes no PKCE methods,
// and refuses bare scopes, a resource that is not the scopes' application, and a
// refresh without scopes.
func Entra(t testing.TB) *Provider {
	t.Helper()
	const tenant, uri = "/" + EntraTenant, "api://" + EntraAPI
	p := newProvider(t, EntraAPI, tenant+"/oauth2/v2.0/authorize", tenant+"/oauth2/v2.0/token")
	p.needsScope = true
	p.check = func(scopes []string, resource string) (string, string) {
		switch {
		case len(scopes) == 0:
			return "invalid_request", "AADSTS900144: the scope parameter is missing"
		case slices.ContainsFunc(scopes, func(s string) bool { return !isIdentityScope(s) && !strings.HasPrefix(s, uri+"/") }):
			return "invalid_client", "AADSTS650053: the scope does not exist on Microsoft Graph"
		case resource != "" && resource != uri:
			return "invalid_target", "AADSTS9010010: the resource does not match the scopes"
		}
		return "", ""
	}
	p.Claims = func(scopes []string, _ string) jwttest.Claims {
		short := strings.Join(slices.DeleteFunc(slices.Clone(scopes), isIdentityScope), " ")
		return jwttest.Claims{
			"ver": "2.0", "iss": p.EntraIssuer(), "tid": EntraTenant, "aud": EntraAPI, "client_id": nil, "azp": p.ClientID,
			"oid": EntraUser, "sub": "pairwise", "scp": strings.ReplaceAll(short, uri+"/", ""), "uti": rand.Text(),
		}
	}
	for version, issuer := range map[string]string{"": EntraV1Issuer, "/v2.0": p.EntraIssuer()} {
		p.Mux.HandleFunc("GET "+tenant+version+"/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
			respond(w, http.StatusOK, map[string]string{
				"issuer":                 issuer,
				"jwks_uri":               p.URL + tenant + "/discovery" + version + "/keys",
				"authorization_endpoint": p.URL + tenant + "/oauth2" + version + "/authorize",
				"token_endpoint":         p.URL + tenant + "/oauth2" + version + "/token",
			})
		})
	}
	p.Mux.HandleFunc("GET "+tenant+"/discovery/keys", p.ServeKeys)
	p.Mux.HandleFunc("GET "+tenant+"/discovery/v2.0/keys", p.serveEntraKeys)
	return p
}

// serveEntraKeys gives each key an issuer: the first is for any tenant, and
// later ones are for personal accounts only.
func (p *Provider) serveEntraKeys(w http.ResponseWriter, r *http.Request) {
	plain := httptest.NewRecorder()
	p.ServeKeys(plain, r)
	var set map[string][]map[string]any
	_ = json.Unmarshal(plain.Body.Bytes(), &set)
	tenant := "{tenantid}"
	for _, key := range set["keys"] {
		key["issuer"], tenant = p.URL+"/"+tenant+"/v2.0", "9188040d-6c67-4c5b-b112-36a304b66dad"
	}
	respond(w, http.StatusOK, set)
}
