package tests

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// serveTalkative is a backend, token endpoints and the Destination service. All
// that it issues is marked, and each of its refusals quotes the whole request.
func serveTalkative(w http.ResponseWriter, r *http.Request) {
	type object = map[string]any
	request, _ := httputil.DumpRequest(r, true) // from loopback
	answer := func(status int, body object) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
	switch name := path.Base(r.URL.Path); {
	case name == "token":
		answer(http.StatusOK, object{"access_token": "SECRETaccess", "refresh_token": "SECRETrefresh", "expires_in": 3600})
	case name == "refuse":
		answer(http.StatusBadRequest, object{"error": "invalid_grant", "error_description": string(request)})
	case strings.HasPrefix(r.URL.Path, "/destination-configuration/"):
		token := object{"expires_in": "3600", "http_header": object{"key": "Authorization", "value": "Bearer SECRETissued"}}
		if name == "OAuth2UserTokenExchange" {
			token = object{"error": string(request)}
		}
		answer(http.StatusOK, object{"authTokens": []object{token}, "destinationConfiguration": object{
			"URL": "http://" + r.Host, "Authentication": name, "User": "TECH", "Password": "SECRETpassword", "clientSecret": "SECRETclient",
			"URL.headers.X-Key": "SECRETheader", "URL.queries.key": "SECRETquery", "forwardAuthToken": "true",
		}})
	case r.FormValue("fault") == "hangup":
		panic(http.ErrAbortHandler)
	case r.FormValue("fault") == "redirect":
		http.Redirect(w, r, "https://logon.invalid"+r.RequestURI, http.StatusFound)
	case r.FormValue("fault") == "quote":
		answer(http.StatusBadRequest, object{"message": string(request)})
	default:
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "SECRETcookie"})
		answer(http.StatusOK, object{"marked": strings.Contains(string(request), "SECRET")})
	}
}

// signIn goes through the gateway's authorization server as a client does, and
// returns the access token and the other secrets that the client handled.
func signIn(t *testing.T, g *harness.Gateway, provider *idptest.Provider) (token string, secrets []string) {
	origin, err := url.Parse(g.URL)
	if err != nil {
		t.Fatal(err)
	}
	browser := idptest.NewBrowser(t, idptest.Network{g.URL: httputil.NewSingleHostReverseProxy(origin), provider.URL: provider.Mux})
	const redirect = "http://127.0.0.1:1/done" // never opened
	verifier := strings.Repeat("SECRETverifier", 4)
	proof := sha256.Sum256([]byte(verifier))
	client := browser.Do(http.MethodPost, g.URL+"/oauth/register",
		`{"redirect_uris":["`+redirect+`"],"token_endpoint_auth_method":"none"}`, "Content-Type", "application/json").Field("client_id")
	consent := browser.Get(g.URL + "/oauth/authorize?" + url.Values{
		"client_id": {client}, "redirect_uri": {redirect}, "response_type": {"code"},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(proof[:])}, "code_challenge_method": {"S256"},
	}.Encode())
	grant := url.Values{
		"grant_type": {"authorization_code"}, "client_id": {client}, "redirect_uri": {redirect}, "code_verifier": {verifier},
		"code": {browser.Decide(consent, "allow").Returned().Get("code")},
	}
	tokens := browser.Post(g.URL+"/oauth/token", grant)
	if token = tokens.Field("access_token"); token == "" {
		t.Fatalf("no token: %s", tokens.Body)
	}
	browser.Post(g.URL+"/oauth/token", grant)
	for _, refresh := range []string{tokens.Field("refresh_token"), "SECRETguess"} {
		browser.Post(g.URL+"/oauth/token", url.Values{"grant_type": {"refresh_token"}, "client_id": {client}, "refresh_token": {refresh}})
	}
	return token, []string{token[strings.LastIndex(token, "."):], tokens.Field("refresh_token"), "refresh-", idptest.Secret, url.QueryEscape(idptest.Secret)}
}

