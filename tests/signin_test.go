package tests

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/logontest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// A signinGateway is replicas that take turns as https://mcp.test, and a client.
type signinGateway struct {
	idptest.Client
	replicas []*harness.Gateway
	provider *idptest.Provider
	network  idptest.Network
	// address is the client's, as the proxy in front reports it.
	address string
	// asked is how many sign-ins had reached the provider before this client's.
	asked int
}

func startSignin(t *testing.T, provider *idptest.Provider, replicas int, config harness.Config) *signinGateway {
	r := &signinGateway{provider: provider, address: "192.0.2.1"}
	provider.Callback = idptest.Gateway + "/oauth/callback"
	config.MCP = "public_url " + idptest.Gateway + "\nsecret " + strings.Repeat("s", 32) + "\n" + config.MCP
	config.Env = append(config.Env, "CLIENT_SECRET="+idptest.Secret)
	if replicas > 1 {
		config.MCP += "\nstore redis redis://" + miniredis.RunT(t).Addr()
	}
	for range replicas {
		r.replicas = append(r.replicas, harness.Start(t, config))
	}
	turn := 0
	r.network = idptest.Network{provider.URL: provider.Mux, idptest.Gateway: &httputil.ReverseProxy{Rewrite: func(request *httputil.ProxyRequest) {
		turn++
		target, _ := url.Parse(r.replicas[turn%replicas].URL)
		request.SetURL(target)
		request.Out.Host = request.In.Host
		request.Out.Header.Set("X-Forwarded-For", r.address)
	}}}
	r.Client = idptest.Client{Browser: idptest.NewBrowser(t, r.network), Endpoints: idptest.Gateway + "/oauth"}
	return r
}

func oidcSignin(provider *idptest.Provider, more string) string {
	return "auth oidc {\nissuer " + provider.URL + "\nscope read\nsignin {\nclient_id gateway\nclient_secret {env.CLIENT_SECRET}\n" + more + "\n}\n}\n"
}

func entraSignin(provider *idptest.Provider) string {
	return fmt.Sprintf("auth entra {\ntenant %s\nclient_id %s\nissuer %s\nscope read\nsignin {\nclient_secret {env.CLIENT_SECRET}\n}\n}\n",
		idptest.EntraTenant, idptest.EntraAPI, provider.EntraIssuer())
}

