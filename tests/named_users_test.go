package tests

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/logontest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// systemFiles are what whoBackend and namedUserMethods refer to.
func systemFiles(s *logontest.System) map[string]string {
	gateway := s.ClientCA.Issue("gateway")
	return map[string]string{
		"who.json": logontest.Spec, "server-ca.pem": s.CA.CertPEM,
		"user-ca.pem": s.ClientCA.CertPEM + s.ClientCA.KeyPEM, "gateway.pem": gateway.CertPEM + gateway.KeyPEM,
	}
}

// whoBackend has the tools NAME_whoami and NAME_touch, for a logontest.System.
func whoBackend(name string, options ...string) string {
	return fmt.Sprintf("\nbackend openapi %s {\nspec who.json\noperations *\nwrite touch\nconfirm off\nprefix %[1]s\ntls {\nca server-ca.pem\n}\n%s\n}\n",
		name, strings.Join(options, "\n"))
}

func wantUser(t *testing.T, c *harness.Client, backend, user string) {
	t.Helper()
	if got := c.OK(backend+"_whoami", `{}`).Get("data.user").Str; got != user {
		t.Errorf("%s sees %q, want %q", backend, got, user)
	}
}

// namedUserMethods returns the options of each way to log on as the caller.
func namedUserMethods(issuer *jwttest.Issuer, s *logontest.System) map[string]string {
	client := func(head, url, more string) string {
		return fmt.Sprintf("%s {\ntoken_url %s\nclient_id gateway\nclient_secret %s\n%s\n}", head, url, logontest.Password, more)
	}
	return map[string]string{
		"on_behalf_of":   client("credentials on_behalf_of", issuer.URL+"/entra", "scope s4/.default"),
		"token_exchange": client("credentials token_exchange", issuer.URL+"/rfc8693", "param audience s4"),
		"jwt_bearer":     client("credentials jwt_bearer", issuer.URL+"/xsuaa", ""),
		"saml_bearer":    client("credentials saml_bearer", s.URL+"/sap/bc/sec/oauth2/token", client("assertion", issuer.URL+"/entra", "scope s4/.default")),
		"handshake":      "credentials user_certificate {\nca user-ca.pem\n}",
		"forwarded":      "credentials user_certificate {\nca user-ca.pem\nforward\n}\ntls {\nclient_certificate gateway.pem\n}",
	}
}

func TestFiftyUsersMakeFiveThousandCallsEachAsThemselves(t *testing.T) {
	const users, callsEach = 50, 100
	issuer := jwttest.New(t)
	system := logontest.NewSystem(t, issuer)
	methods := namedUserMethods(issuer, system)
	config := harness.Config{MCP: issuer.AuthBlock(), Files: systemFiles(system)}
	for name, options := range methods {
		config.MCP += whoBackend(name, options, "url "+system.URL, "user_map users.yaml", "metadata_credentials basic TECH "+logontest.Password)
	}
	for i := range users {
		config.Files["users.yaml"] += fmt.Sprintf("user%d: USER%[1]d\n", i)
	}
	g := harness.Start(t, config)
	clients := make([]*harness.Client, users)
	for i := range clients {
		clients[i] = g.As(issuer.Token(jwttest.Claims{"sub": fmt.Sprint("user", i)}))
	}

	for name, options := range methods {
		t.Run(name, func(t *testing.T) {
			system.Calls.Store(0)
			system.Resumed.Store(0)
			system.Grants.Store(0)
			var workers sync.WaitGroup
			for worker := range users {
				workers.Go(func() {
					for i := range callsEach {
						user, tool := (worker+i*7)%users, "_whoami"
						if i%users == worker {
							tool = "_touch"
						}
						if got, err := clients[user].Do(name+tool, `{}`); got.Get("data.user").Str != fmt.Sprint("USER", user) {
							t.Errorf("user%d got %s, %v", user, got.Raw, err)
							return
						}
					}
				})
			}
			workers.Wait()

			// Neither of these falls back to the technical user.
			g.In(t).As(issuer.Token(jwttest.Claims{"sub": "unmapped"})).Fail(name+"_whoami", `{}`, mcp.Forbidden, "user map")
			g.In(t).As(issuer.Token(jwttest.Claims{"sub": "user1", "client_id": "user1"})).Fail(name+"_whoami", `{}`, mcp.Forbidden, "Sign in as a user")

			calls, resumed, grants := system.Calls.Load(), system.Resumed.Load(), system.Grants.Load()
			if calls != users*callsEach || resumed < calls*9/10 || grants != users*int64(strings.Count(options, "token_url")) {
				t.Errorf("%d calls, %d of them in a session, and %d token requests", calls, resumed, grants)
			}
		})
	}
}

