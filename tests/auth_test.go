package tests

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// idleBackend has tools but is never called.
const idleBackend = "api_config cloud-integration {\nurl http://127.0.0.1:{$PORT}\n}\n"

func TestTokenIsCheckedBeforeTheBodyArrives(t *testing.T) {
	g := harness.Start(t, harness.Config{MCP: jwttest.New(t).AuthBlock() + idleBackend})
	host := strings.TrimPrefix(g.URL, "http://")
	conn, err := net.Dial("tcp", host)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if _, err := fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer bad\r\nContent-Length: 40000000\r\n\r\n", host); err != nil {
		t.Fatal(err)
	}
	if status, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, " 401 ") {
		t.Errorf("got %q, %v", status, err)
	}
	g.AwaitLog("not a signed JWT")
}

func TestKeysSurviveAReloadAndRotate(t *testing.T) {
	issuer := jwttest.New(t)
	g := harness.Start(t, harness.Config{MCP: issuer.AuthBlock() + idleBackend})
	g.As(issuer.Token(nil)).RPC("ping", "{}")
	if err := g.Reload(); err != nil {
		t.Fatal(err)
	}
	g.HTTP.CloseIdleConnections()
	g.As(issuer.Token(jwttest.Claims{"sub": "bob"})).RPC("ping", "{}")
	issuer.Rotate()
	g.As(issuer.Token(nil)).RPC("ping", "{}")
	if got := issuer.KeyFetches(); got != 2 {
		t.Errorf("the keys were fetched %d times, want once and once more for the new key", got)
	}
}

func TestMovedSignInLeavesOAuthToTheIngress(t *testing.T) {
	g := harness.Start(t, harness.Config{
		MCP:  "public_url https://mcp.test\nauth oidc {\nissuer " + jwttest.New(t).URL + "\nsignin {\nclient_id gateway\npath /mcp-oauth\n}\n}\n" + idleBackend,
		Site: "respond ingress",
	})
	get := func(path string) string {
		return g.Get(g.URL+path, "Host", "mcp.test", "X-Forwarded-Host", "false.test").Body
	}
	for _, path := range []string{"/oauth/token", "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"} {
		if got := get(path); got != "ingress" {
			t.Errorf("%s: got %s", path, got)
		}
	}
	for path, want := range map[string][2]string{
		"/.well-known/oauth-protected-resource/mcp":         {"authorization_servers.0", "https://mcp.test/mcp-oauth"},
		"/.well-known/oauth-authorization-server/mcp-oauth": {"token_endpoint", "https://mcp.test/mcp-oauth/token"},
	} {
		if got := get(path); gjson.Get(got, want[0]).Str != want[1] {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestAuthNoneRefusesWhatCameThroughAProxy(t *testing.T) {
	g := harness.Start(t, harness.Config{MCP: "auth none\n" + idleBackend})
	g.RPC("ping", "{}")
	if got, err := g.Post(`{"jsonrpc":"2.0","id":1,"method":"ping"}`, "X-Forwarded-For", "192.0.2.1"); got.Status != http.StatusForbidden {
		t.Errorf("got %+v, %v", got, err)
	}
}
