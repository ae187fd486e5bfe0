//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"testing"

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
	p := &pipe{&server{name: name, pid: harness.Spawn(b, cmd).PID()}, in, bufio.NewReaderSize(out, 128<<20)}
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

func (p *pipe) send(m message, answer *bytes.Buffer) error { return p.exchange(m.encode(), answer) }

func (p *pipe) call(tool, args string, rows int) *runner {
	return job{tool: tool, args: args, want: marker, count: rows}.through(p.server, p.send).alone()
}

// command returns a caddy mcp command on the sales service.
func (r rig) command(b *testing.B, args ...string) *exec.Cmd {
	dir := b.TempDir()
	harness.WriteFile(b, dir, "Caddyfile", "http://127.0.0.1:8080 {\nmcp {\n"+uncut(r.backend("sales", "")).MCP+"}\n}\n")
	return harness.Command(b, dir, append([]string{"mcp"}, args...)...)
}

func (r rig) overStdio(b *testing.B) {
	config := apiConfig(b, "sales", "list", "Orders25", "Orders250")
	ours := startPipe(b, "`caddy mcp stdio`", r.command(b, "stdio"))
	other := startPipe(b, "odata-mcp-proxy on stdio", odataProxyCommand(b, r.upstream, config, "MCP_TRANSPORT=stdio"))
	printHeading()
	for _, n := range usualAndTenfold {
		tool, args, path := listOrders(n)
		compareBriefly(b, fmt.Sprintf("V2, %d rows, one call at a time", n), r.proxy.get(path, marker, n).alone(), ours.call(tool, args, n),
			other.call(tool, fmt.Sprintf(`{"path":"?$filter=SalesOrganization eq '1710'&$top=%d"}`, n), n))
	}
}