func TestLimitOfLogonsAndSessionsThatAreKept(t *testing.T) {
	if testing.Short() || !harness.MemoryIsMeasurable() {
		t.Skip("it signs 10,200 tokens, and runs with the other limits, without the race detector")
	}
	const kept, beyond, workers = 10_000, 200, 8
	issuer := jwttest.New(t)
	system := logontest.NewSystem(t, issuer)
	g := harness.Start(t, harness.Config{Files: systemFiles(system),
		MCP: issuer.AuthBlock() + whoBackend("s4", "url "+system.URL, namedUserMethods(issuer, system)["jwt_bearer"])})
	tokens := make([]string, kept+beyond)
	for i := range tokens {
		tokens[i] = issuer.Token(jwttest.Claims{"sub": fmt.Sprint("user", i)})
	}
	callEach := func() {
		system.Grants.Store(0)
		system.Resumed.Store(0)
		var all sync.WaitGroup
		for worker := range workers {
			all.Go(func() {
				for i := worker; i < len(tokens); i += workers {
					if got, err := g.As(tokens[i]).Do("s4_whoami", `{}`); got.Get("data.user").Str != fmt.Sprint("USER", i) {
						t.Errorf("user%d got %s, %v", i, got.Raw, err)
						return
					}
				}
			})
		}
		all.Wait()
	}
	callEach()
	callEach()
	if grants, resumed := system.Grants.Load(), system.Resumed.Load(); grants < beyond || grants >= kept || resumed > kept || resumed == 0 {
		t.Errorf("when %d users came again, there were %d token requests and %d calls in a session", len(tokens), grants, resumed)
	}
}

func TestTheTechnicalUserReadsOnlyTheDescription(t *testing.T) {
	issuer := jwttest.New(t)
	system := logontest.NewSystem(t, issuer)
	config := harness.Config{MCP: "auth none\n", Files: systemFiles(system)}
	methods := namedUserMethods(issuer, system)
	for name, options := range methods {
		backend := whoBackend(name, options, "url "+system.URL, "user_claim upn", "metadata_credentials basic TECH "+logontest.Password)
		config.MCP += strings.Replace(backend, "who.json", system.URL+"/spec", 1)
	}
	g := harness.Start(t, config)
	for name := range methods {
		g.Fail(name+"_whoami", `{}`, mcp.Forbidden, "Sign in as a user")
	}
	if calls := system.Calls.Load(); calls > 0 {
		t.Errorf("%d calls reached the system", calls)
	}
}

func TestMetadataIsReadAsTheTechnicalUserAndRowsAsTheCaller(t *testing.T) {
	issuer := jwttest.New(t)
	system := logontest.NewSystem(t, issuer)
	config := harness.Config{MCP: issuer.AuthBlock(), Files: systemFiles(system)}
	methods := namedUserMethods(issuer, system)
	for name, options := range methods {
		config.MCP += fmt.Sprintf("backend odata %s {\nprefix %[1]s\nurl %s\ntls {\nca server-ca.pem\n}\nentity_sets *\nuser_map users.yaml\n%s\nmetadata_credentials basic TECH %s\n}\n",
			name, system.URL, options, logontest.Password)
	}
	config.Files["users.yaml"] = "alice: ALICE"
	g := harness.Start(t, config)
	for name := range methods {
		const key = `{"key":{"user":"me"}}`
		if got := g.As(issuer.Token(nil)).OK(name+"_Logons_get", key).Get("data.user").Str; got != "ALICE" {
			t.Errorf("%s sees %q", name, got)
		}
		g.As(issuer.Token(jwttest.Claims{"sub": "unmapped"})).Fail(name+"_Logons_get", key, mcp.Forbidden, "user map")
	}
}

