package bearer

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

func TestChallenges(t *testing.T) {
	issuer := jwttest.New(t)
	r := newRig(t, "auth oidc {; issuer %s; scope read; }", issuer.URL)
	testkit.Equal(t, "no token", r.refused("", 401, "no bearer token"), `Bearer `+metadata+`, scope="read"`)
	testkit.Equal(t, "bad token", r.refused("n0nsense", 401, "not a signed JWT"), `Bearer error="invalid_token", `+metadata+`, scope="read"`)
	testkit.Equal(t, "too little", r.refused(issuer.Token(nil), 403, "lacks the scope read"), `Bearer error="insufficient_scope", `+metadata+`, scope="read"`)

	user := r.admit(issuer.Token(claims{"scope": `openid read audit a"b`}))
	daemon := r.admit(issuer.Token(claims{"scope": "read", "sub": "test-client"}))
	for _, tt := range []struct {
		caller    *mcp.Caller
		challenge mcp.Challenge
		status    int
		header    string
	}{
		{user, mcp.Challenge{Scopes: []string{"write", "admin"}}, 403, `Bearer error="insufficient_scope", ` + metadata + `, scope="read audit write"`},
		{user, mcp.Challenge{Claims: `{"a":1}`}, 401, `Bearer error="insufficient_claims", ` + metadata + `, scope="read audit", claims="eyJhIjoxfQ=="`},
		{user, mcp.Challenge{}, 401, `Bearer error="invalid_token", ` + metadata + `, scope="read audit"`},
		{daemon, mcp.Challenge{Scopes: []string{"write"}}, 0, ""},
		{anonymous, mcp.Challenge{Scopes: []string{"write"}}, 0, ""},
	} {
		header := http.Header{}
		testkit.Equal(t, "status", r.Challenge(header, tt.caller, &tt.challenge), tt.status)
		testkit.Equal(t, "challenge", header.Get("WWW-Authenticate"), tt.header)
	}
}

func TestAuthorizationHeader(t *testing.T) {
	issuer := jwttest.New(t)
	r, token := newRig(t, "%s", issuer.AuthBlock()), issuer.Token(nil)
	for header, want := range map[string]bool{"bearer  T": true, "Basic T": false, "T": false, "Bearer T T": false, "Bearer T,Bearer T": false, "Bearer ": false} {
		asked := request("")
		asked.URL.RawQuery = "access_token=" + token
		asked.Header["Authorization"] = strings.Split(strings.ReplaceAll(header, "T", token), ",")
		_, ok := r.Admit(httptest.NewRecorder(), asked)
		testkit.Equal(t, header, ok, want)
	}
}

func TestSeveralProviders(t *testing.T) {
	staff, partners := jwttest.New(t), jwttest.New(t)
	r := newRig(t, `auth oidc staff {; issuer %s; scope a; }; auth oidc batch {; issuer %[1]s; audience batch; }
		auth oidc partners {; issuer %s; scope b; signin {; client_id gateway; }; }`, staff.URL, partners.URL)

	first, second := r.admit(staff.Token(claims{"scope": "a"})), r.admit(partners.Token(claims{"scope": "b"}))
	testkit.Equal(t, "blocks", first.Auth+" "+second.Auth+" "+r.admit(staff.Token(claims{"aud": "batch"})).Auth, "staff partners batch")
	testkit.Equal(t, "one caller for the same subject", first.ID() == second.ID(), false)
	r.refused(partners.Token(claims{"iss": staff.URL, "scope": "a"}), 401, "signature is wrong")
	testkit.Equal(t, "the scope is the token's own issuer's", strings.HasSuffix(r.refused(staff.Token(nil), 403, "staff"), `scope="a"`), true)

	for _, path := range []string{metadataPath + "/mcp", metadataPath} {
		w := httptest.NewRecorder()
		r.Public(path).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://false.test"+path, nil))
		testkit.Equal(t, path, w.Body.String(), `{"authorization_servers":["https://mcp.test","`+staff.URL+
			`"],"bearer_methods_supported":["header"],"resource":"https://mcp.test/mcp","scopes_supported":["b"]}`+"\n")
	}
	testkit.Equal(t, "another resource's metadata", r.Public(metadataPath+"/other"), nil)
}

