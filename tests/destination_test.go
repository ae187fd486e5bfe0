package tests

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

func TestAPrivateCAAndAClientCertificate(t *testing.T) {
	sap := httptest.NewUnstartedServer(demo.New())
	sap.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	sap.StartTLS()
	defer sap.Close()
	harness.Start(t, harness.Config{Files: certificateFiles(t, sap.TLS.Certificates[0]), MCP: fmt.Sprintf(`auth none
		backend odata sales {
			url %s?sap-client=%s
			credentials basic %s %s
			tls {
				ca secrets/tls.crt
				client_certificate secrets/tls.crt secrets/tls.key
			}
			entity_sets A_SalesOrder
		}`, sap.URL+demo.SalesPath, demo.Client, demo.User, demo.Password)}).OK("A_SalesOrder_list", `{}`)
}

func TestAnOutboundProxyCarriesBackendAndIssuerRequestsButNothingOfTheCaller(t *testing.T) {
	issuer, sap := jwttest.New(t), startLandscape(t)
	token := issuer.Token(nil)
	var reached sync.Map
	var leaked atomic.Bool
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: &http.Transport{}, Rewrite: func(r *httputil.ProxyRequest) {
		reached.Store("http://"+r.In.URL.Host, true)
		if sent := fmt.Sprint(r.In.Header); strings.Contains(sent, token) || strings.Contains(sent, "callers-cookie") {
			leaked.Store(true)
		}
	}})
	defer proxy.Close()
	option := "proxy " + proxy.URL
	g := harness.Start(t, harness.Config{MCP: strings.Replace(issuer.AuthBlock(), "{", "{\n"+option, 1) + sap.salesBackend(option)})
	got, err := g.As(token).Post(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"A_SalesOrder_list"}}`, "Cookie", "a=callers-cookie")
	if err != nil {
		t.Fatal(err)
	}
	wantAll(t, got.Body, `"http_status":200`)
	for _, origin := range []string{issuer.URL, sap.URL} {
		if _, ok := reached.Load(origin); !ok {
			t.Errorf("%s was not reached through the proxy", origin)
		}
	}
	if leaked.Load() {
		t.Error("the caller's token or cookie left the gateway")
	}
}

func TestCredentialsDoNotFollowARedirectToAnotherHost(t *testing.T) {
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/here" || r.Header.Get("Authorization") != "Bearer technical" {
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		}
	}))
	defer backend.Close()
	const get = `{"get":{"operationId":%q,"summary":"A read","responses":{"200":{"description":"Done"}}}}`
	g := harness.Start(t, harness.Config{
		Files: map[string]string{"spec.json": fmt.Sprintf(`{"openapi":"3.0.3","info":{"title":"T","version":"1"},"paths":{"/here":`+get+`,"/moved":`+get+`}}`, "here", "moved")},
		MCP:   "auth none\nbackend openapi api {\nurl " + backend.URL + "\ncredentials bearer technical\nspec spec.json\noperations *\n}",
	})
	g.OK("here", `{}`)
	if result := g.Call("moved", `{}`); !result.Get("error").Exists() || followed.Load() {
		t.Errorf("the redirect was followed: %s", result.Raw)
	}
}
