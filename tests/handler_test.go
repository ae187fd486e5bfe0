package tests

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

const listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`

// startIngress returns a server that says what it was asked.
func startIngress(t *testing.T) string {
	ingress := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, "ingress got %s %s %s %s", r.Method, r.RequestURI, r.Header.Get("Cookie"), body)
	}))
	t.Cleanup(ingress.Close)
	return ingress.URL
}

func TestASidecarInFrontOfAnIngress(t *testing.T) {
	issuer := jwttest.New(t)
	g := harness.Start(t, harness.Config{
		MCP:  "public_url https://mcp.example.com\nhosts *.internal other.example.com:8443\norigins https://app.example.com\n" + issuer.AuthBlock() + startLandscape(t).salesBackend(""),
		Site: "handle {\nreverse_proxy " + startIngress(t) + "\n}",
	})
	const metadata = "/.well-known/oauth-protected-resource/mcp"
	type headers = []string
	for name, test := range map[string]struct {
		request      string
		headers      headers
		status       int
		header, want string
	}{
		"the public Host":     {"POST /mcp", headers{"Host", "MCP.example.com"}, 200, "", "A_SalesOrder_list"},
		"another spelling":    {"POST /McP/", nil, 200, "", "A_SalesOrder_list"},
		"a listed Host":       {"POST /mcp", headers{"Host", "gateway.internal:8080"}, 200, "", "A_SalesOrder_list"},
		"another port":        {"POST /mcp", headers{"Host", "other.example.com"}, 421, "", "`hosts`"},
		"a foreign Host":      {"POST /mcp", headers{"Host", "mcp.example.com.evil.test"}, 421, "", "`hosts`"},
		"a foreign Origin":    {"POST /mcp", headers{"Origin", "https://evil.test"}, 403, "", "`origins`"},
		"an opaque Origin":    {"POST /mcp", headers{"Origin", "null"}, 403, "", "`origins`"},
		"another local port":  {"POST /mcp", headers{"Origin", "http://127.0.0.1:1"}, 403, "", "`origins`"},
		"a listed Origin":     {"POST /mcp", headers{"Origin", "https://app.example.com"}, 200, "Access-Control-Allow-Origin", "https://app.example.com"},
		"a preflight":         {"OPTIONS /mcp", headers{"Origin", "https://app.example.com", "Authorization", "", "Access-Control-Request-Headers", "authorization"}, 204, "Access-Control-Allow-Headers", "authorization"},
		"a page reads a 401":  {"POST /mcp", headers{"Origin", "https://app.example.com", "Authorization", ""}, 401, "Access-Control-Expose-Headers", "WWW-Authenticate"},
		"no token":            {"POST /mcp", headers{"Authorization", "", "X-Forwarded-Host", "evil.test"}, 401, "WWW-Authenticate", `resource_metadata="https://mcp.example.com` + metadata},
		"the metadata":        {"GET " + metadata, headers{"Authorization", ""}, 200, "", `"resource":"https://mcp.example.com/mcp"`},
		"no stream to GET":    {"GET /mcp", nil, 405, "Allow", "POST"},
		"a probe by address":  {"GET /health", headers{"Host", "pod.cluster.test", "Authorization", ""}, 200, "", `{"status":"ok"}`},
		"the ingress's paths": {"POST /mcpx?a=%2F", headers{"Host", "shop.test", "Origin", "https://evil.test", "Cookie", "c=1"}, 200, "", "ingress got POST /mcpx?a=%2F c=1 " + listTools},
		"a path below health": {"GET /healthz", nil, 200, "", "ingress got GET /healthz"},
	} {
		method, path, _ := strings.Cut(test.request, " ")
		got, err := g.As(issuer.Token(nil)).Send(method, g.URL+path, listTools, append(headers{"Content-Type", "application/json"}, test.headers...)...)
		text := got.Body
		if test.header != "" {
			text = got.Header.Get(test.header)
		}
		if err != nil || got.Status != test.status || !strings.Contains(text, test.want) {
			t.Errorf("%s: %d %.300s, %v; want %d %s", name, got.Status, text, err, test.status, test.want)
		}
	}

	t.Run("the token is checked before the body is read", func(t *testing.T) {
		conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.Close() }()
		_, _ = fmt.Fprint(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n")
		if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, "401") {
			t.Errorf("got %q, %v", line, err)
		}
	})

	t.Run("a call leaves one audit line", func(t *testing.T) {
		id := g.As(issuer.Token(nil)).In(t).OK("A_SalesOrder_list", `{"filter":"SoldToParty eq 'MARKED'"}`).Get("metadata.correlation_id").Str
		g.AwaitLog(id)
		lines := g.Audit()
		line := lines[len(lines)-1]
		got := line.Get("[correlation_id,caller,client,tool,method,path,backend_status,outcome]").Raw
		if want := `["` + id + `","alice","test-client","A_SalesOrder_list","GET","A_SalesOrder",200,"ok"]`; got != want || !line.Get("duration_ms").Exists() {
			t.Errorf("got %s, want %s", line.Raw, want)
		}
		if strings.Contains(g.Log(), "MARKED") {
			t.Error("an argument is in the log")
		}
	})
}

