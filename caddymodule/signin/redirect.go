package signin

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/loopback"
)

const maxRedirectURI = 512

// presets are the redirect URIs of well-known clients.
var presets = map[string][]string{
	"claude":         {"https://claude.ai/api/mcp/auth_callback", "https://claude.com/api/mcp/auth_callback"},
	"vscode":         {"https://vscode.dev/redirect", "https://insiders.vscode.dev/redirect", "http://127.0.0.1:*/", "http://localhost:*/"},
	"cursor":         {"cursor://anysphere.cursor-mcp/oauth/**", "https://www.cursor.com/agents/mcp/oauth/callback", "http://localhost:8787/callback"},
	"chatgpt":        {"https://chatgpt.com/connector_platform_oauth_redirect", "https://chatgpt.com/connector/oauth/*"},
	"copilot_studio": {"https://global.consent.azure-apim.net/redirect/*"},
	"loopback":       {"http://127.0.0.1:*/**", "http://[::1]:*/**", "http://localhost:*/**"},
}

// defaultPresets leaves Copilot Studio out: anybody's connector has a URI there.
var defaultPresets = []string{"claude", "vscode", "cursor", "chatgpt", "loopback"}

var (
	// plainURI admits only what every browser reads as we do: no user name,
	// fragment, backslash or space. It captures scheme, host, port and the rest.
	plainURI   = regexp.MustCompile(`^([a-z][a-z0-9+.-]*)://([A-Za-z0-9._*-]+|\[[0-9a-f:]+\])(:[0-9]{1,5}|:\*)?([/?][A-Za-z0-9._~!$&'()*+,;=:@%/?-]*)?$`)
	dotSegment = regexp.MustCompile(`(?i)(/|%2f|%5c)(\.|%2e){1,2}($|[/?;]|%2f|%5c)`)

	scriptSchemes = []string{"javascript", "vbscript", "data", "blob", "file", "about"}

	hostWildcards = strings.NewReplacer(`\*\*`, `[a-z0-9.-]+`, `\*`, `[a-z0-9-]+`)
	pathWildcards = strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^/?]+`)
)

// An allowList says where a code may be sent.
type allowList []*regexp.Regexp

// compileAllowList takes preset names and patterns. In a pattern, * stands for
// one host label, any port or one path segment, and ** for several.
func compileAllowList(entries []string) (allowList, error) {
	var list allowList
	for _, entry := range entries {
		patterns, isPreset := presets[entry]
		if !isPreset {
			patterns = []string{entry}
		}
		for _, pattern := range patterns {
			compiled, err := compilePattern(pattern)
			if err != nil {
				return nil, err
			}
			list = append(list, compiled)
		}
	}
	return list, nil
}

func compilePattern(pattern string) (*regexp.Regexp, error) {
	parts := plainURI.FindStringSubmatch(pattern)
	if parts == nil {
		return nil, fmt.Errorf("redirect URI %q: write SCHEME://HOST/PATH, or one of %s",
			pattern, strings.Join(slices.Sorted(maps.Keys(presets)), ", "))
	}
	scheme, host, port, rest := parts[1], parts[2], parts[3], parts[4]
	if !safeScheme(scheme, host) {
		return nil, fmt.Errorf("redirect URI %q: use HTTPS, HTTP on loopback, or an app's own scheme", pattern)
	}
	if star := strings.LastIndexByte(host, '*'); star >= 0 && strings.Count(host[star:], ".") < 2 {
		return nil, fmt.Errorf("redirect URI %q: a wildcard needs a domain after it, as in *.example.com", pattern)
	}
	if port == ":*" {
		port = `(:[0-9]+)?`
	}
	return regexp.Compile(`^` + regexp.QuoteMeta(scheme) + `://(?i:` + hostWildcards.Replace(regexp.QuoteMeta(host)) + `)` +
		port + pathWildcards.Replace(regexp.QuoteMeta(rooted(rest))) + `$`)
}

func (l allowList) allows(uri string) bool {
	if len(uri) > maxRedirectURI || strings.Contains(uri, "*") {
		return false
	}
	parts := plainURI.FindStringSubmatch(uri)
	if _, err := url.Parse(uri); err != nil || parts == nil || dotSegment.MatchString(parts[4]) {
		return false
	}
	normal := parts[1] + "://" + parts[2] + parts[3] + rooted(parts[4])
	return slices.ContainsFunc(l, func(pattern *regexp.Regexp) bool { return pattern.MatchString(normal) })
}

func safeScheme(scheme, host string) bool {
	return !slices.Contains(scriptSchemes, scheme) && (scheme != "http" || loopback.Host(host))
}

func rooted(path string) string { return "/" + strings.TrimPrefix(path, "/") }

// sameRedirect compares exactly, except that a native app may listen on any
// loopback port (RFC 8252, section 7.3).
func sameRedirect(registered, requested string) bool {
	a, b := plainURI.FindStringSubmatch(registered), plainURI.FindStringSubmatch(requested)
	return registered == requested || a != nil && b != nil &&
		a[1] == "http" && b[1] == "http" && loopback.Host(a[2]) && a[2] == b[2] && rooted(a[4]) == rooted(b[4])
}

// withQuery adds parameters to a URI, and keeps its own query as it is written.
func withQuery(uri string, parameters url.Values) string {
	separator := "?"
	if strings.Contains(uri, "?") {
		separator = "&"
	}
	return uri + separator + strings.ReplaceAll(parameters.Encode(), "+", "%20")
}
