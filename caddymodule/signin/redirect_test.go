package signin

import (
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/loopback"
)

var redirectCases = map[string]bool{
	"https://claude.ai/api/mcp/auth_callback":               true,
	"https://vscode.dev/redirect":                           true,
	"cursor://anysphere.cursor-mcp/oauth/callback":          true,
	"https://chatgpt.com/connector/oauth/abc":               true,
	"http://127.0.0.1":                                      true,
	"http://localhost:6274/oauth/callback?debug=1":          true,
	"http://[::1]:80/":                                      true,
	"https://app.example.com/cb/a/b":                        true,
	"https://APP.example.com/cb/":                           true,
	"https://a.b.example.com/cb/":                           false,
	"https://app.example.com.foreign.test/cb/":              false,
	"https://foreign.test/.example.com/cb/":                 false,
	"https://foreign.test?.example.com/cb/":                 false,
	"https://app.example.com/cb/../open":                    false,
	"https://app.example.com/cb/%2e%2E/open":                false,
	"https://app.example.com/cb/..%2fopen":                  false,
	"https://app.example.com:8443/cb/":                      false,
	"https://claude.ai/api/mcp/auth_callback?next=x":        false,
	"https://claude.ai/api/mcp/auth_callback#x":             false,
	"https://claudeXai/api/mcp/auth_callback":               false,
	"http://claude.ai/api/mcp/auth_callback":                false,
	"https://chatgpt.com/connector/oauth/a/b":               false,
	"https://global.consent.azure-apim.net/redirect/anyone": false,
	"http://localhost:80@foreign.test/":                     false,
	"http://localhost.foreign.test/":                        false,
	`http://localhost\@foreign.test/`:                       false,
	"http://localhost:*/":                                   false,
	"http://localhost/%zz":                                  false,
	"http://localhost/\n":                                   false,
	"javascript://localhost/%0aalert(1)":                    false,
	"http://localhost/" + strings.Repeat("a", 600):          false,
	"": false,
}

func TestAllowList(t *testing.T) {
	list, err := compileAllowList(append(slices.Clone(defaultPresets), "https://*.example.com/cb/**"))
	if err != nil {
		t.Fatal(err)
	}
	for uri, want := range redirectCases {
		if got := list.allows(uri); got != want {
			t.Errorf("%q: allowed is %v", uri, got)
		}
	}
}

func TestUnsafePatternsAreRefused(t *testing.T) {
	for pattern, want := range map[string]string{
		"claud":                 "chatgpt, claude, copilot_studio",
		"http://example.com/cb": "use HTTPS",
		"javascript://x/**":     "use HTTPS",
		"https://*/**":          "needs a domain",
		"https://*.com/cb":      "needs a domain",
		"https://u@a.test/cb":   "SCHEME://HOST/PATH",
	} {
		if _, err := compileAllowList([]string{pattern}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}

func TestXSSecurityReplacesThePresets(t *testing.T) {
	t.Chdir(t.TempDir())
	const claude, teams = "https://claude.ai/api/mcp/auth_callback", "https://teams.example.com/api/redirect"
	optional := Config{XSSecurity: new("")}
	if list, err := optional.allowList(); err != nil || !list.allows(claude) {
		t.Errorf("without a file the presets should hold: %v", err)
	}
	if _, err := (&Config{XSSecurity: new("missing.json")}).allowList(); err == nil {
		t.Error("a named file may be missing")
	}
	file := "\ufeff" + `{"oauth2-configuration":{"redirect-uris":["https://teams.example.com/**","http://localhost:*/**"]}}`
	if err := os.WriteFile("xs-security.json", []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	if list, err := optional.allowList(); err != nil || list.allows(claude) || !list.allows(teams) {
		t.Errorf("the file's list should hold alone: %v", err)
	}
}

// Whatever the loopback preset allows, a URL parser also takes for loopback.
func FuzzAllowList(f *testing.F) {
	for uri := range redirectCases {
		f.Add(uri)
	}
	list, err := compileAllowList([]string{"loopback"})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		_, _ = compilePattern(uri) // must not panic
		if u, err := url.Parse(uri); list.allows(uri) && (err != nil || !loopback.Host(u.Host) || u.User != nil || u.Fragment != "") {
			t.Errorf("%q is allowed", uri)
		}
	})
}
