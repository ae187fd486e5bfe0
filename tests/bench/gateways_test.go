//go:build bench

package bench

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// A server is a process under measurement.
type server struct {
	name, url string
	pid       int
	// admin is the origin of the admin API, if the process is ours.
	admin string
	// headers go with each MCP request.
	headers []string
}

var mcpHeaders = []string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", "2025-11-25"}

func (s *server) post(body string, headers ...string) *http.Request {
	return newRequest(http.MethodPost, s.url+"/mcp", body, slices.Concat(mcpHeaders, s.headers, headers)...)
}

// rpc returns a runner for a method whose answer has want count times.
func (s *server) rpc(method, params, want string, count int) *runner {
	return &runner{server: s, want: want, count: count, request: func(n int) *http.Request {
		return s.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, n+1, method, params))
	}}
}

// call returns a runner for a tool whose answer has so many rows.
func (s *server) call(tool, args string, rows int) *runner {
	return s.rpc("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, args), marker, rows)
}

// get returns a runner for a plain request.
func (s *server) get(path, want string, count int) *runner {
	return &runner{server: s, want: want, count: count, request: func(int) *http.Request {
		return newRequest(http.MethodGet, s.url+path, "", "Accept", "application/json")
	}}
}

// send returns a runner for a plain write.
func (s *server) send(method, path, body string) *runner {
	return &runner{server: s, want: marker, count: 1, request: func(int) *http.Request {
		return newRequest(method, s.url+path, body, "Content-Type", "application/json")
	}}
}

// startOurs runs the binary with an RS256 bearer check and the audit log on.
func startOurs(b *testing.B, config harness.Config) (*server, *harness.Gateway) {
	return startOursWith(b, jwttest.New(b), config)
}

func startOursWith(b *testing.B, issuer *jwttest.Issuer, config harness.Config) (*server, *harness.Gateway) {
	config.MCP = issuer.AuthBlock() + "\n" + config.MCP
	config.Global += "\nlog {\noutput file gateway.log\n}"
	g := harness.Start(b, config)
	return &server{name: "caddy-sap-mcp", url: g.URL, admin: g.Admin, pid: g.PID(), headers: []string{"Authorization", "Bearer " + issuer.Token(nil)}}, g
}

// plainCaddy returns Caddy, built without the gateway.
func plainCaddy(b *testing.B) string {
	plain := filepath.Join(corpus.Root(b), "bin", "caddy-plain")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", plain, "./plain").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return freshCopy(b, plain)
}

// startProxy runs a plain proxy hop.
func startProxy(b *testing.B, u *upstream) *server { return startProxyAt(b, u, plainCaddy(b)) }

func startProxyAt(b *testing.B, u *upstream, program string) *server {
	dir, port := b.TempDir(), harness.FreePort(b)
	harness.WriteFile(b, dir, "Caddyfile", fmt.Sprintf("{\nadmin off\n}\nhttp://:%d {\nbind 127.0.0.1\nreverse_proxy %s\n}\n", port, u.URL))
	cmd := harness.Command(b, dir, "run")
	cmd.Path = program
	return start(b, "reverse_proxy", cmd, port)
}

// freshCopy returns a new copy of a program. How much of a program's file counts
// as resident depends on how it came into the page cache, so those that are
// compared must come the same way.
func freshCopy(b *testing.B, program string) string {
	path := filepath.Join(b.TempDir(), "caddy")
	content, err := os.ReadFile(program)
	if err == nil {
		err = os.WriteFile(path, content, 0o700)
	}
	if err != nil {
		b.Fatal(err)
	}
	return path
}

// uncached takes a program out of the page cache, as a reboot does.
func uncached(b *testing.B, program string) string {
	file, err := os.Open(program)
	if err == nil {
		err = errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	}
	if err != nil {
		b.Fatal(err)
	}
	return program
}

// apiConfig returns the path of a config in which each set of the upstream's service has this operation.
func apiConfig(b *testing.B, service, operation string, sets ...string) string {
	entries := make([]string, len(sets))
	for i, set := range sets {
		entries[i] = fmt.Sprintf(`{"entitySet":%q,"description":"orders","category":"sales","keys":[],"operations":{%q:true}}`, set, operation)
	}
	return harness.WriteFile(b, b.TempDir(), "api-config.json", fmt.Sprintf(`{"server":{"name":"bench","version":"1.0.0","description":"bench"},"apis":[`+
		`{"name":%q,"destination":"CPI_DESTINATION","pathPrefix":"/%[1]s","entitySets":[%s]}]}`, service, strings.Join(entries, ",")))
}

// startODataProxy runs odata-mcp-proxy on a config whose destination is CPI_DESTINATION.
func startODataProxy(b *testing.B, u *upstream, config string) *server {
	port := harness.FreePort(b)
	return start(b, "odata-mcp-proxy", odataProxyCommand(b, u, config, "PORT="+strconv.Itoa(port)), port).initialize(b)
}

func odataProxyCommand(b *testing.B, u *upstream, config, transport string) *exec.Cmd {
	interop := filepath.Join(corpus.Root(b), "tests", "interop")
	cmd := exec.Command("node", "-r", filepath.Join(interop, "loopback.cjs"), filepath.Join(interop, "node_modules", ".bin", "odata-mcp-proxy"))
	cmd.Dir = b.TempDir()
	cmd.Env = slices.Concat(os.Environ(), destinationEnv(u), []string{transport, "API_CONFIG_FILE=" + config, "LOG_LEVEL=error", "NODE_ENV=production"})
	return cmd
}

func destinationEnv(u *upstream) []string {
	return []string{
		"CPI_DESTINATION_BASE_URL=" + u.URL, "CPI_DESTINATION_TOKEN_URL=" + u.URL + "/token",
		"CPI_DESTINATION_CLIENT_ID=bench", "CPI_DESTINATION_CLIENT_SECRET=bench",
	}
}

// startFastMCP runs FastMCP on a spec, with the Python in $FASTMCP_PYTHON.
func startFastMCP(b *testing.B, baseURL, spec string) *server {
	port := harness.FreePort(b)
	cmd := exec.Command(cmp.Or(os.Getenv("FASTMCP_PYTHON"), "python3"), "fastmcp_server.py",
		harness.WriteFile(b, b.TempDir(), "spec.json", spec), baseURL, strconv.Itoa(port))
	cmd.Env = append(os.Environ(), "FASTMCP_CHECK_FOR_UPDATES=off")
	return start(b, "FastMCP", cmd, port).initialize(b)
}

func start(b *testing.B, name string, cmd *exec.Cmd, port int) *server {
	process, address := harness.Spawn(b, cmd), "127.0.0.1:"+strconv.Itoa(port)
	harness.Await(b, name, func() bool {
		if process.Exited() {
			b.Fatalf("%s did not start", name)
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return &server{name: name, url: "http://" + address, pid: process.PID()}
}

const (
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// initialize opens the session that the other gateways need.
func (s *server) initialize(b *testing.B) *server {
	for _, body := range []string{initialize, initialized} {
		response, err := client.Do(s.post(body))
		if err != nil || response.Body.Close() != nil || response.StatusCode >= 300 {
			b.Fatalf("%s: %v, %v", s.name, response, err)
		}
		if session := response.Header.Get("Mcp-Session-Id"); session != "" {
			s.headers = []string{"Mcp-Session-Id", session}
		}
	}
	return s
}
