package signin

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
)

func TestSignInAcrossReplicas(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	client := r.newClient()
	back := r.approve(client, "scope", "write openid")
	if back.Get("state") != "a+b c&d=é" || back.Get("iss") != gateway {
		t.Errorf("the client got %v, want its state and our issuer", back)
	}
	asked := r.provider.Requests()[0]
	if asked.Get("scope") != "read write" || asked.Get("code_challenge") == challenge {
		t.Errorf("the provider was asked %v, want both scopes and a challenge of our own", asked)
	}
	first := r.expect(r.exchange(client, back.Get("code")), "")
	second := r.expect(r.refresh(client, first.Field("refresh_token")), "")
	if first.Field("access_token") == second.Field("access_token") || second.Field("scope") != "read write" {
		t.Errorf("the refresh gave %s, want a new token with the same scopes", second.Body)
	}
	if second.Header.Get("Cache-Control") != "no-store" || strings.Contains(second.Body, `"refresh-`) {
		t.Error("the answer may be cached, or holds the provider's refresh token")
	}
}

func TestMetadata(t *testing.T) {
	provider := idptest.OIDC(t)
	for _, tt := range []struct{ path, document, issuer, free string }{
		{"", metadataPath, gateway, "/oauth/other"},
		{"/mcp-oauth", metadataPath + "/mcp-oauth", gateway + "/mcp-oauth", metadataPath},
	} {
		r := newRig(t, provider, Config{Path: tt.path})
		page := r.Get(gateway + tt.document)
		if page.Field("issuer") != tt.issuer || page.Field("code_challenge_methods_supported") != "[S256]" || page.Header.Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("path %q: got %s", tt.path, page.Body)
		}
		if r.replicas[0].Routes()[tt.free] != nil {
			t.Errorf("path %q: %s is not left to the next handler", tt.path, tt.free)
		}
		if got := r.approve(r.newClient()).Get("iss"); got != tt.issuer {
			t.Errorf("path %q: iss is %q", tt.path, got)
		}
	}
}

func TestForeignRedirectIsRefused(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	if page := r.register("x", "none", returnTo, "https://foreign.test/cb"); page.Field("error") != "invalid_redirect_uri" {
		t.Errorf("registration gave %s", page.Body)
	}
	client := r.newClient()
	for _, uri := range []string{
		"https://foreign.test/cb",
		"https://claude.ai/api/mcp/auth_callback", // allowed, but not this client's
		"http://127.0.0.1:7777/other",
	} {
		r.expectStop(r.Get(r.authorizeURL(client, "redirect_uri", uri)))
	}
	r.expectStop(r.Get(r.authorizeURL(client) + "&redirect_uri=https://foreign.test/cb"))
	r.expectStop(r.Get(r.authorizeURL("unknown")))
	if r.approve(client, "redirect_uri", "http://127.0.0.1:8888/callback").Get("code") == "" {
		t.Error("a native client may not choose another port")
	}

	narrowed := newRig(t, r.provider, Config{RedirectURIs: []string{"claude"}})
	narrowed.expectStop(narrowed.Get(narrowed.authorizeURL(client)))
}

func TestBadRequestsGoBackToTheClient(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	client := r.newClient()
	for _, tt := range []struct{ name, value, want string }{
		{"code_challenge", "", "invalid_request"},
		{"code_challenge", "short", "invalid_request"},
		{"code_challenge_method", "", "invalid_request"},
		{"code_challenge_method", "plain", "invalid_request"},
		{"response_type", "token", "unsupported_response_type"},
		{"resource", "https://other.test/mcp", "invalid_target"},
		{"resource", resource + "/more", "invalid_target"},
		{"scope", `a"b`, "invalid_scope"},
		{"claims", "{", "invalid_request"},
		{"prompt", "none", "consent_required"},
	} {
		back := r.Get(r.authorizeURL(client, tt.name, tt.value)).Returned()
		if back.Get("error") != tt.want || back.Get("iss") != gateway || back.Get("state") == "" {
			t.Errorf("%s=%s: got %v, want %s", tt.name, tt.value, back, tt.want)
		}
	}
	if len(r.provider.Requests()) > 0 {
		t.Error("a bad request reached the provider")
	}
}

