package mcp_test

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
)

func TestOverlappingStdioCallsGetWhatHTTPGives(t *testing.T) {
	g := mcptest.New(t, libraryOptions())
	calls := []string{`{"name":"Books_list"}`, `{"name":"Books_panic"}`, `{"name":"Books_scan"}`, `{"name":"Books_slow"}`}
	for i := range 50 {
		calls = append(calls, fmt.Sprintf(`{"name":"Books_echo","arguments":{"body":{"n":%d,"text":"\"ü\\\n<&>\u2028"}}}`, i))
	}
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	go func() { _ = g.ServeStdio(t.Context(), serverIn, serverOut) }()
	go func() {
		_, _ = fmt.Fprintln(clientOut, `{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"desk","version":"1"}}}`)
		for id, params := range calls {
			_, _ = fmt.Fprintf(clientOut, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":%s}`+"\n", id, params)
		}
	}()

	random := regexp.MustCompile(`[\w-]{24,}`) // correlation ids, cursors and links
	content := func(response gjson.Result) any {
		return gjson.Parse(random.ReplaceAllString(response.Get("result").Raw, "")).Value()
	}
	lines := bufio.NewReader(clientIn)
	for range len(calls) + 1 {
		line, err := lines.ReadString('\n')
		if err != nil || !gjson.Valid(line) {
			t.Fatalf("read %q, %v", line, err)
		}
		if id := gjson.Get(line, "id"); id.Type == gjson.Number {
			params := calls[id.Int()]
			if diff := cmp.Diff(content(rpc(t, g, &mcp.Caller{}, "tools/call", params)), content(gjson.Parse(line))); diff != "" {
				t.Errorf("%s (-HTTP +stdio):\n%s", params, diff)
			}
		}
	}
}
