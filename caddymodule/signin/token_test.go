package signin

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

func TestCodeNeedsItsClientAndVerifier(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	client := r.newClient()
	code := r.approve(client).Get("code")
	for _, tt := range []struct{ name, value, want string }{
		{"code_verifier", "", "invalid_grant"},
		{"code_verifier", strings.Repeat("w", 43), "invalid_grant"},
		{"code_verifier", challenge, "invalid_grant"},
		{"client_id", r.newClient(), "invalid_grant"}, // with the very same metadata
		{"client_id", "unknown", "invalid_client"},
		{"client_id", "", "invalid_client"},
		{"redirect_uri", "http://127.0.0.1:8888/callback", "invalid_grant"},
		{"resource", "https://other.test/mcp", "invalid_target"},
		{"code", r.provider.Requests()[0].Get("state"), "invalid_grant"},
		{"grant_type", "client_credentials", "unsupported_grant_type"},
	} {
		r.expect(r.exchange(client, code, tt.name, tt.value), tt.want)
	}
	r.expect(r.exchange(client, code), "") // none of that has spent it
}

func TestCodeWorksOnce(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	client := r.newClient()
	code := r.approve(client).Get("code")
	resealed := r.Get(r.Visited[1]).Returned().Get("code")
	r.expect(r.exchange(client, code), "")
	for _, again := range []string{code, code, resealed} {
		if page := r.expect(r.exchange(client, again), "invalid_grant"); page.Field("error_description") != "The code has been used." {
			t.Errorf("it was left to the provider to refuse: %s", page.Body)
		}
	}

	// Where replicas share no store, the provider refuses it, quoting it.
	r.host.Store = store.NewMemory()
	r.expect(r.exchange(client, code), "invalid_grant")
	if logged := fmt.Sprint(r.logs.All()); strings.Contains(logged, "code-") || !strings.Contains(logged, "invalid_grant") {
		t.Errorf("the log should hold the provider's error but not its code: %.500s", logged)
	}
}

func TestMadeUpCodeLeavesNoRecord(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	client := r.newClient()
	r.approve(client)
	sealed := r.Get(gateway + "/oauth/callback?code=made-up&state=" + r.provider.Requests()[0].Get("state")).Returned().Get("code")
	r.expect(r.exchange(client, sealed), "invalid_grant")
	if _, err := r.host.Store.Get(t.Context(), usedKey("made-up")); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the store answers %v", err)
	}
}

func TestStepsExpire(t *testing.T) {
	provider := idptest.OIDC(t)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, provider, Config{})
		client := r.newClient()
		page, code, token := r.Get(r.authorizeURL(client)), r.approve(client).Get("code"), r.signIn(client)
		time.Sleep(codeTTL)
		r.expect(r.exchange(client, code), "invalid_grant")
		time.Sleep(stepTTL)
		r.expectStop(r.Decide(page, "allow"))
		time.Sleep(grantTTL)
		r.expect(r.refresh(client, token), "invalid_grant")
	})
}

func TestRefreshTokenIsBoundAndRotates(t *testing.T) {
	provider := idptest.OIDC(t)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, provider, Config{})
		client := r.newClient()
		first := r.signIn(client)
		r.expect(r.refresh(r.newClient(), first), "invalid_grant")
		r.expect(r.refresh(client, first), "")

		time.Sleep(reuseGrace - time.Second)
		second := r.expect(r.refresh(client, first), "").Field("refresh_token") // the answer was lost
		time.Sleep(time.Second)
		r.expect(r.refresh(client, first), "invalid_grant")
		r.expect(r.refresh(client, second), "invalid_grant") // the replay has ended the sign-in

		token := r.signIn(client)
		for range 3 {
			time.Sleep(grantTTL - time.Hour)
			token = r.expect(r.refresh(client, token), "").Field("refresh_token")
		}
	})
}

func TestTokenForAnotherAudienceIsNotHandedOut(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	r.provider.Claims = func([]string, string) jwttest.Claims { return jwttest.Claims{"aud": "https://other.test"} }
	client := r.newClient()
	r.expect(r.exchange(client, r.approve(client).Get("code")), "server_error")
}

