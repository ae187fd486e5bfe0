//go:build interop

package interop

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

var protocolVersions = []string{"2025-11-25", "2026-07-28"}

// The whole chain: the TypeScript client, over TLS, with a token from
// oidc-provider, reads CAP in both versions.
func TestOfficialClientReadsCAP(t *testing.T) {
	s, issuer := startCAP(t), startNode(t, nil, "issuer.mjs")
	g := harness.Start(t, harness.Config{TLS: true, MCP: fmt.Sprintf(`
		auth oidc {
			issuer %s
			audience {$URL}/mcp
			scope sap.access
		}
		%s`, issuer, shopBackends(s))})

	if response, err := g.As(clientToken(t, issuer, "https://other.example/mcp")).Post(`{}`); err != nil || response.Status != http.StatusUnauthorized {
		t.Errorf("a token for another resource: %v, %v", response, err)
	}
	token := clientToken(t, issuer, g.Endpoint)
	for _, protocol := range protocolVersions {
		for _, prefix := range shopPrefixes {
			t.Run(protocol+"/"+prefix, func(t *testing.T) {
				client, list := connectOfficialClient(t, g, token, protocol), prefix+"Orders_list"
				if tools := client.request("listTools", "{}"); !tools.Get(`tools.#(name=="` + list + `")`).Exists() {
					t.Fatalf("%s is not among %s", list, tools.Get("tools.#.name"))
				}

				rows := rowsOf(client.Pages(list, `{"top":400,"expand":["items","customer"]}`))
				expectOrders(t, rows, s.Orders)
				for i, row := range rows {
					s.expectExpansions(t, row, s.Orders[i])
				}

				customer := s.Customers[0]
				filter := fmt.Sprintf("customer_ID eq %s and orderDate ge 2026-04-01", quoted(customer.ID))
				want := s.where(func(o shopOrder) bool { return o.CustomerID == customer.ID && o.OrderDate >= "2026-04-01" })
				expectOrders(t, rowsOf(client.Pages(list, mcptest.With(`{}`, "filter", filter))), want)
			})
		}
	}
}

func clientToken(t *testing.T, issuer, resource string) string {
	t.Helper()
	request, err := url.Parse(issuer + "/token")
	if err != nil {
		t.Fatal(err)
	}
	request.User = url.UserPassword("assistant", "secret")
	response, err := http.PostForm(request.String(), url.Values{"grant_type": {"client_credentials"}, "scope": {"sap.access"}, "resource": {resource}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("oidc-provider answered %s: %s %v", response.Status, body, err)
	}
	return gjson.GetBytes(body, "access_token").Str
}

// officialClient is client.mjs, connected.
type officialClient struct {
	mcptest.Calls
	requests io.Writer
	results  *bufio.Reader
}

func connectOfficialClient(t *testing.T, g *harness.Gateway, token, protocol string) *officialClient {
	t.Helper()
	return startOfficialClient(t, []string{"MCP_TOKEN=" + token, "NODE_EXTRA_CA_CERTS=" + g.CAFile}, protocol, g.Endpoint)
}

// startOfficialClient connects to target, which is a URL or a command.
func startOfficialClient(t *testing.T, env []string, protocol string, target ...string) *officialClient {
	t.Helper()
	cmd := node(t, env, append([]string{"client.mjs", protocol}, target...)...)
	requests, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	results, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	harness.Spawn(t, cmd)

	c := &officialClient{T: t, requests: requests, results: bufio.NewReader(results)}
	c.Do = func(tool, args string) (gjson.Result, error) {
		return c.request("callTool", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, args)).Get("structuredContent"), nil
	}
	return c
}

func (c *officialClient) request(method, params string) gjson.Result {
	c.T.Helper()
	if _, err := fmt.Fprintf(c.requests, `{"method":%q,"params":%s}`+"\n", method, params); err != nil {
		c.T.Fatalf("the client has ended: %v", err)
	}
	line, err := c.results.ReadString('\n')
	if err != nil {
		c.T.Fatalf("the client gave no result for %s: %v", method, err)
	}
	return gjson.Parse(line)
}