func TestWhoTheNamedUserIs(t *testing.T) {
	staff, partners := jwttest.New(t), jwttest.New(t)
	system := logontest.NewSystem(t, staff, partners)
	methods, url := namedUserMethods(staff, system), "url "+system.URL
	config := harness.Config{Files: systemFiles(system), MCP: strings.Replace(staff.AuthBlock(), "oidc", "oidc staff", 1) +
		strings.Replace(partners.AuthBlock(), "oidc", "oidc partners", 1) +
		whoBackend("exchanged", url, methods["jwt_bearer"]) +
		whoBackend("claimed", url, methods["handshake"], "user_claim upn") +
		whoBackend("mapped", url, methods["handshake"], "user_map users.yaml") +
		whoBackend("locked", url, strings.Replace(methods["saml_bearer"], logontest.Password, "wrong", 1)),
	}
	config.Files["users.yaml"] = "staff: {alice: BEFORE, bob: BOB}"
	g := harness.Start(t, config)
	as := func(issuer *jwttest.Issuer, claims jwttest.Claims) *harness.Client { return g.As(issuer.Token(claims)) }

	// All three have the subject alice.
	wantUser(t, as(staff, jwttest.Claims{"user_name": "first"}), "exchanged", "FIRST")
	wantUser(t, as(partners, jwttest.Claims{"user_name": "other-issuer"}), "exchanged", "OTHER-ISSUER")
	wantUser(t, as(staff, jwttest.Claims{"user_name": "other-tenant", "tid": "other"}), "exchanged", "OTHER-TENANT")

	wantUser(t, as(staff, jwttest.Claims{"upn": "zoë, CN=DDIC"}), "claimed", "zoë, CN=DDIC")
	for _, upn := range []any{nil, "", []string{"ONE", "TWO"}, "A\x00B"} {
		as(staff, jwttest.Claims{"upn": upn}).Fail("claimed_whoami", `{}`, mcp.Forbidden, "claim upn")
	}

	for _, application := range []jwttest.Claims{
		{"sub": "id", "oid": "id", "azpacr": "1"},   // Entra v2, where idtyp is optional
		{"sub": "id", "oid": "id", "appidacr": "2"}, // and v1
		{"sub": "system:serviceaccount:a:b", "kubernetes.io": jwttest.Claims{}},
	} {
		as(staff, application).Fail("exchanged_whoami", `{}`, mcp.Forbidden, "Sign in as a user")
	}
	wantUser(t, as(staff, jwttest.Claims{"sub": "person", "oid": "person", "azpacr": "1", "scp": "read"}), "exchanged", "PERSON")

	alice, bob := as(staff, nil), as(staff, jwttest.Claims{"sub": "bob"})
	wantUser(t, alice, "mapped", "BEFORE")
	wantUser(t, bob, "mapped", "BOB")
	as(partners, nil).Fail("mapped_whoami", `{}`, mcp.Forbidden, "user map")
	harness.WriteFile(t, g.Dir, "users.yaml", `{"staff": {"alice": "AFTER"}}`)
	harness.Await(t, "the new name", func() bool { return alice.OK("mapped_whoami", `{}`).Get("data.user").Str == "AFTER" })
	bob.Fail("mapped_whoami", `{}`, mcp.Forbidden, "user map")

	// ABAP's OAuth client is a user, whom ten callers with a wrong secret would lock.
	system.Grants.Store(0)
	for i := range 10 {
		as(staff, jwttest.Claims{"sub": fmt.Sprint("user", i)}).Fail("locked_whoami", `{}`, mcp.BackendAuth)
	}
	if tries := system.Grants.Load() - 10; tries != 1 { // each caller got an assertion
		t.Errorf("the secret was tried %d times", tries)
	}
}

func TestReplicasShareEachUsersLogonWithThatUserOnly(t *testing.T) {
	issuer, redis := jwttest.New(t), miniredis.RunT(t)
	system := logontest.NewSystem(t, issuer)
	config := harness.Config{Files: systemFiles(system), MCP: issuer.AuthBlock() +
		"secret " + strings.Repeat("s", 32) + "\nstore redis redis://" + redis.Addr() +
		whoBackend("s4", "url "+system.URL, namedUserMethods(issuer, system)["token_exchange"]),
	}
	tokens := map[string]string{
		"ALICE": issuer.Token(nil), "BOB": issuer.Token(jwttest.Claims{"sub": "bob"}),
		"OTHER-TENANT": issuer.Token(jwttest.Claims{"user_name": "other-tenant", "tid": "other"}),
	}
	for range 2 {
		g := harness.Start(t, config)
		for user, token := range tokens {
			wantUser(t, g.As(token), "s4", user)
		}
	}
	if grants := system.Grants.Load(); grants != 3 {
		t.Errorf("%d token requests for 3 users", grants)
	}
}

func TestSAMLBearerAtSuccessFactors(t *testing.T) {
	issuer := jwttest.New(t)
	system := logontest.NewSystem(t, issuer)
	g := harness.Start(t, harness.Config{Files: systemFiles(system), MCP: issuer.AuthBlock() + whoBackend("hr", "url "+system.URL, `
		credentials saml_bearer {
			assertion {
				token_url `+issuer.URL+`/entra
				client_id gateway
				client_secret `+logontest.Password+`
				scope s4/.default
			}
			token_url `+system.URL+`/oauth/token
			client_id api-key
			param company_id acme
		}`)})
	for _, user := range []string{"alice", "bob"} {
		wantUser(t, g.As(issuer.Token(jwttest.Claims{"sub": user})), "hr", strings.ToUpper(user))
	}
}

