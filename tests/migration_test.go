package tests

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

const (
	proxyCaddyfile = "caddyfiles/odata-mcp-proxy.Caddyfile"
	onCloudFoundry = `VCAP_APPLICATION={"application_uris":["mcp.cfapps.example.com"]}`
	boundXSUAA     = `VCAP_SERVICES={"xsuaa":[{"name":"uaa","label":"xsuaa","credentials":{"url":"http://127.0.0.1:1","uaadomain":"127.0.0.1:1",` +
		`"xsappname":"mcp!t1","clientid":"sb-mcp!t1","clientsecret":"secret","identityzoneid":"zone"}}]}`
	packagesFile = `{"server":{"name":"my-server","version":"7.0"},"apis":[{"destination":"CPI_DESTINATION","entitySets":[
		{"entitySet":"MessageProcessingLogs","category":"logs","keys":[],"operations":{"list":true,"create":true}},
		{"entitySet":"IntegrationPackages","category":"content","keys":[],"operations":{"list":true}}]}]}`
)

// proxyProject is the folder of someone who ran odata-mcp-proxy, with the
// shipped Caddyfile where it lies in the checkout.
func proxyProject(t *testing.T, files map[string]string, env ...string) harness.Config {
	return harness.Config{
		Caddyfile: "import " + filepath.Join(corpus.Root(t), proxyCaddyfile),
		Files:     files, Env: append(newCPITenant(t).env(), env...),
	}
}

func TestProxyCaddyfileReadsAProject(t *testing.T) {
	config := proxyProject(t, map[string]string{
		"my config.json": packagesFile,
		".env":           "API_CONFIG_FILE=\"my config.json\"\nENABLED_API_CATEGORIES=\"logs, \"\nMCP_READ_ONLY=TRUE\nREQUEST_TIMEOUT=90000\nLOG_LEVEL=warn\nCORS_ORIGIN=https://chat.example.com\n",
	})
	config.Args = []string{"--envfile", ".env"}
	g := harness.Start(t, config)

	if got := g.ToolNames(); !slices.Equal(got, []string{"MessageProcessingLogs_list"}) {
		t.Errorf("the tools are %v", got)
	}
	if got := g.OK("MessageProcessingLogs_list", `{"path":"?$filter=Status eq 'FAILED'"}`).Get("data.#.MessageGuid").Raw; got != `["`+failedGUID+`"]` {
		t.Errorf("got %s", got)
	}
	server := g.RPC("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}`).Get("serverInfo")
	if server.Get("name").Str != "my-server" || server.Get("version").Str != "7.0" {
		t.Errorf("the server is %s", server)
	}
	for origin, want := range map[string]int{"https://chat.example.com": http.StatusOK, "https://other.example.com": http.StatusForbidden} {
		if response, err := g.Post(`{"jsonrpc":"2.0","id":1,"method":"ping"}`, "Origin", origin); err != nil || response.Status != want {
			t.Errorf("from %s: got %+v, %v", origin, response, err)
		}
	}
	for path, want := range map[string]int{"/health": http.StatusOK, "/other": http.StatusNotFound} {
		if got := g.Get(g.URL + path).Status; got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
}

func TestProxyCaddyfileServesCloudIntegrationWithoutAFile(t *testing.T) {
	tools := harness.Start(t, proxyProject(t, nil)).ToolNames()
	if !slices.Contains(tools, "IntegrationPackages_list") || slices.Contains(tools, "IntegrationPackages_delete") {
		t.Errorf("the tools are %v", tools)
	}
}

func TestProxyCaddyfileUsesXSUAAWhenBound(t *testing.T) {
	security, err := os.ReadFile(filepath.Join(corpus.Root(t), "deploy/cloudfoundry/xs-security.json"))
	if err != nil {
		t.Fatal(err)
	}
	g := harness.Start(t, proxyProject(t, map[string]string{"xs-security.json": string(security)}, onCloudFoundry, boundXSUAA, "MCP_SECRET="+strings.Repeat("ab", 32)))
	const route = "mcp.cfapps.example.com"
	response, err := g.Post(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "Host", route)
	if err != nil || response.Status != http.StatusUnauthorized || !strings.Contains(response.Header.Get("Www-Authenticate"), "https://"+route) {
		t.Errorf("without a token: got %+v, %v", response, err)
	}
	register := gjson.Get(g.Get(g.URL+"/.well-known/oauth-authorization-server", "Host", route).Body, "registration_endpoint").Str
	for redirect, want := range map[string]int{
		"https://claude.ai/api/mcp/auth_callback": http.StatusCreated, "http://127.0.0.1:33418/callback": http.StatusCreated, "https://other.example.com/": http.StatusBadRequest,
	} {
		response, err := g.Send(http.MethodPost, strings.Replace(register, "https://"+route, g.URL, 1), `{"redirect_uris":["`+redirect+`"]}`, "Host", route, "Content-Type", "application/json")
		if err != nil || response.Status != want {
			t.Errorf("registering %s: got %+v, %v", redirect, response, err)
		}
	}
	if got := g.Get(g.URL+"/health", "Host", "10.0.0.1:8080").Status; got != http.StatusOK {
		t.Errorf("the platform's health check gets %d", got)
	}
}

func TestProxyCaddyfileRunsOpenOnlyWhenTold(t *testing.T) {
	for _, tt := range []struct {
		env  []string
		want string
	}{
		{[]string{onCloudFoundry}, "ALLOW_UNAUTHENTICATED_HTTP"},
		{[]string{onCloudFoundry, "ALLOW_UNAUTHENTICATED_HTTP=1"}, "ALLOW_UNAUTHENTICATED_HTTP"},
		{[]string{strings.Replace(boundXSUAA, "xsappname", "lost", 1)}, "xsappname"},
		{[]string{"MCP_READ_ONLY=yes"}, "read_only"},
	} {
		if got := harness.Refusal(t, proxyProject(t, nil, tt.env...)); !strings.Contains(got, tt.want) {
			t.Errorf("with %v: got %s, want %q", tt.env, got, tt.want)
		}
	}
	g := harness.Start(t, proxyProject(t, nil, onCloudFoundry, "ALLOW_UNAUTHENTICATED_HTTP=true"))
	response, err := g.Post(`{"jsonrpc":"2.0","id":1,"method":"ping"}`, "Host", "mcp.cfapps.example.com", "X-Forwarded-For", "192.0.2.1")
	if err != nil || response.Status != http.StatusOK {
		t.Errorf("through the router: got %+v, %v", response, err)
	}
}

func TestProxyCaddyfileListensOnLoopbackOutsideCloudFoundry(t *testing.T) {
	for env, want := range map[string]string{"NODE_ENV=production": "127.0.0.1:4004", "VCAP_APP_HOST=0.0.0.0": "0.0.0.0:4004"} {
		adapt := harness.Command(t, t.TempDir(), "adapt", "--config", filepath.Join(corpus.Root(t), proxyCaddyfile))
		adapt.Env = append(adapt.Env, env)
		config, err := adapt.Output()
		if got := gjson.GetBytes(config, "apps.http.servers.srv0.listen").Raw; err != nil || got != `["`+want+`"]` {
			t.Errorf("with %s: got %s, %v", env, got, err)
		}
	}
}