func TestConfidentialClients(t *testing.T) {
	const copilot = "https://global.consent.azure-apim.net/redirect/ours"
	r := newRig(t, idptest.OIDC(t), Config{Clients: map[string]*Client{"studio": {Secret: "a+b c", RedirectURIs: []string{copilot}}}})
	registered := r.register("Server", "", returnTo)
	r.expectStop(r.Get(r.authorizeURL("studio")))

	for _, c := range []struct{ id, secret, uri string }{
		{registered.Field("client_id"), registered.Field("client_secret"), returnTo},
		{"studio", "a+b c", copilot},
	} {
		code := r.approve(c.id, "redirect_uri", c.uri).Get("code")
		for _, wrong := range []string{"", "wrong", r.register("Other", "", returnTo).Field("client_secret")} {
			r.expect(r.exchange(c.id, code, "redirect_uri", c.uri, "client_secret", wrong), "invalid_client")
		}
		token := r.expect(r.exchange(c.id, code, "redirect_uri", c.uri, "client_secret", c.secret), "").Field("refresh_token")
		r.expect(r.refresh(c.id, token), "invalid_client")
		for password, want := range map[string]string{c.secret: "", url.QueryEscape(c.secret): "", "wrong": "invalid_client"} {
			basic := "Basic " + base64.StdEncoding.EncodeToString([]byte(c.id+":"+password))
			r.expect(r.Post(gateway+"/oauth/token", url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token}}, "Authorization", basic), want)
		}
	}
}

func TestChallengedClientIsSentToSignIn(t *testing.T) {
	provider := idptest.OIDC(t)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, provider, Config{})
		client := r.newClient()
		elsewhere, tokens := r.signIn(client), r.exchange(client, r.approve(client).Get("code"))
		r.replicas[0].Challenged(&mcp.Caller{Token: tokens.Field("access_token")})
		r.expect(r.refresh(client, tokens.Field("refresh_token")), "invalid_grant")
		r.expect(r.refresh(client, elsewhere), "")

		time.Sleep(reactionTime) // a client that ignored the challenge stays signed in
		r.expect(r.refresh(client, tokens.Field("refresh_token")), "")
	})
}

func TestDemandForInteractionReachesTheProvider(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	for i, tt := range []struct{ claims, prompt string }{{`{"access_token":{"acrs":{"essential":true,"value":"c1"}}}`, ""}, {"", "login"}} {
		r.approve(r.newClient(), "scope", "read "+InteractionScope(tt.claims))
		if asked := r.provider.Requests()[i]; asked.Get("claims") != tt.claims || asked.Get("prompt") != tt.prompt || asked.Get("scope") != "read" {
			t.Errorf("the provider was asked %v, want %+v", asked, tt)
		}
	}
}

type brokenStore struct{ store.Store }

func (brokenStore) Get(context.Context, string) ([]byte, error) { return nil, errors.New("down") }

func (brokenStore) PutIfAbsent(context.Context, string, []byte, time.Duration) (bool, error) {
	return false, errors.New("down")
}

func TestOutagesDoNotEndASignIn(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	client := r.newClient()
	token, code, working := r.signIn(client), r.approve(client).Get("code"), r.host.Store

	r.host.Store = brokenStore{working}
	r.expect(r.exchange(client, code), "temporarily_unavailable")
	r.expect(r.refresh(client, token), "temporarily_unavailable")
	r.host.Store = working
	delete(r.network, r.provider.URL)
	r.expect(r.exchange(client, code), "temporarily_unavailable")
	r.expect(r.refresh(client, token), "temporarily_unavailable")

	r.network[r.provider.URL] = r.provider.Mux
	r.expect(r.exchange(client, code), "")
	r.expect(r.refresh(client, token), "")
}

func TestReusedCodeEndsItsSignIn(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	client := r.newClient()
	other, code := r.signIn(client), r.approve(client).Get("code")
	token := r.expect(r.exchange(client, code), "").Field("refresh_token")

	// Whoever has merely seen the code cannot end it.
	r.expect(r.exchange(client, code, "code_verifier", strings.Repeat("w", 43)), "invalid_grant")
	token = r.expect(r.refresh(client, token), "").Field("refresh_token")

	r.expect(r.exchange(client, code), "invalid_grant")
	r.expect(r.refresh(client, token), "invalid_grant")
	r.expect(r.refresh(client, other), "")
}

func TestSignInEndsWhenTheConfigurationNoLongerAllowsIt(t *testing.T) {
	elsewhere, err := compileAllowList([]string{"claude"})
	if err != nil {
		t.Fatal(err)
	}
	for name, change := range map[string]func(*Server){
		"redirect URI removed": func(s *Server) { s.redirects, s.clients["ours"].redirects = elsewhere, elsewhere },
		"scope added":          func(s *Server) { s.provider.Scopes = []string{"read", "more"} },
		"provider replaced":    func(s *Server) { s.provider.Issuer = "https://other.test" },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, idptest.OIDC(t), Config{Clients: map[string]*Client{"ours": {RedirectURIs: []string{returnTo}}}})
			registered := r.newClient()
			tokens := map[string]string{registered: r.signIn(registered), "ours": r.signIn("ours")}
			change(r.replicas[0])
			change(r.replicas[1])
			for client, token := range tokens {
				r.expect(r.refresh(client, token), "invalid_grant")
			}
		})
	}
}

func TestResourceIsTheAdvertisedOneWhenThePathEndsInASlash(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	r.host.Path = "/mcp/"
	r.signIn(r.newClient())
}
