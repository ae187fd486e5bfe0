package tests

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

const whoamiSpec = `{"openapi":"3.0.3","info":{"title":"Who","version":"1"},"paths":{"/me":{"get":{
	"operationId":"whoami","responses":{"200":{"description":"The user"}}}}}}`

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
			"who.json": whoamiSpec, "users.yaml": "alice: ASMITH\nbob: BJONES\n",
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

func TestAProvidersDemandForInteractionReachesTheClient(t *testing.T) {
	issuer := jwttest.New(t)
	issuer.Mux.HandleFunc("POST /token", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":"interaction_required","claims":"{\"access_token\":{}}"}`, http.StatusBadRequest)
	})
	g := harness.Start(t, harness.Config{Files: map[string]string{"who.json": whoamiSpec}, MCP: issuer.AuthBlock() + `
		backend openapi s4 {
			url ` + issuer.URL + `
			spec who.json
			operations *
			credentials on_behalf_of {
				token_url ` + issuer.URL + `/token
				client_id gateway
				client_secret secret
				scope api://s4/.default
			}
		}`})
	resp, err := g.As(issuer.Token(nil)).Post(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami","arguments":{}}}`)
	if err != nil {
		t.Fatal(err)
	}
	if challenge := resp.Header.Get("WWW-Authenticate"); resp.Status != http.StatusUnauthorized || !strings.Contains(challenge, "claims=") {
		t.Errorf("got %d with the challenge %q", resp.Status, challenge)
	}
}