func TestSignInRefuses(t *testing.T) {
	const copilot = "https://global.consent.azure-apim.net/redirect/ours"
	provider := idptest.OIDC(t)
	shared := startSignin(t, provider, 2, harness.Config{
		MCP: oidcSignin(provider, "client studio {\nsecret \"a+b c\"\nredirect_uris "+copilot+"\n}") + idleBackend,
	})
	refuses := func(what string, test func(*testing.T, *signinGateway)) {
		t.Run(what, func(t *testing.T) {
			shared.Browser, shared.asked = idptest.NewBrowser(t, shared.network), len(provider.Requests())
			test(t, shared)
		})
	}
	refuses("a foreign redirect URI", func(t *testing.T, r *signinGateway) {
		if page := r.Register("x", "none", idptest.ReturnTo, "https://foreign.test/cb"); page.Field("error") != "invalid_redirect_uri" {
			t.Errorf("registration gave %s", page.Body)
		}
		client := r.NewID()
		for _, uri := range []string{
			"https://foreign.test/cb",
			"https://claude.ai/api/mcp/auth_callback", // allowed, but not this client's
			"http://127.0.0.1:7777/other",
		} {
			r.ExpectStop(r.Get(r.AuthorizeURL(client, "redirect_uri", uri)))
		}
		r.ExpectStop(r.Get(r.AuthorizeURL(client) + "&redirect_uri=https://foreign.test/cb"))
		r.ExpectStop(r.Get(r.AuthorizeURL("unknown")))
		if r.Approve(client, "redirect_uri", "http://127.0.0.1:8888/callback").Get("code") == "" {
			t.Error("a native client may not choose another port")
		}

	})
	refuses("a malformed request", func(t *testing.T, r *signinGateway) {
		client := r.NewID()
		for _, tt := range []struct{ name, value, want string }{
			{"code_challenge", "", "invalid_request"},
			{"code_challenge", "short", "invalid_request"},
			{"code_challenge_method", "", "invalid_request"},
			{"code_challenge_method", "plain", "invalid_request"},
			{"response_type", "token", "unsupported_response_type"},
			{"resource", "https://other.test/mcp", "invalid_target"},
			{"resource", idptest.Gateway + "/mcp/more", "invalid_target"},
			{"scope", `a"b`, "invalid_scope"},
			{"claims", "{", "invalid_request"},
			{"prompt", "none", "consent_required"},
		} {
			back := r.Get(r.AuthorizeURL(client, tt.name, tt.value)).Returned()
			if back.Get("error") != tt.want || back.Get("iss") != idptest.Gateway || back.Get("state") == "" {
				t.Errorf("%s=%s: got %v, want %s", tt.name, tt.value, back, tt.want)
			}
		}
		if len(r.provider.Requests()) > r.asked {
			t.Error("a bad request reached the provider")
		}
	})
	refuses("a skipped consent", func(t *testing.T, r *signinGateway) {
		client := r.NewID()
		page := r.Get(r.AuthorizeURL(client))
		other := idptest.NewBrowser(t, r.network)

		r.ExpectStop(other.Decide(page, "allow"))
		other.Get(r.AuthorizeURL(client)) // now with a cookie of its own
		r.ExpectStop(other.Decide(page, "allow"))
		r.ExpectStop(r.Decide(page, "allow", "Origin", "https://foreign.test", "Sec-Fetch-Site", "cross-site"))
		r.ExpectStop(r.Post(r.Endpoints+"/consent", url.Values{"decision": {"allow"}}))
		if got := r.Get(r.Endpoints + "/consent?decision=allow").Status; got != http.StatusMethodNotAllowed {
			t.Errorf("consent by GET gave %d", got)
		}
		if got := r.Decide(page, "deny").Returned().Get("error"); got != "access_denied" {
			t.Errorf("denying gave %q", got)
		}
		if len(r.provider.Requests()) > r.asked {
			t.Fatal("the provider was reached without consent")
		}

		// The page's own sealed request is no state for the callback.
		_, sealed, _ := strings.Cut(page.Body, `name="request" value="`)
		sealed, _, _ = strings.Cut(sealed, `"`)
		r.ExpectStop(r.Get(r.Endpoints + "/callback?code=x&state=" + sealed))

		// One person's approval does not carry over to another's browser.
		r.Decide(page, "allow")
		r.ExpectStop(other.Get(r.Visited[0]))

		if again := r.Get(r.AuthorizeURL(client)); !strings.Contains(again.Body, "Allow and sign in") {
			t.Error("a second sign-in is not asked about")
		}
	})
	refuses("markup in a client's name", func(t *testing.T, r *signinGateway) {
		client := r.Register("<img src=x onerror=alert(1)>\u202e\n\"Co\"", "none", idptest.ReturnTo).Field("client_id")
		page := r.Get(r.AuthorizeURL(client, "scope", "<b>"))
		for _, want := range []string{"&lt;img src=x onerror=alert(1)&gt; &#34;Co&#34;", "<code>&lt;b&gt;</code>", idptest.ReturnTo, "not verified"} {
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
	})
	refuses("a code without its client or verifier", func(t *testing.T, r *signinGateway) {
		client := r.NewID()
		code := r.Approve(client).Get("code")
		for _, tt := range []struct{ name, value, want string }{
			{"code_verifier", "", "invalid_grant"},
			{"code_verifier", strings.Repeat("w", 43), "invalid_grant"},
			{"code_verifier", idptest.Challenge, "invalid_grant"},
			{"client_id", r.NewID(), "invalid_grant"}, // with the very same metadata
			{"client_id", "unknown", "invalid_client"},
			{"client_id", "", "invalid_client"},
			{"redirect_uri", "http://127.0.0.1:8888/callback", "invalid_grant"},
			{"resource", "https://other.test/mcp", "invalid_target"},
			{"code", r.provider.Requests()[r.asked].Get("state"), "invalid_grant"},
			{"grant_type", "client_credentials", "unsupported_grant_type"},
		} {
			r.Expect(r.Exchange(client, code, tt.name, tt.value), tt.want)
		}
		r.Expect(r.Exchange(client, code), "") // none of that has spent it
	})
	refuses("a reused code", func(t *testing.T, r *signinGateway) {
		client := r.NewID()
		_, other := r.SignIn(client)
		code := r.Approve(client).Get("code")
		token := r.Expect(r.Exchange(client, code), "").Field("refresh_token")

		// Whoever has merely seen the code cannot end it.
		r.Expect(r.Exchange(client, code, "code_verifier", strings.Repeat("w", 43)), "invalid_grant")
		token = r.Expect(r.Refresh(client, token), "").Field("refresh_token")

		r.Expect(r.Exchange(client, code), "invalid_grant")
		r.Expect(r.Refresh(client, token), "invalid_grant")
		r.Expect(r.Refresh(client, other), "")
	})
	refuses("a confidential client without its secret", func(t *testing.T, r *signinGateway) {
		registered := r.Register("Server", "", idptest.ReturnTo)
		r.ExpectStop(r.Get(r.AuthorizeURL("studio")))

		for _, c := range []struct{ id, secret, uri string }{
			{registered.Field("client_id"), registered.Field("client_secret"), idptest.ReturnTo},
			{"studio", "a+b c", copilot},
		} {
			code := r.Approve(c.id, "redirect_uri", c.uri).Get("code")
			for _, wrong := range []string{"", "wrong", r.Register("Other", "", idptest.ReturnTo).Field("client_secret")} {
				r.Expect(r.Exchange(c.id, code, "redirect_uri", c.uri, "client_secret", wrong), "invalid_client")
			}
			token := r.Expect(r.Exchange(c.id, code, "redirect_uri", c.uri, "client_secret", c.secret), "").Field("refresh_token")
			r.Expect(r.Refresh(c.id, token), "invalid_client")
			for password, want := range map[string]string{c.secret: "", url.QueryEscape(c.secret): "", "wrong": "invalid_client"} {
				basic := "Basic " + base64.StdEncoding.EncodeToString([]byte(c.id+":"+password))
				r.Expect(r.Post(r.Endpoints+"/token", url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token}}, "Authorization", basic), want)
			}
		}
	})
	refuses("another client's refresh token", func(_ *testing.T, r *signinGateway) {
		client := r.NewID()
		_, token := r.SignIn(client)
		r.Expect(r.Refresh(r.NewID(), token), "invalid_grant")
		r.Expect(r.Refresh(client, token), "")
	})
	refuses("a token for another audience", func(t *testing.T, r *signinGateway) {
		foreign := provider.Claims([]string{"read"}, "https://other.test/mcp")
		if got, err := r.replicas[0].As(provider.Token(foreign)).Post(listTools); got.Status != http.StatusUnauthorized {
			t.Errorf("got %+v, %v", got, err)
		}
		usual, client := provider.Claims, r.NewID()
		defer func() { provider.Claims = usual }()
		provider.Claims = func([]string, string) jwttest.Claims { return foreign }
		r.Expect(r.Exchange(client, r.Approve(client).Get("code")), "server_error")
	})
}