func TestReloadKeepsKeysAndTokens(t *testing.T) {
	issuer := jwttest.New(t)
	token := issuer.Token(nil)
	old := newRig(t, "%s", issuer.AuthBlock())
	caller := old.admit(token)

	reloaded := newRig(t, "%s", issuer.AuthBlock())
	old.unload()
	testkit.Equal(t, "the remembered caller", reloaded.admit(token), caller)
	reloaded.admit(issuer.Token(claims{"sub": "bob"}))
	testkit.Equal(t, "key fetches", issuer.KeyFetches(), 1)

	// What the old settings admitted means nothing under new ones.
	newRig(t, "auth oidc {; issuer %s; audience other; }", issuer.URL).refused(token, 401, "aud")
	newRig(t, "auth oidc {; issuer %s; scope new; }", issuer.URL).refused(token, 403, "scope")
	newRig(t, "auth oidc {; issuer %s; algorithms ES256; }", issuer.URL).refused(token, 401, "algorithm")
}

func TestCacheHonoursExpiryAndItsBound(t *testing.T) {
	cache := newTokenCache()
	cache.put(&mcp.Caller{Token: "spent", Expires: time.Now()})
	testkit.Equal(t, "an expired token", cache.get("spent"), nil)

	for i := range 2000 {
		cache.put(&mcp.Caller{Token: strings.Repeat("t", 8000+i), Expires: time.Now().Add(time.Hour)})
	}
	if size := cache.entries.Len(); size == 0 || size > cacheBytes/(4*8000) {
		t.Errorf("the cache holds %d tokens", size)
	}
}

func TestNone(t *testing.T) {
	local, err := load(t, "http://localhost:8080", "auth none")
	if err != nil {
		t.Fatal(err)
	}
	public := newRig(t, "auth none public")
	for _, tt := range []struct {
		peer, host, header string
		want               bool
	}{
		{"127.0.0.1:5", "localhost:8080", "Accept", true},
		{"[::1]:5", "[::1]", "Authorization", true},
		{"192.0.2.1:5", "localhost", "Accept", false},
		{"@", "localhost", "Accept", false},
		{"127.0.0.1:5", "rebound.test", "Accept", false},
		{"127.0.0.1:5", "localhost.rebound.test", "Accept", false},
		{"127.0.0.1:5", "localhost", "Forwarded", false},
		{"127.0.0.1:5", "localhost", "X-Forwarded-Proto", false},
		{"127.0.0.1:5", "localhost", "X-Real-IP", false},
		{"127.0.0.1:5", "localhost", "Via", false},
	} {
		asked, w := request(""), httptest.NewRecorder()
		asked.RemoteAddr, asked.Host = tt.peer, tt.host
		asked.Header.Set(tt.header, "")
		if caller, ok := local.Admit(w, asked); ok != tt.want || ok && !caller.Anonymous() || !ok && w.Code != http.StatusForbidden {
			t.Errorf("%+v: got %v, %d", tt, ok, w.Code)
		}
		_, ok := public.Admit(w, asked)
		testkit.Equal(t, "public", ok, true)
	}
	testkit.Equal(t, "metadata", local.Public(metadataPath), nil)
}

