package openapi

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/destinationtest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
)

// A setup is a backend named "api" in front of a loopback server.
type setup struct {
	// spec and tools are the content of files, and config has Caddyfile lines.
	spec, tools, config string
	// serve answers requests. Default: {}.
	serve   http.HandlerFunc
	options mcp.Options
}

type fixture struct {
	*mcptest.Gateway
	backend *Backend

	mu   sync.Mutex
	seen []*seenRequest
}

type seenRequest struct {
	*http.Request
	body string
}

// String returns the method, the target as it was sent, and any body.
func (r *seenRequest) String() string {
	return strings.TrimSpace(r.Method + " " + r.RequestURI + " " + r.body)
}

func (s setup) start(t testing.TB) *fixture {
	t.Helper()
	f, err := s.try(t)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (s setup) try(t testing.TB) (*fixture, error) {
	t.Helper()
	f := &fixture{backend: &Backend{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		f.mu.Lock()
		f.seen = append(f.seen, &seenRequest{r, string(body)})
		f.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		if s.serve == nil {
			reply(w, "{}")
		} else {
			s.serve(w, r)
		}
	}))
	t.Cleanup(server.Close)

	config := "url " + server.URL + "\n" + strings.ReplaceAll(s.config, "SERVER", server.URL)
	for option, content := range map[string]string{"spec": s.spec, "tools": s.tools} {
		if content != "" {
			config += "\n" + option + " " + tempFile(t, content)
		}
	}
	if err := f.backend.UnmarshalCaddyfile(caddyfile.NewTestDispenser("openapi api {\n" + config + "\n}")); err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		if err := f.backend.Cleanup(); err != nil {
			t.Error(err)
		}
	})
	err := f.backend.Provision(destinationtest.Context(t))
	if err == nil {
		s.options.Backends = []mcp.Backend{f.backend}
		f.Gateway, err = mcptest.Try(t, s.options)
	}
	return f, err
}

func tempFile(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func reply(w http.ResponseWriter, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

func always(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { reply(w, "%s", body) }
}

// take returns the requests since it was last called.
func (f *fixture) take() []*seenRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	seen := f.seen
	f.seen = nil
	return seen
}

// sent checks the requests since the last look, and returns the last.
func (f *fixture) sent(t *testing.T, want ...string) *seenRequest {
	t.Helper()
	seen := f.take()
	if fmt.Sprint(seen) != fmt.Sprint(want) {
		t.Fatalf("sent %q\nwant %q", seen, want)
	}
	if len(seen) == 0 {
		return nil
	}
	return seen[len(seen)-1]
}

// schema returns a tool's advertised input schema.
func (f *fixture) schema(t testing.TB, tool string) gjson.Result {
	t.Helper()
	return gjson.Get(marshal(t, f.Operations()), `#(tool=="`+tool+`").input_schema`)
}

func argumentNames(schema gjson.Result) string { return schema.Get("properties.@keys").Raw }

func marshal(t testing.TB, v any) string {
	t.Helper()
	text, err := jsonx.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
