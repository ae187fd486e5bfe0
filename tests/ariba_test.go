package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

func shippedAribaFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(corpus.Root(t), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func (l *landscape) aribaEnv(api demo.AribaAPI) []string {
	return []string{
		"ARIBA_BASE_URL=" + l.URL + api.Path, "ARIBA_TOKEN_URL=" + l.URL + demo.AribaTokenPath, "ARIBA_REALM=" + demo.AribaRealm,
		"ARIBA_API_KEY=" + api.Key, "ARIBA_CLIENT_ID=" + api.ClientID, "ARIBA_CLIENT_SECRET=" + api.ClientSecret,
	}
}

func TestAribaEntraCaddyfileRunsFromAnEnvFile(t *testing.T) {
	const tenant, api = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"
	l, entra, port := startLandscape(t), jwttest.New(t), harness.FreePort(t)
	issuer := entra.URL + "/" + tenant + "/v2.0"
	entra.Mux.HandleFunc("GET /"+tenant+"/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": issuer, "jwks_uri": entra.URL + "/keys"})
	})
	env := append(l.aribaEnv(demo.AribaCatalog),
		"ENTRA_TENANT_ID="+tenant, "ENTRA_API_CLIENT_ID="+api, "ENTRA_ISSUER="+issuer,
		"ARIBA_OPENAPI_FILE=specs/catalog.yaml", "ARIBA_API_KEY_HEADER=apiKey", "ARIBA_TOKEN_AUTH_STYLE=basic", "ARIBA_VERIFY_SSL=true",
		"MCP_ALLOWED_HOSTS=ariba-mcp.example.com,127.0.0.1:*", "MCP_HOST=127.0.0.1", fmt.Sprint("MCP_PORT=", port))
	g := harness.Start(t, harness.Config{
		Caddyfile: shippedAribaFile(t, "caddyfiles/ariba-entra.Caddyfile"), Port: port, Args: []string{"--envfile", ".env"},
		Files: map[string]string{
			".env":               strings.Join(env, "\r\n"),
			"specs/catalog.yaml": shippedAribaFile(t, "specs/ariba-catalog.yaml"),
			"config/tools.yaml":  shippedAribaFile(t, "specs/ariba-catalog.tools.yaml"),
		},
	})
	token := func(scope string) string {
		return entra.Token(jwttest.Claims{"iss": issuer, "aud": api, "ver": "2.0", "tid": tenant, "oid": "o1", "azp": "client", "scp": scope})
	}
	user := g.As(token("ariba.access"))

	const search = `{"query":"laptop","limit":3}`
	var items []string
	for _, page := range user.Pages("search_catalog_items", search) {
		for _, id := range page.Get("items.#.itemId").Array() {
			items = append(items, id.Str)
		}
	}
	slices.Sort(items)
	if total := user.OK("search_catalog_items", search).Get("pagination.total").Int(); total <= 3 ||
		int64(len(items)) != total || len(slices.Compact(items)) != int(total) {
		t.Errorf("got %v, of %d", items, total)
	}

	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	for _, tc := range []struct {
		client *harness.Client
		host   string
		want   int
	}{
		{user, "ariba-mcp.example.com", http.StatusOK},
		{user, "other.example.com", http.StatusMisdirectedRequest},
		{g.As(token("other")), "ariba-mcp.example.com", http.StatusForbidden},
		{g.Client, "ariba-mcp.example.com", http.StatusUnauthorized},
	} {
		if got, err := tc.client.Post(ping, "Host", tc.host); err != nil || got.Status != tc.want {
			t.Errorf("host %s: got %d, %v; want %d", tc.host, got.Status, err, tc.want)
		}
	}
}

func TestAribaApprovalsCaddyfile(t *testing.T) {
	l, issuer, port := startLandscape(t), jwttest.New(t), harness.FreePort(t)
	specs := filepath.Join(corpus.Root(t), "specs")
	g := harness.Start(t, harness.Config{
		Caddyfile: strings.NewReplacer("../specs", specs, "\tgrace_period", "\tdefault_bind 127.0.0.1\n\tgrace_period").
			Replace(shippedAribaFile(t, "caddyfiles/ariba-approvals.Caddyfile")),
		Port: port, Files: map[string]string{"ariba-users.yaml": "s1: alice\ns2: bob\n"},
		Env: append(l.aribaEnv(demo.AribaApprovals),
			fmt.Sprint("MCP_PUBLIC_URL=http://127.0.0.1:", port), "OIDC_ISSUER="+issuer.URL, "OIDC_AUDIENCE="+jwttest.Audience),
	})
	as := func(subject string) *harness.Client { return g.As(issuer.Token(jwttest.Claims{"sub": subject})) }

	id := as("s1").OK("list_my_approvals", `{}`).Get("data.0.approvableId").Str
	approve := `{"approvableId":"` + id + `","body":{"state":"Approved"}}`
	as("alice").Fail("list_my_approvals", `{}`, mcp.Forbidden)
	as("s2").Fail("decide_requisition", approve, mcp.Forbidden)
	details := as("s1").Fail("decide_requisition", approve, mcp.ConfirmationRequired).Get("details")
	if got := details.Get("preview.current.[approvableId,approver,state]").Raw; got != `["`+id+`","alice","Submitted"]` {
		t.Errorf("the preview shows %s", got)
	}
	result := as("s1").OK("decide_requisition", mcptest.With(approve, "confirmation", details.Get("confirmation").Str))
	if result.Get("data.state").Str != "Approved" {
		t.Errorf("got %s", result.Raw)
	}
}

func TestABrokenSpecEditKeepsTheLastGoodTools(t *testing.T) {
	l := startLandscape(t)
	withPath := func(path string) map[string]string {
		return map[string]string{"api.yaml": "{openapi: 3.0.0, paths: {" + path + ": {get: {}}}}"}
	}
	g := harness.Start(t, harness.Config{
		MCP: "auth none\nbackend openapi api {\nurl " + l.URL + "\nspec api.yaml\noperations *\n}", Files: withPath("/a"),
	})
	err := g.Reload(func(c *harness.Config) { c.Files = withPath("[") })
	if err == nil || !strings.Contains(err.Error(), "neither JSON nor YAML") || !slices.Equal(g.ToolNames(), []string{"get_a"}) {
		t.Errorf("after a broken edit: %v, %v", err, g.ToolNames())
	}
	g.HTTP.CloseIdleConnections() // a reload closes them, perhaps under the next request
	if err := g.Reload(func(c *harness.Config) { c.Files = withPath("/b") }); err != nil || !slices.Equal(g.ToolNames(), []string{"get_b"}) {
		t.Errorf("after a good edit: %v, %v", err, g.ToolNames())
	}
}