func TestMistakesStopStartUp(t *testing.T) {
	const (
		oidc  = "auth oidc {; issuer https://idp.invalid; "
		entra = "auth entra {; tenant " + idptest.EntraTenant + "; client_id " + idptest.EntraAPI + "; "
		front = "signin {; client_id a; }; }"
	)
	for _, tt := range []struct{ publicURL, blocks, want string }{
		{gateway, "", "no auth is configured"},
		{gateway, "auth none", "serves this machine only"},
		{"", "auth none open", "auth none [public]"},
		{gateway, oidc + "}; auth none public", "cannot stand beside"},
		{gateway, oidc + "}; " + oidc + "}", `two auth blocks are named "oidc"`},
		{"", oidc + "}", "public_url is required"},
		{"http://mcp.test", oidc + "}", "public_url must be HTTPS"},
		{gateway, "auth oidc", "needs an issuer"},
		{gateway, "auth oidc {; issuer http://idp.invalid; }", "must be an HTTPS URL"},
		{gateway, "auth oidc {; issuer {env.UNSET_ISSUER}; }", "UNSET_ISSUER is not set"},
		{gateway, oidc + "audiences a; }", "Valid: algorithms, audience, issuer, proxy, scope, signin, tls, at Testfile:3"},
		{gateway, oidc + "algorithms HS256; }", "Valid: RS256"},
		{gateway, oidc + "scope openid; }", "name a scope of your API"},
		{gateway, oidc + "tls {; verify false; }; }", "verify cannot be false"},
		{gateway, oidc + "signin; }", "needs the client_id"},
		{gateway, oidc + "signin {; client_id a; path oauth/; }; }", "write a path"},
		{gateway, oidc + "signin {; redirect_uris http://a.test/; }; }", "Testfile:4"},
		{gateway, oidc + "signin {; publishers https://claude.ai; }; }", "without a scheme, path or wildcard, at Testfile:4"},
		{gateway, oidc + "signin {; publishers *.test; }; }", "without a scheme, path or wildcard"},
		{gateway, oidc + "signin {; client_id a; publishers a.test; metadata_documents off; }; }", "remove one of them"},
		{gateway, oidc + "signin {; client_id a; client b; }; }", "needs an id and redirect_uris"},
		{gateway, oidc + front + "; auth oidc b {; issuer https://b.invalid; " + front, "give one another path"},
		{gateway, entra + "}", "scope or app_role is required"},
		{gateway, entra + "scope api://x/y; }", "short names"},
		{gateway, entra + "scope a; tenant common; }", "a GUID"},
		{gateway, entra + "scope a; signin; }", "needs a client_secret"},
	} {
		if _, err := load(t, tt.publicURL, tt.blocks); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %v, want %q", tt.blocks, err, tt.want)
		}
	}
}

func TestDiagnose(t *testing.T) {
	issuer := jwttest.New(t)
	for _, tt := range []struct{ issuer, token, want string }{
		{issuer.URL, issuer.Token(nil) + "\n", `auth oidc: keys: 1 for signing; token: accepted by auth oidc for "alice"`},
		{issuer.URL, issuer.Token(claims{"exp": 1}), "FAILED token: refused by auth oidc: the token expired at 1970"},
		{issuer.URL + "/", "", "FAILED auth oidc: issuer: the provider calls itself"},
	} {
		var printed strings.Builder
		newRig(t, "auth oidc {; issuer %s; }", tt.issuer).Diagnose(t.Context(), tt.token, func(f mcp.Finding) {
			if f.Fix != "" {
				printed.WriteString("FAILED ")
			}
			printed.WriteString(f.Check + ": " + f.Detail + "; ")
		})
		if !strings.Contains(printed.String(), tt.want) {
			t.Errorf("got %s, want %s", &printed, tt.want)
		}
	}
}

func BenchmarkAdmit(b *testing.B) {
	issuer := jwttest.New(b)
	r := newRig(b, "%s", issuer.AuthBlock())
	for name, padding := range map[string]int{"1KB": 400, "8KB": 5600} {
		token := issuer.Token(claims{"groups": strings.Repeat("g", padding)})
		r.admit(token)
		asked, w := request(token), httptest.NewRecorder()
		b.Run("cached/"+name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r.Admit(w, asked)
			}
		})
		b.Run("first/"+name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := r.members[0].Authenticate(b.Context(), token); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