func TestOnlyAUsersOwnLogonLeadsToAChallenge(t *testing.T) {
	issuer := jwttest.New(t)
	system := logontest.NewSystem(t, issuer)
	issuer.Mux.HandleFunc("POST /blocked", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprintf(w, `{"error":"invalid_grant","error_codes":[53003],"claims":%q}`, logontest.Claims)
	})
	g := harness.Start(t, harness.Config{Files: systemFiles(system), MCP: issuer.AuthBlock() +
		whoBackend("named", "url "+system.URL, namedUserMethods(issuer, system)["on_behalf_of"]) +
		whoBackend("technical", "url "+system.URL, "credentials oauth2 {\ntoken_url "+issuer.URL+"/blocked\nclient_id gateway\n}"),
	})
	// The logon for a token that meets the demand does not serve one that does not.
	wantUser(t, g.As(issuer.Token(jwttest.Claims{"sub": "needs-mfa", "acrs": []string{"c1"}})), "named", "NEEDS-MFA")
	user := g.As(issuer.Token(jwttest.Claims{"sub": "needs-mfa"}))
	wantChallenge(t, user, "named_whoami", http.StatusUnauthorized, `error="insufficient_claims"`, base64.StdEncoding.EncodeToString([]byte(logontest.Claims)))
	user.Fail("technical_whoami", `{}`, mcp.BackendAuth, "administrator")
	g.AwaitLog("AADSTS53003")
}

func TestATokenURLMustBeEncrypted(t *testing.T) {
	config := func(more string) harness.Config {
		return harness.Config{Files: map[string]string{"who.json": logontest.Spec}, MCP: "auth none\nbackend openapi s4 {\nurl https://s4.invalid\nspec who.json\noperations *\n" +
			"credentials oauth2 {\ntoken_url http://sso.invalid/token\nclient_id gateway\n" + more + "\n}\n}"}
	}
	wantAll(t, harness.Refusal(t, config("")), "token_url", "use https", "allow_http")
	harness.Start(t, config("allow_http")) // and makes no call
}

func TestCaddysOwnCASignsForEachUser(t *testing.T) {
	var roots atomic.Pointer[x509.CertPool]
	abap := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"subject":"` + r.TLS.PeerCertificates[0].Subject.String() + `"}`))
	}))
	abap.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: abap.TLS.Certificates, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: roots.Load()}, nil
	}}
	abap.StartTLS()
	t.Cleanup(abap.Close)

	issuer := jwttest.New(t)
	config := harness.Config{
		MCP: issuer.AuthBlock() + `
			backend openapi s4 {
				url ` + abap.URL + `
				spec who.json
				operations *
				tls {
					ca abap.pem
				}
				user_map users.yaml
				credentials user_certificate {
					pki sap_users
					organization Acme
				}
			}`,
		Files: map[string]string{
			"who.json": logontest.Spec, "users.yaml": "alice: ASMITH\nbob: BJONES\n",
			"abap.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: abap.Certificate().Raw})),
		},
	}
	if refusal := harness.Refusal(t, config); !strings.Contains(refusal, "pki { ca sap_users }") {
		t.Errorf("an undeclared CA: %s", refusal)
	}
	config.Global = "pki {\nca sap_users\n}"
	g := harness.Start(t, config)

	pool := x509.NewCertPool()
	err := filepath.WalkDir(g.Dir, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, filepath.Join("sap_users", "root.crt")) {
			var root []byte
			root, err = os.ReadFile(path)
			pool.AppendCertsFromPEM(root)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	roots.Store(pool)

	for subject, user := range map[string]string{"alice": "ASMITH", "bob": "BJONES"} {
		result := g.As(issuer.Token(jwttest.Claims{"sub": subject})).OK("whoami", `{}`)
		if got := result.Get("data.subject").Str; got != "CN="+user+",O=Acme" {
			t.Errorf("%s is logged on as %q", subject, got)
		}
		harness.Await(t, user+" in the audit log", func() bool {
			lines := g.Audit()
			return len(lines) > 0 && strings.Contains(lines[len(lines)-1].Raw, user)
		})
	}
	g.As(issuer.Token(jwttest.Claims{"sub": "mallory"})).Fail("whoami", `{}`, mcp.Forbidden, "user map")
	if out, err := g.Command("mcp", "tools", "--config", "Caddyfile").CombinedOutput(); err != nil || !strings.Contains(string(out), "whoami") {
		t.Errorf("caddy mcp tools: %v\n%s", err, out)
	}
}