func TestConsentCannotBeSkipped(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	client := r.newClient()
	page := r.Get(r.authorizeURL(client))
	other := idptest.NewBrowser(t, r.network)

	r.expectStop(other.Decide(page, "allow"))
	other.Get(r.authorizeURL(client)) // now with a cookie of its own
	r.expectStop(other.Decide(page, "allow"))
	r.expectStop(r.Decide(page, "allow", "Origin", "https://foreign.test", "Sec-Fetch-Site", "cross-site"))
	r.expectStop(r.Post(gateway+"/oauth/consent", url.Values{"decision": {"allow"}}))
	if got := r.Get(gateway + "/oauth/consent?decision=allow").Status; got != http.StatusMethodNotAllowed {
		t.Errorf("consent by GET gave %d", got)
	}
	if got := r.Decide(page, "deny").Returned().Get("error"); got != "access_denied" {
		t.Errorf("denying gave %q", got)
	}
	if len(r.provider.Requests()) > 0 {
		t.Fatal("the provider was reached without consent")
	}

	// The page's own sealed request is no state for the callback.
	_, sealed, _ := strings.Cut(page.Body, `name="request" value="`)
	sealed, _, _ = strings.Cut(sealed, `"`)
	r.expectStop(r.Get(gateway + "/oauth/callback?code=x&state=" + sealed))

	// One person's approval does not carry over to another's browser.
	r.Decide(page, "allow")
	r.expectStop(other.Get(r.Visited[0]))

	if again := r.Get(r.authorizeURL(client)); !strings.Contains(again.Body, "Allow and sign in") {
		t.Error("a second sign-in is not asked about")
	}
}

func TestConsentPageShowsTheNameAsText(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	client := r.register("<img src=x onerror=alert(1)>\u202e\n\"Co\"", "none", returnTo).Field("client_id")
	page := r.Get(r.authorizeURL(client, "scope", "<b>"))
	for _, want := range []string{"&lt;img src=x onerror=alert(1)&gt; &#34;Co&#34;", "<code>&lt;b&gt;</code>", returnTo, "not verified"} {
		if !strings.Contains(page.Body, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	if !strings.Contains(page.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
		t.Error("the page can be framed")
	}
	if cookie := page.Header.Get("Set-Cookie"); !strings.HasPrefix(cookie, "__Host-") || !strings.HasSuffix(cookie, "HttpOnly; Secure; SameSite=Lax") {
		t.Errorf("the cookie is %s", cookie)
	}
}

func TestCallbackRefusals(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	r.approve(r.newClient())
	callback := gateway + "/oauth/callback?state=" + r.provider.Requests()[0].Get("state")
	for query, want := range map[string]string{
		"&code=x&iss=https://other.test":                 "server_error",
		"&error=access_denied&error_description=private": "access_denied",
		"&error=<script>":                                "server_error",
		"":                                               "server_error",
	} {
		if back := r.Get(callback + query).Returned(); back.Get("error") != want || back.Has("code") || strings.Contains(back.Encode(), "private") {
			t.Errorf("%s: got %v, want %s", query, back, want)
		}
	}
}

func TestAnswerMustNameAProviderThatPromisesTo(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	for _, s := range r.replicas {
		s.provider.Connect = func(ctx context.Context) (*Connection, error) {
			to, err := r.connect(ctx)
			to.SendsIssuer = true
			return to, err
		}
	}
	if back := r.approve(r.newClient()); back.Get("error") != "server_error" {
		t.Errorf("without iss: got %.100v", back)
	}
	if back := r.Get(r.Visited[1] + "&iss=" + r.provider.URL).Returned(); !back.Has("code") {
		t.Errorf("with iss: got %v", back)
	}
}
