//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

const (
	progressToken = `"progressToken":"p1"`
	modernMeta    = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"},` +
		`"io.modelcontextprotocol/clientCapabilities":{}`
)

// listOrders returns the tool and arguments that read n rows, and the same as a URL.
func listOrders(n int) (tool, args, path string) {
	return fmt.Sprintf("Orders%d_list", n), fmt.Sprintf(`{"filter":"SalesOrganization eq '1710'","top":%d}`, n),
		fmt.Sprintf("/sales/Orders%d?$filter=SalesOrganization%%20eq%%20'1710'&$top=%[1]d", n)
}

func (r rig) overHTTP(b *testing.B) {
	ours, _ := startOurs(b, uncut(r.backend("sales", "")))
	printHeading()
	for _, n := range usualAndTenfold {
		tool, args, path := listOrders(n)
		j := job{tool: tool, args: args, want: marker, count: n}
		compareBriefly(b, fmt.Sprintf("V2, %d rows", n), r.proxy.get(path, marker, n), j.through(ours, ours.overHTTP()),
			j.through(ours.as("an unusual request, left to go-sdk"), ours.overHTTP(`"escaped\/key":"x"`)))
	}
}

// A pipe is a server on standard input and output.
type pipe struct {
	*server
	in  io.Writer
	out *bufio.Reader
}

func startPipe(b *testing.B, name string, cmd *exec.Cmd) *pipe {
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		b.Fatal(err)
	}
	p := &pipe{&server{name: name, pid: harness.Spawn(b, cmd).PID()}, in, bufio.NewReaderSize(out, 16<<20)}
	err := p.exchange(initialize, new(bytes.Buffer))
	if err == nil {
		_, err = fmt.Fprintln(in, initialized)
	}
	if err != nil {
		b.Fatal(err)
	}
	return p
}

func (p *pipe) exchange(request string, answer *bytes.Buffer) error {
	if _, err := fmt.Fprintln(p.in, request); err != nil {
		return err
	}
	line, err := p.out.ReadSlice('\n')
	answer.Reset()
	answer.Write(line)
	return err
}

func (p *pipe) callTool(n int, tool, args string, answer *bytes.Buffer) error {
	return p.exchange(toolCall(n, tool, args), answer)
}

func (p *pipe) call(tool, args string, rows int) *runner {
	return job{tool: tool, args: args, want: marker, count: rows}.through(p.server, p.callTool).alone()
}

func toolCall(n int, tool, args string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, n+1, tool, args)
}

// command returns a caddy mcp command on the sales service.
func (r rig) command(b *testing.B, args ...string) *exec.Cmd {
	dir := b.TempDir()
	harness.WriteFile(b, dir, "Caddyfile", "http://127.0.0.1:8080 {\nmcp {\n"+uncut(r.backend("sales", "")).MCP+"}\n}\n")
	return harness.Command(b, dir, append([]string{"mcp"}, args...)...)
}

func (r rig) overStdio(b *testing.B) {
	const set = `{"entitySet":"Orders%d","description":"orders","category":"sales","keys":[],"operations":{"list":true}}`
	config := harness.WriteFile(b, b.TempDir(), "api-config.json", fmt.Sprintf(`{"server":{"name":"bench","version":"1.0.0","description":"bench"},"apis":[`+
		`{"name":"sales","destination":"CPI_DESTINATION","pathPrefix":"/sales","entitySets":[`+set+","+set+`]}]}`, 25, 250))
	ours := startPipe(b, "`caddy mcp stdio`", r.command(b, "stdio"))
	other := startPipe(b, "odata-mcp-proxy on stdio", odataProxyCommand(b, r.upstream, config, "MCP_TRANSPORT=stdio"))
	printHeading()
	for _, n := range usualAndTenfold {
		tool, args, path := listOrders(n)
		compareBriefly(b, fmt.Sprintf("V2, %d rows, one call at a time", n), r.proxy.get(path, marker, n).alone(), ours.call(tool, args, n),
			other.call(tool, fmt.Sprintf(`{"path":"?$filter=SalesOrganization eq '1710'&$top=%d"}`, n), n))
	}
}

// manyCallers gives each caller a token of their own, with a claim that their
// row filter uses.
func (r rig) manyCallers(b *testing.B) {
	issuer := jwttest.New(b)
	ours, _ := startOursWith(b, issuer, uncut(r.backend("sales", "")+`role clerk {
		when roles Clerk
		read sales *
		rows sales Orders25 "SalesOrganization eq {claim.organizations}"
	}`))
	tool, args, path := listOrders(25)
	// Under `rows` the gateway makes sure that the service heeds a filter.
	orders := salesOrders(25)
	defer r.serve("/sales/Orders25", orders)
	r.handle("/sales/Orders25", func(w http.ResponseWriter, r *http.Request) {
		answer := `{"d":{"results":[]}}`
		if strings.Contains(r.URL.RawQuery, "1710") {
			answer = orders
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
		_, _ = io.WriteString(w, answer)
	})
	var tokens []string
	printHeading()
	for _, count := range []int{1, 1000, 10_000} {
		for i := len(tokens); i < count; i++ {
			claims := jwttest.Claims{"sub": fmt.Sprint("user", i), "roles": []string{"Clerk"}, "organizations": []string{"1710", fmt.Sprint(i)}}
			tokens = append(tokens, "Bearer "+issuer.Token(claims))
		}
		calls := &runner{server: ours, want: marker, count: 25, request: func(n int) *http.Request {
			return ours.post(toolCall(n, tool, args), "Authorization", tokens[n%count])
		}}
		for n := range count {
			calls.check(b, n)
		}
		compareBriefly(b, fmt.Sprintf("V2, 25 rows, `rows` by claim, callers: %d", count), r.proxy.get(path, marker, 25), calls)
	}
}
