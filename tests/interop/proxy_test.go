//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// A proxyPair is odata-mcp-proxy and the gateway, on the same file and
// environment, in front of one backend that records its requests.
type proxyPair struct {
	theirs   *sdk.ClientSession
	ours     *harness.Gateway
	requests chan string
}

func startProxyPair(t *testing.T, file string) *proxyPair {
	p := &proxyPair{requests: make(chan string, 100)}
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/token":
			_, _ = io.WriteString(w, `{"access_token":"granted","token_type":"bearer","expires_in":3600}`)
		case strings.EqualFold(r.Header.Get("X-Csrf-Token"), "fetch"):
			w.Header().Set("X-Csrf-Token", "csrf")
		default:
			body, _ := io.ReadAll(r.Body)
			// Its URL library writes a quote in a query as %27, which means the same.
			p.requests <- fmt.Sprintf("%s %s %s, with %q and %q", r.Method, strings.ReplaceAll(r.RequestURI, "%27", "'"), body,
				r.Header.Get("Authorization"), r.Header.Get("X-Csrf-Token"))
			_, _ = io.WriteString(w, `{"d":{"results":[]}}`)
		}
	}))
	t.Cleanup(backend.Close)

	env := []string{"API_CONFIG_FILE=" + corpus.Path(t, file)}
	for _, name := range gjson.GetBytes(corpus.Read(t, file), "apis.#.destination").Array() {
		env = append(env, name.Str+"_BASE_URL="+backend.URL, name.Str+"_TOKEN_URL="+backend.URL+"/token", name.Str+"_CLIENT_ID=id", name.Str+"_CLIENT_SECRET=secret")
	}
	p.ours = harness.Start(t, harness.Config{Env: env, Caddyfile: "import " + filepath.Join(corpus.Root(t), "caddyfiles/odata-mcp-proxy.Caddyfile")})
	url := startNode(t, append(env, fmt.Sprint("PORT=", harness.FreePort(t)), "NO_PROXY=127.0.0.1"), "node_modules/odata-mcp-proxy/dist/cli.js")
	var err error
	p.theirs, err = sdk.NewClient(&sdk.Implementation{Name: "interop", Version: "1"}, nil).
		Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: url + "/mcp", DisableStandaloneSSE: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.theirs.Close() }) // its process has ended by then
	return p
}

// send returns what each of the two sends to the backend for one call.
func (p *proxyPair) send(t *testing.T, tool, args string) (theirs, ours []string) {
	t.Helper()
	drain := func() (requests []string) {
		for len(p.requests) > 0 {
			requests = append(requests, <-p.requests)
		}
		return requests
	}
	result, err := p.theirs.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(args)})
	if err != nil || result.IsError {
		t.Fatalf("odata-mcp-proxy, %s %s: %+v, %v", tool, args, result, err)
	}
	theirs = drain()
	p.ours.OK(tool, args)
	return theirs, drain()
}

// proxyArguments returns the calls to make of a tool of the entity set.
func proxyArguments(set gjson.Result, tool string, rest bool) []string {
	var parts []string
	for _, key := range set.Get("keys.#.name").Array() {
		parts = append(parts, key.Str+"='O''Neil ü'")
	}
	key := "(" + strings.Join(parts, ",") + ")"
	switch {
	case len(parts) == 0:
		key = ""
	case rest:
		key = "/0c7e9a52-3d1b"
	case len(parts) == 1:
		key = "('a%2Fb c')"
	}
	const body = `"body":{"Name":"größer \"x\"","Count":12,"Nested":{"List":[1.5,null,true]}}`
	switch strings.TrimPrefix(tool, set.Get("entitySet").Str+"_") {
	case "list":
		return []string{`{}`, `{"path":"?$filter=Name eq 'a b' and At ge datetime'2026-01-31T10:00:00'&$orderby=Name desc&$top=2"}`}
	case "get":
		return []string{`{"path":"` + key + `?$select=Id,Name"}`}
	case "create":
		return []string{`{` + body + `}`}
	case "update":
		return []string{`{"path":"` + key + `",` + body + `}`}
	}
	return []string{`{"path":"` + key + `"}`}
}

func TestODataMCPProxySendsTheSame(t *testing.T) {
	for _, file := range []string{"api-config/cpi.json", "api-config/btp-admin.json"} {
		t.Run(file, func(t *testing.T) {
			p := startProxyPair(t, file)
			var names []string
			for tool, err := range p.theirs.Tools(t.Context(), nil) {
				if err != nil {
					t.Fatal(err)
				}
				names = append(names, tool.Name)
			}
			slices.Sort(names)
			if diff := cmp.Diff(names, slices.Sorted(slices.Values(p.ours.ToolNames()))); diff != "" || len(names) == 0 {
				t.Fatalf("the tools differ (-theirs +ours):\n%s", diff)
			}

			calls := 0
			for _, tool := range names {
				name, _, _ := strings.Cut(tool, "_")
				set := gjson.GetBytes(corpus.Read(t, file), `apis.#.entitySets|@flatten|#(entitySet=="`+name+`")`)
				for _, args := range proxyArguments(set, tool, set.Get("urlPath").Exists()) {
					calls++
					if theirs, ours := p.send(t, tool, args); len(theirs) != 1 || !slices.Equal(theirs, ours) {
						t.Errorf("%s %s\ntheirs %v\n  ours %v", tool, args, theirs, ours)
					}
				}
			}
			t.Logf("%d tools, %d calls", len(names), calls)
		})
	}
}

// These are the differences on the wire that docs/migration.md lists.
func TestODataMCPProxyDifferences(t *testing.T) {
	p := startProxyPair(t, "api-config/cpi.json")
	for _, tt := range []struct{ tool, path, theirs, ours string }{
		{"AccessPolicies_ArtifactReferences_list", "(1L)?$top=5", "(1L)?$top=5/ArtifactReferences ", "(1L)/ArtifactReferences?$top=5 "},
		{"IntegrationPackages_get", "('a/b')", "('a/b') ", "('a%2Fb') "},
		{"IntegrationPackages_list", "?$filter=Name eq 'a+b&c'", "'a+b&c' ", "'a%2Bb%26c' "},
	} {
		theirs, ours := p.send(t, tt.tool, `{"path":"`+tt.path+`"}`)
		if len(theirs) != 1 || len(ours) != 1 || !strings.Contains(theirs[0], tt.theirs) || !strings.Contains(ours[0], tt.ours) {
			t.Errorf("%s %s\ntheirs %v\n  ours %v", tt.tool, tt.path, theirs, ours)
		}
	}
}