func TestTheUsualClientsRegister(t *testing.T) {
	const studio = "https://global.consent.azure-apim.net/redirect/a-connector"
	usual := []string{
		"https://claude.ai/api/mcp/auth_callback", "https://vscode.dev/redirect", "cursor://anysphere.cursor-mcp/oauth/callback",
		"https://chatgpt.com/connector_platform_oauth_redirect", "http://localhost:33418/",
	}
	provider := idptest.OIDC(t)
	for option, allowed := range map[string][]string{"": usual, "redirect_uris copilot_studio": {studio}} {
		r := startSignin(t, provider, 1, harness.Config{MCP: oidcSignin(provider, option) + idleBackend})
		for _, uri := range append(usual, studio) { // the browser follows none of them
			client := r.Register("Assistant", "none", uri).Field("client_id")
			if (client != "") != slices.Contains(allowed, uri) {
				t.Errorf("with %q, %s got the id %q", option, uri, client)
			} else if client != "" {
				back := r.Approve(client, "redirect_uri", uri)
				if back.Get("iss") != idptest.Gateway || back.Get("state") != idptest.State {
					t.Errorf("%s got %.100v", uri, back)
				}
				r.Expect(r.Exchange(client, back.Get("code"), "redirect_uri", uri), "")
			}
		}
	}
}