func TestMarkedSecretsOfSignInNamedUsersAndBTPReachNoLogOrAnswer(t *testing.T) {
	sap := httptest.NewServer(http.HandlerFunc(serveTalkative))
	t.Cleanup(sap.Close)
	provider, redis := idptest.OIDC(t), miniredis.RunT(t)
	client := func(head, endpoint, more string) string {
		return fmt.Sprintf("%s {\ntoken_url %s/%s\nclient_id gateway\nclient_secret {env.CLIENT}\nscope s4\n%s\n}", head, sap.URL, endpoint, more)
	}
	direct := "url " + sap.URL + "\nheader X-Key {env.CLIENT}\nquery key {env.CLIENT}\n"
	working := map[string]string{
		"obo":       direct + client("credentials on_behalf_of", "token", ""),
		"exchange":  direct + client("credentials token_exchange", "token", ""),
		"jwt":       direct + client("credentials jwt_bearer", "token", ""),
		"saml":      direct + client("credentials saml_bearer", "token", client("assertion", "token", "")),
		"btp_user":  "destination OAuth2JWTBearer",
		"btp_basic": "destination BasicAuthentication",
		"btp_token": "destination NoAuthentication\nforward_auth_token",
	}
	refused := map[string]string{
		"no_obo":  direct + client("credentials on_behalf_of", "refuse", ""),
		"no_saml": direct + client("credentials saml_bearer", "refuse", client("assertion", "token", "")),
		"no_btp":  "destination OAuth2UserTokenExchange",
	}
	config := fmt.Sprintf("secret {env.KEY}\nstore redis redis://%s\nauth oidc {\nissuer %s\nsignin {\nclient_id gateway\nclient_secret {env.SIGNIN}\nredirect_uris loopback\n}\n}\n",
		redis.Addr(), provider.URL)
	for _, backends := range []map[string]string{working, refused} {
		for name, options := range backends {
			config += fmt.Sprintf("backend openapi %s {\nspec who.yaml\noperations *\nprefix %[1]s_\n%s\n}\n", name, options)
		}
	}
	port := harness.FreePort(t)
	provider.Callback = fmt.Sprintf("http://127.0.0.1:%d/oauth/callback", port)
	g := harness.Start(t, harness.Config{
		Global: "debug\n metrics", Site: "log\n tracing", MCP: config, Port: port,
		Files: map[string]string{"who.yaml": "{openapi: 3.0.0, paths: {/me: {get: {operationId: me, parameters: [{name: fault, in: query}]}}}}"},
		Env: []string{
			"OTEL_TRACES_EXPORTER=console", "OTEL_BSP_SCHEDULE_DELAY=10",
			"KEY=" + strings.Repeat("SECRETkey", 4), "CLIENT=SECRETclient", "SIGNIN=" + idptest.Secret,
			"VCAP_SERVICES=" + idptest.Services("destination", map[string]any{"uri": sap.URL, "url": sap.URL, "clientid": "sb", "clientsecret": "SECRETbinding"}),
		},
	})
	token, secrets := signIn(t, g, provider)
	secrets = append(secrets, "SECRET")

	c, answers := g.As(token), ""
	for name := range refused {
		answers += c.Fail(name+"_me", "{}", mcp.BackendAuth).Raw + "\n"
	}
	var last string
	for name := range working {
		for _, fault := range []string{"", "quote", "hangup", "redirect"} {
			result := c.Call(name+"_me", `{"fault":"`+fault+`"}`)
			answers += result.Raw + "\n"
			if result.Get("data.marked").Bool() != (fault == "") || result.Get("error.details.backend").Exists() != (fault == "quote") {
				t.Errorf("%s with the fault %q: %s", name, fault, result.Raw)
			}
		}
		last = c.OK(name+"_me", "{}").Get("metadata.correlation_id").Str
	}
	g.AwaitLog(`"sap_mcp.correlation_id":"` + last) // its span

	wantAbsent(t, "an answer", answers, secrets...)
	wantAbsent(t, "the logs and spans", g.Log(), secrets...)
	wantAbsent(t, "the metrics", g.Get(g.Admin+"/metrics").Body, secrets...)
	wantAbsent(t, "the admin API's config", g.Get(g.Admin+"/config/").Body, secrets...)
	wantAbsent(t, "Redis", redis.Dump(), secrets...)
}
