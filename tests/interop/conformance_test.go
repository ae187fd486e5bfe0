//go:build interop

package interop

import (
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// genericScenarios are those that need neither sessions nor the suite's own
// tools, prompts and resources on the server.
var genericScenarios = map[string][]string{
	"2025-11-25": {"server-initialize", "ping", "tools-list", "resources-list", "dns-rebinding-protection"},
	"2026-07-28": {
		"tools-list", "resources-list", "sep-2164-resource-not-found", "caching", "http-header-validation",
		"dns-rebinding-protection", "server-sse-multiple-streams", "input-required-result-unsupported-methods",
	},
}

var allChecksPassed = regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed`)

// The suite cannot send a token, so the gateway asks for none.
func TestConformanceSuite(t *testing.T) {
	sap := httptest.NewServer(demo.New())
	t.Cleanup(sap.Close)
	g := harness.Start(t, harness.Config{MCP: `
		auth none
		backend odata sales {
			url ` + sap.URL + demo.SalesPath + `
			credentials basic ` + demo.User + ` ` + demo.Password + `
			entity_sets *
			write A_SalesOrder create update
		}
		view sales-orders sales`})

	for version, scenarios := range genericScenarios {
		for _, scenario := range scenarios {
			t.Run(version+"/"+scenario, func(t *testing.T) {
				report := runNode(t, nil, "node_modules/@modelcontextprotocol/conformance/dist/index.js",
					"server", "--url", g.Endpoint, "--scenario", scenario, "--spec-version", version)
				if !allChecksPassed.Match(report) {
					t.Errorf("%s", report)
				}
			})
		}
	}
}