func TestAReloadKeepsConnectionsCachesAndCursors(t *testing.T) {
	issuer, sap := jwttest.New(t), startLandscape(t)
	g := harness.Start(t, harness.Config{MCP: issuer.AuthBlock() + sap.salesBackend("")})
	client := g.As(issuer.Token(nil))
	next := mcptest.With(`{}`, "cursor", client.OK("A_SalesOrder_list", `{}`).Get("pagination.next_cursor").Str)
	connections, fetches := sap.connections.Load(), issuer.KeyFetches()

	if err := g.Reload(func(c *harness.Config) { c.MCP += "max_result 40000" }); err != nil {
		t.Fatal(err)
	}
	g.HTTP.CloseIdleConnections()
	want := client.OK("A_SalesOrder_list", next).Get("data").Raw
	if sap.connections.Load() != connections || issuer.KeyFetches() != fetches {
		t.Errorf("the reload cost %d connections and %d key fetches", sap.connections.Load()-connections, issuer.KeyFetches()-fetches)
	}

	g.Restart()
	if got := client.OK("A_SalesOrder_list", next).Get("data").Raw; got != want {
		t.Error("the cursor gives another page after a restart")
	}
}

func TestHealthWhileABackendIsDown(t *testing.T) {
	issuer, sap := jwttest.New(t), startLandscape(t)
	sap.down.Store(true)
	g := harness.Start(t, harness.Config{MCP: issuer.AuthBlock() + sap.salesBackend("")})
	signedIn := g.As(issuer.Token(nil))
	want := func(c *harness.Client, path string, status int, body string) {
		t.Helper()
		if got := c.Get(g.URL + path); got.Status != status || strings.TrimSpace(got.Body) != body {
			t.Errorf("%s: %d %s, want %d %s", path, got.Status, got.Body, status, body)
		}
	}
	want(g.Client, "/health", 200, `{"status":"ok"}`)
	want(g.Client, "/health/ready", 503, `{"status":"unavailable"}`)
	want(signedIn, "/health/ready", 503, `{"status":"unavailable","backends":{"sales":"unavailable"}}`)

	sap.down.Store(false)
	harness.Await(t, "the backend to join", func() bool { return g.Get(g.URL+"/health/ready").Status == 200 })
	signedIn.OK("execute_operation", `{"api":"sales","entitySet":"A_SalesOrder","operation":"list"}`)
	want(signedIn, "/health/ready", 200, `{"status":"ready","backends":{"sales":"ready"}}`)

	sap.down.Store(true)
	signedIn.Fail("A_SalesOrder_list", `{}`, "BACKEND_UNAVAILABLE")
	want(g.Client, "/health/ready", 200, `{"status":"degraded"}`)
	want(signedIn, "/health/ready", 200, `{"status":"degraded","backends":{"sales":"failing"}}`)
}

func TestStoppingWithAStreamOpenEnds(t *testing.T) {
	g := harness.Start(t, harness.Config{MCP: "auth none"})
	const listen = `{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},"_meta":{` +
		`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`
	// Nothing ever changes, so the one stream that a client can ask for ends by itself.
	got, err := g.Post(listen, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "subscriptions/listen")
	if err != nil || got.Status != 200 || !strings.Contains(got.Body, "acknowledged") {
		t.Errorf("%+v, %v", got, err)
	}
	g.Signal(os.Interrupt)
}

func TestMistakesStopTheStart(t *testing.T) {
	issuer := jwttest.New(t).AuthBlock()
	for config, want := range map[string]string{
		"":                                              "no auth is configured",
		"auth none\nmax_results 5":                      `unknown option \"max_results\". Valid: path, health_path`,
		"auth none\nmax_result many":                    "not a positive whole number, at Caddyfile:",
		"auth nothing":                                  "Valid: entra, ias, none, oidc, xsuaa",
		"auth none\nbackend soap x":                     `unknown backend \"soap\"`,
		"auth none\nread_only yes":                      "must be true, false, 1 or 0",
		"auth none\ndiscovery search X":                 "takes no pins",
		"auth none\nrate_limit 5/w":                     "such as 10/m",
		"auth none\norigins *":                          "every web page",
		"auth none\nsecret short":                       "at least 32 characters",
		"auth none\nsecret {file.name}":                 "{file../NAME}",
		"auth none\nsecret {env.NOT_SET}":               "NOT_SET",
		"auth none\nrole r {\nreed a b\n}":              "Valid: auth, when, read",
		"auth none\nrole r {\nread a b\n}":              `unknown backend \"a\"`,
		"auth none\nrole r {\nauth corp\n}":             `unknown auth \"corp\"`,
		"auth none\nstore redis redis://127.0.0.1:1":    "requires `secret`",
		"auth none\npublic_url https://mcp.example.com": "serves this machine only",
		"public_url http://mcp.example.com\n" + issuer:  "must be HTTPS",
		"public_url https://example.com/mcp\n" + issuer: "only scheme, host and port",
	} {
		if got := harness.Refusal(t, harness.Config{MCP: config}); !strings.Contains(got, want) && !strings.Contains(got, strings.ReplaceAll(want, `\`, "")) {
			t.Errorf("%q: got %s\nwant %s", config, got, want)
		}
	}
}

func TestTheStoredSecretOfVersion1Opens(t *testing.T) {
	const secret = "0123456789abcdef0123456789abcdef"
	sap := startLandscape(t)
	stored := harness.Start(t, harness.Config{MCP: "auth none" + sap.salesBackend(""),
		Files: map[string]string{"data/caddy/mcp/secret.json": `{"version":1,"secret":"` + secret + `"}`}})
	configured := harness.Start(t, harness.Config{MCP: "auth none\nsecret " + secret + sap.salesBackend("")})
	cursor := configured.OK("A_SalesOrder_list", `{}`).Get("pagination.next_cursor").Str
	if page := stored.OK("A_SalesOrder_list", mcptest.With(`{}`, "cursor", cursor)); page.Get("data.0").Type != gjson.JSON {
		t.Errorf("got %s", page.Raw)
	}
}