func TestTheListInXSSecurityIsHonoured(t *testing.T) {
	const ours = "https://portal.apps.example.test/oauth/done"
	provider := idptest.OIDC(t)
	r := startSignin(t, provider, 1, harness.Config{
		MCP:   oidcSignin(provider, "xs_security security.json") + idleBackend,
		Files: map[string]string{"security.json": `{"oauth2-configuration":{"redirect-uris":["https://*.apps.example.test/**"]}}`},
	})
	client := r.Register("Portal", "none", ours).Field("client_id")
	r.Expect(r.Exchange(client, r.Approve(client, "redirect_uri", ours).Get("code"), "redirect_uri", ours), "")
	for _, uri := range []string{idptest.ReturnTo, "https://claude.ai/api/mcp/auth_callback", "https://a.b.apps.example.test/"} {
		if page := r.Register("Other", "none", uri); page.Field("error") != "invalid_redirect_uri" {
			t.Errorf("%s got %s", uri, page.Body)
		}
	}
}

func TestSignInOnAMovedPath(t *testing.T) {
	const moved = idptest.Gateway + "/mcp-oauth"
	provider := idptest.OIDC(t)
	r := startSignin(t, provider, 1, harness.Config{MCP: oidcSignin(provider, "path /mcp-oauth") + idleBackend})
	r.Endpoints, provider.Callback = moved, moved+"/callback"
	client := r.NewID()
	back := r.Approve(client)
	if back.Get("iss") != moved {
		t.Errorf("the answer's iss is %q", back.Get("iss"))
	}
	refresh := r.Expect(r.Exchange(client, back.Get("code")), "").Field("refresh_token")
	r.replicas[0].As(r.Expect(r.Refresh(client, refresh), "").Field("access_token")).RPC("ping", "{}")
}

func TestWithoutSignInClientsAreSentToTheProvider(t *testing.T) {
	issuer := jwttest.New(t)
	g := harness.Start(t, harness.Config{MCP: issuer.AuthBlock() + idleBackend, Site: "respond ingress"})
	wantAll(t, g.Get(g.URL+"/.well-known/oauth-protected-resource/mcp").Body, `"authorization_servers":["`+issuer.URL+`"]`)
	wantAll(t, g.Get(g.URL+"/oauth/authorize").Body, "ingress")
}

func TestSignInAtEachProvider(t *testing.T) {
	// Each returns its auth block and its binding, if any.
	for name, start := range map[string]func(*testing.T, *logontest.System) (*idptest.Provider, string, string){
		"oidc": func(t *testing.T, _ *logontest.System) (*idptest.Provider, string, string) {
			p := idptest.OIDC(t)
			return p, oidcSignin(p, ""), "{}"
		},
		"entra": func(t *testing.T, _ *logontest.System) (*idptest.Provider, string, string) {
			p := idptest.Entra(t)
			return p, entraSignin(p), "{}"
		},
		"xsuaa": func(t *testing.T, _ *logontest.System) (*idptest.Provider, string, string) {
			p, credentials := idptest.XSUAA(t)
			return p, "auth xsuaa {\nscope read\nsignin\n}", idptest.Services("xsuaa", credentials)
		},
		"xsuaa with X.509": func(t *testing.T, s *logontest.System) (*idptest.Provider, string, string) {
			p, credentials := idptest.XSUAA(t)
			mutual, client := httptest.NewUnstartedServer(p.Mux), s.ClientCA.Issue(p.ClientID)
			mutual.TLS = s.CA.Server(s.ClientCA)
			mutual.TLS.ClientAuth = tls.RequireAndVerifyClientCert
			mutual.StartTLS()
			t.Cleanup(mutual.Close)
			delete(credentials, "clientsecret")
			credentials["certurl"], credentials["certificate"], credentials["key"] = mutual.URL, client.CertPEM, client.KeyPEM
			return p, "auth xsuaa {\nsignin\ntls {\nca server-ca.pem\n}\n}", idptest.Services("xsuaa", credentials)
		},
		"ias": func(t *testing.T, _ *logontest.System) (*idptest.Provider, string, string) {
			p, credentials := idptest.IAS(t)
			return p, "auth ias {\nsignin\n}", idptest.Services("identity", credentials)
		},
	} {
		t.Run(name, func(t *testing.T) {
			system := logontest.NewSystem(t)
			provider, auth, services := start(t, system)
			files := systemFiles(system)
			files["users.yaml"] = "alice: ASMITH\n" + idptest.EntraUser + ": ASMITH"
			r := startSignin(t, provider, 1, harness.Config{
				MCP:   auth + whoBackend("s4", "url "+system.URL, "user_map users.yaml", "credentials user_certificate {\nca user-ca.pem\n}"),
				Files: files, Env: []string{"VCAP_SERVICES=" + services},
			})
			client, g := r.NewID(), r.replicas[0]
			first, refresh := r.SignIn(client, "scope", "offline_access")
			second := r.Expect(r.Refresh(client, refresh), "").Field("access_token")
			for _, token := range []string{first, second} {
				wantUser(t, g.As(token), "s4", "ASMITH")
			}
			harness.Await(t, "the audit lines", func() bool { return len(g.Audit()) == 2 })
			if got := g.Audit()[1].Get("client").Str; got != "Assistant (http://127.0.0.1)" {
				t.Errorf("the audit log calls the client %q", got)
			}
		})
	}
}

