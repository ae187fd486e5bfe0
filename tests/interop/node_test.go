//go:build interop

package interop

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"
	"time"
)

const startTimeout = 90 * time.Second

var listening = regexp.MustCompile(`listening on (http://127\.0\.0\.1:\d+)\n`)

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
	cmd := node(t, env, append([]string{"-r", "./loopback.cjs"}, args...)...)
	output := &serverOutput{url: make(chan string, 1)}
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // killed when the test ends
		close(exited)
	}()
	t.Cleanup(func() {
		<-exited
		if t.Failed() {
			t.Logf("node %v printed, at the end:\n%s", args, output.text[max(0, len(output.text)-4000):])
		}
	})

	select {
	case url := <-output.url:
		return url
	case <-exited:
		t.Fatalf("node %v ended before it listened", args)
	case <-time.After(startTimeout):
		t.Fatalf("node %v did not listen within %s", args, startTimeout)
	}
	return ""
}

// serverOutput collects what a server prints and reports its first URL.
type serverOutput struct {
	url chan string

	mu    sync.Mutex
	text  []byte
	found bool
}

func (o *serverOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, p...)
	if !o.found {
		if m := listening.FindSubmatch(o.text); m != nil {
			o.found = true
			o.url <- string(m[1])
		}
	}
	return len(p), nil
}
