//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// A job is one use of a feature, which any way in can make.
type job struct {
	config harness.Config
	// proxied is the backend's part of the same work, through reverse_proxy.
	proxied    *runner
	tool, args string
	// route names the tool to execute_operation. It is empty if that cannot run it.
	route string
	// confirmed says that the call is made twice: for a preview, and to confirm it.
	confirmed bool
	// want must be in the answer, count times or a multiple of that.
	want  string
	count int
}

// A way makes a tool call, and leaves the answer in a buffer.
type way func(n int, tool, args string, answer *bytes.Buffer) error

// through returns a runner that does the job on s.
func (j job) through(s *server, call way) *runner {
	return &runner{server: s, want: j.want, count: j.count, exchange: func(n int, answer *bytes.Buffer) error {
		if err := call(n, j.tool, j.args, answer); err != nil || !j.confirmed {
			return err
		}
		_, token, found := bytes.Cut(answer.Bytes(), []byte(`"confirmation":`))
		if !found {
			return fmt.Errorf("no preview: %.600s", answer)
		}
		if err := call(n, j.tool, `{"confirmation":`+gjson.ParseBytes(token).Raw+","+j.args[1:], answer); err != nil {
			return err
		}
		if bytes.Contains(answer.Bytes(), []byte(`"error":{`)) {
			return fmt.Errorf("not written: %.600s", answer)
		}
		return nil
	}}
}

// overHTTP calls tools with these members in _meta, in the protocol generation that they show.
func (s *server) overHTTP(meta ...string) way {
	return func(n int, tool, args string, answer *bytes.Buffer) error {
		var headers []string
		if slices.Contains(meta, modernMeta) {
			headers = []string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", tool}
		}
		if meta != nil {
			args += `,"_meta":{` + strings.Join(meta, ",") + "}"
		}
		return send(s.post(toolCall(n, tool, args), headers...), answer)
	}
}

func (call way) discovered(route string) way {
	return func(n int, _, args string, answer *bytes.Buffer) error {
		return call(n, "execute_operation", "{"+route+`,"arguments":`+args+"}", answer)
	}
}

// commandLine starts a process for each call, and adds its CPU time to spent.
func commandLine(g *harness.Gateway, spent *time.Duration) way {
	return func(_ int, tool, args string, answer *bytes.Buffer) error {
		cmd := g.Command("mcp", "call", tool, "-")
		answer.Reset()
		cmd.Stdin, cmd.Stdout = strings.NewReader(args), answer
		if err := cmd.Run(); err != nil && gjson.GetBytes(answer.Bytes(), "error.code").Str != "CONFIRMATION_REQUIRED" {
			return fmt.Errorf("%w: %.600s", err, answer)
		}
		*spent += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		return nil
	}
}

// BenchmarkWays times each feature through each way in, one call at a time, at
// its usual size and at ten times that. It prints the last table in docs/performance.md.
func BenchmarkWays(b *testing.B) {
	r := newRig(b)
	fmt.Println("\n| Work, in CPU ms | Size | reverse_proxy | MCP 2025 | With progress | MCP 2026 | With progress | stdio | `execute_operation` | CLI |")
	fmt.Println("|---|--:" + strings.Repeat("|--:", 8) + "|")
	for _, f := range r.features() {
		for _, n := range []int{f.usual, 10 * f.usual} {
			b.Run(fmt.Sprint(f.name, " ", n), func(b *testing.B) {
				fmt.Printf("| %s | %d %s | %s |\n", f.name, n, f.unit, strings.Join(timeEachWay(b, f.prepare(b, n)), " | "))
			})
		}
	}
}

func timeEachWay(b *testing.B, j job) (cells []string) {
	ours, g := startOurs(b, j.config)
	stdio := startPipe(b, "stdio", g.Command("mcp", "stdio"))
	runners := []*runner{
		j.proxied,
		j.through(ours.as("2025"), ours.overHTTP()), j.through(ours.as("2025 progress"), ours.overHTTP(progressToken)),
		j.through(ours.as("2026"), ours.overHTTP(modernMeta)), j.through(ours.as("2026 progress"), ours.overHTTP(modernMeta, progressToken)),
		j.through(stdio.server, stdio.callTool),
	}
	if j.route != "" {
		runners = append(runners, j.through(ours.as("execute_operation"), ours.overHTTP().discovered(j.route)))
	}
	for _, r := range runners {
		r.alone()
	}
	measure(b, b.Name(), fewestTurns, runners...)
	for _, r := range runners {
		cells = append(cells, milliseconds(percentile(r.cpu, 50)))
	}
	if j.route == "" {
		cells = append(cells, "")
	}
	spent := make([]time.Duration, fewestTurns)
	for i := range spent {
		j.through(ours.as("CLI"), commandLine(g, &spent[i])).check(b, i)
	}
	return append(cells, milliseconds(percentile(spent, 50)))
}

func milliseconds(d time.Duration) string {
	if d >= 10*time.Millisecond {
		return fmt.Sprint(d.Milliseconds())
	}
	return fmt.Sprintf("%.2f", d.Seconds()*1000)
}