var challengedScope = regexp.MustCompile(`scope="([^"]*)"`)

// wantChallenge calls a tool through each entrance, and returns WWW-Authenticate.
func wantChallenge(t *testing.T, c *harness.Client, tool string, status int, words ...string) (challenge string) {
	t.Helper()
	for _, member := range entrances {
		got, err := c.Post(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{` + member + `,"name":"` + tool + `"}}`)
		if got.Status != status {
			t.Fatalf("%s: got %+v, %v", tool, got, err)
		}
		challenge = got.Header.Get("WWW-Authenticate")
		wantAll(t, challenge, words...)
	}
	return challenge
}

// The client does what MCP clients do with a challenge: it tries a refresh, and
// then signs in with the challenge's scopes.
func TestChallengesLeadToATokenThatWorks(t *testing.T) {
	entra := idptest.Entra(t)
	system := logontest.NewSystem(t, entra.Issuer)
	usual := entra.Claims
	entra.Claims = func(scopes []string, resource string) jwttest.Claims {
		claims := usual(scopes, resource)
		claims["sub"] = "needs-mfa"
		return claims
	}
	methods, files := namedUserMethods(entra.Issuer, system), systemFiles(system)
	files["api.json"] = `{"server":{"name":"erp"},"apis":[{"name":"erp","destination":"ERP","pathPrefix":"/public","entitySets":[
		{"entitySet":"Payments","keys":[],"operations":{"list":{"enabled":true,"requiredScope":"pay"}}}]}]}`
	r := startSignin(t, entra, 2, harness.Config{Files: files, MCP: entraSignin(entra) +
		"api_config api.json {\nurl " + system.URL + "\ntls {\nca server-ca.pem\n}\n}" +
		whoBackend("obo", "url "+system.URL, methods["on_behalf_of"]) + whoBackend("saml", "url "+system.URL, methods["saml_bearer"]) +
		whoBackend("open", "url "+system.URL+"/public") + `
		role everybody {
			read erp *
			read obo *
			read saml *
			read open whoami
		}
		role manager {
			when scp manage
			when roles Manager
			read open *
			write open *
			write obo *
			read obo *
		}
		role misnamed {
			when scope read
			read open *
			write open *
		}
		role editor {
			when scp edit
			read open *
			write open *
		}`,
	})
	claims := `claims="` + base64.StdEncoding.EncodeToString([]byte(logontest.Claims)) + `"`
	for _, c := range []struct {
		tool   string
		status int
		words  []string
	}{
		{"Payments_list", http.StatusForbidden, []string{`error="insufficient_scope"`, `scope="read pay"`}},
		{"open_touch", http.StatusForbidden, []string{`error="insufficient_scope"`, `scope="read edit"`}},
		{"obo_whoami", http.StatusUnauthorized, []string{`error="insufficient_claims"`, claims}},
		{"saml_whoami", http.StatusUnauthorized, []string{`error="insufficient_claims"`, claims}},
	} {
		client := r.NewID()
		access, refresh := r.SignIn(client)
		challenge := wantChallenge(t, r.replicas[0].As(access), c.tool, c.status, append(c.words, `resource_metadata="`+idptest.Gateway)...)
		for range r.replicas {
			r.Expect(r.Refresh(client, refresh), "invalid_grant")
		}
		access, _ = r.SignIn(client, "scope", challengedScope.FindStringSubmatch(challenge)[1])
		r.replicas[1].As(access).OK(c.tool, `{}`)
	}

	// No scope makes a manager, and an application cannot sign in again.
	user, _ := r.SignIn(r.NewID())
	r.replicas[0].As(user).Fail("obo_touch", `{}`, mcp.Forbidden, "None of your roles")
	daemon := usual(nil, "")
	daemon["scp"], daemon["idtyp"], daemon["roles"] = nil, "app", []string{"read"}
	r.replicas[0].As(entra.Token(daemon)).Fail("Payments_list", `{}`, mcp.Forbidden, "pay")
}

