//go:build interop

package interop

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// startTimeout is long because only a failure reaches it.
const startTimeout = 90 * time.Second

var listening = regexp.MustCompile(`listening on (http://127\.0\.0\.1:\d+)`)

// node prepares a Node.js command that ends with the test.
func node(t *testing.T, env []string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := os.Stat("node_modules"); err != nil {
		t.Fatalf("the counterparts are not installed; run `make interop`: %v", err)
	}
	cmd := exec.CommandContext(t.Context(), "node", args...)
	cmd.Env = append(os.Environ(), env...)
	return cmd
}

// runNode runs a script to its end and returns its standard output.
func runNode(t *testing.T, env []string, args ...string) []byte {
	t.Helper()
	cmd := node(t, env, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("node %v: %v\n%s\n%s", args, err, stdout, &stderr)
	}
	return stdout
}

// startNode runs a server on loopback, whatever address it asks for, until the
// test ends. It returns the URL once the server listens. Port 0 picks a free one.
func startNode(t *testing.T, env []string, args ...string) string {
	t.Helper()
	server := harness.Spawn(t, node(t, env, append([]string{"-r", "./loopback.cjs"}, args...)...))
	server.AwaitLog("listening on http://127.0.0.1:")
	return listening.FindStringSubmatch(server.Log())[1]
}