// The gateway accepts XSUAA's tokens for a minute longer than a token endpoint
// does, and many clients refresh only when they get a 401.
func TestATokenThatHasJustExpiredIsRefreshed(t *testing.T) {
	xsuaa, credentials := idptest.XSUAA(t)
	system := logontest.NewSystem(t, xsuaa.Issuer)
	r := startSignin(t, xsuaa, 1, harness.Config{
		MCP:   "auth xsuaa {\nsignin\n}" + whoBackend("s4", "url "+system.URL, namedUserMethods(xsuaa.Issuer, system)["jwt_bearer"]),
		Files: systemFiles(system), Env: []string{"VCAP_SERVICES=" + idptest.Services("xsuaa", credentials)},
	})
	usual, client, g := xsuaa.Claims, r.NewID(), r.replicas[0]
	xsuaa.Claims = func(scopes []string, resource string) jwttest.Claims {
		claims := usual(scopes, resource)
		claims["exp"] = time.Now().Unix() - 1
		return claims
	}
	expired, refresh := r.SignIn(client)
	xsuaa.Claims = usual

	// An exchanged token ends with the one that it was made from.
	claims, ends := usual(nil, ""), time.Now().Unix()+3
	claims["exp"] = ends
	brief := g.As(xsuaa.Token(claims))
	wantUser(t, brief, "s4", "ALICE@EXAMPLE.COM")
	harness.Await(t, "the token's end", func() bool { return time.Now().Unix() > ends })
	wantChallenge(t, brief, "s4_whoami", http.StatusUnauthorized, `error="invalid_token"`)

	challenge := wantChallenge(t, g.As(expired), "s4_whoami", http.StatusUnauthorized, `error="invalid_token"`)
	if strings.Contains(challenge, "interaction") {
		t.Errorf("the user is sent to sign in: %s", challenge)
	}
	wantUser(t, g.As(r.Expect(r.Refresh(client, refresh), "").Field("access_token")), "s4", "ALICE@EXAMPLE.COM")
}

func TestOneAddressCannotFloodTheProviderOrHoldUpOthers(t *testing.T) {
	provider := idptest.OIDC(t)
	publisher := httptest.NewTLSServer(http.NotFoundHandler())
	defer publisher.Close()
	r := startSignin(t, provider, 1, harness.Config{MCP: oidcSignin(provider, "") + idleBackend})
	client := r.NewID()
	_, refresh := r.SignIn(client)
	_, looping := r.SignIn(client)
	madeUp := r.Get(r.Endpoints + "/callback?code=made-up&state=" + provider.Requests()[0].Get("state")).Returned().Get("code")
	for what, send := range map[string]func() *idptest.Page{
		"made-up codes": func() *idptest.Page { return r.Exchange(client, madeUp) },
		"documents":     func() *idptest.Page { return r.Get(r.AuthorizeURL(publisher.URL + "/client.json")) },
		"refreshes":     func() *idptest.Page { return r.Refresh(client, looping) },
	} {
		sent, page := 1, send()
		for ; page.Status != http.StatusTooManyRequests && sent < 300; sent++ {
			page = send()
		}
		if sent < 50 || page.Header.Get("Retry-After") == "" {
			t.Errorf("after %d %s: got %d %.200s", sent, what, page.Status, page.Body)
		}
	}
	r.replicas[0].AwaitLog("sign-in is limiting requests")
	r.Expect(r.Refresh(client, refresh), "")
	r.address = "192.0.2.2"
	code := r.Approve(client).Get("code")
	// An assistant's servers redeem the codes of all its users, the stranger's too.
	r.address = "192.0.2.1"
	r.Expect(r.Exchange(client, code), "")
}

func TestManyUsersSignInAndRefreshFromOneAddress(t *testing.T) {
	provider := idptest.OIDC(t)
	r := startSignin(t, provider, 1, harness.Config{MCP: oidcSignin(provider, "") + idleBackend})
	client := r.NewID()
	for i := 0; i < 100 && !t.Failed(); i++ {
		_, refresh := r.SignIn(client)
		for range 5 {
			refresh = r.Expect(r.Refresh(client, refresh), "").Field("refresh_token")
		}
	}
}
