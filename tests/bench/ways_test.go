//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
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
	// linked says that the answer is read from the link that the call gives.
	linked bool
	// tokens, if any, are used in turn. They are issuer's.
	tokens []string
	issuer *jwttest.Issuer
	// want must be in the answer, count times or a multiple of that.
	want  string
	count int
}

// A message is a tools/call of name, or without args a resources/read.
type message struct {
	n                 int
	name, args, token string
}

func (m message) method() string {
	if m.args == "" {
		return "resources/read"
	}
	return "tools/call"
}

// encode takes the members of _meta.
func (m message) encode(meta ...string) string {
	params := fmt.Sprintf(`"uri":%q`, m.name)
	if m.args != "" {
		params = fmt.Sprintf(`"name":%q,"arguments":%s`, m.name, m.args)
	}
	if meta != nil {
		params += `,"_meta":{` + strings.Join(meta, ",") + "}"
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, m.n+1, m.method(), params)
}

// A way sends a message, and leaves the answer in a buffer.
type way func(m message, answer *bytes.Buffer) error

// through returns a runner that does the job on s.
func (j job) through(s *server, send way) *runner {
	return &runner{server: s, want: j.want, count: j.count, exchange: func(n int, answer *bytes.Buffer) error {
		m := message{n: n, name: j.tool, args: j.args}
		if j.tokens != nil {
			m.token = j.tokens[n%len(j.tokens)]
		}
		if err := send(m, answer); err != nil || !j.confirmed && !j.linked {
			return err
		}
		if j.linked {
			m.name, m.args = valueOf("uri", answer).Str, ""
		} else if token := valueOf("confirmation", answer); token.Exists() {
			m.args = `{"confirmation":` + token.Raw + "," + j.args[1:]
		} else {
			return fmt.Errorf("no preview: %.600s", answer)
		}
		if err := send(m, answer); err != nil {
			return err
		}
		if bytes.Contains(answer.Bytes(), []byte(`"error":{`)) {
			return fmt.Errorf("not done: %.600s", answer)
		}
		return nil
	}}
}

// valueOf returns the first member of that name, at any depth.
func valueOf(name string, answer *bytes.Buffer) gjson.Result {
	_, rest, _ := bytes.Cut(answer.Bytes(), []byte(`"`+name+`":`))
	return gjson.ParseBytes(rest)
}

// start runs the gateway, which has then seen each of the job's callers.
func (j job) start(b *testing.B) (*server, *harness.Gateway) {
	if j.issuer == nil {
		return startOurs(b, j.config)
	}
	ours, g := startOursWith(b, j.issuer, j.config)
	for n := range j.tokens {
		j.through(ours, ours.overHTTP()).check(b, n)
	}
	return ours, g
}

// overHTTP sends these members in _meta, in the protocol generation that they show.
func (s *server) overHTTP(meta ...string) way {
	return func(m message, answer *bytes.Buffer) error {
		var headers []string
		if slices.Contains(meta, modernMeta) {
			headers = []string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", m.method(), "Mcp-Name", m.name}
		}
		if m.token != "" {
			headers = append(headers, "Authorization", "Bearer "+m.token)
		}
		return send(s.post(m.encode(meta...), headers...), answer)
	}
}

func (send way) discovered(route string) way {
	return func(m message, answer *bytes.Buffer) error {
		if m.args != "" {
			m.name, m.args = "execute_operation", "{"+route+`,"arguments":`+m.args+"}"
		}
		return send(m, answer)
	}
}

// commandLine starts a process for each call, and adds its CPU time to spent.
func commandLine(g *harness.Gateway, spent *time.Duration) way {
	return func(m message, answer *bytes.Buffer) error {
		cmd := g.Command("mcp", "call", m.name, "-")
		answer.Reset()
		cmd.Stdin, cmd.Stdout = strings.NewReader(m.args), answer
		if err := cmd.Run(); err != nil && gjson.GetBytes(answer.Bytes(), "error.code").Str != "CONFIRMATION_REQUIRED" {
			return fmt.Errorf("%w: %.600s", err, answer)
		}
		*spent += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		return nil
	}
}

// BenchmarkWays times each feature through each way in, one call at a time, at
// its usual size and at ten times that. It prints a table in docs/performance.md.
func BenchmarkWays(b *testing.B) {
	r := newRig(b, newUpstream(b))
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

// timeEachWay leaves a cell empty where a way cannot do the job.
func timeEachWay(b *testing.B, j job) []string {
	const stdioCell, discoveryCell, commandCell = 5, 6, 7
	ours, g := j.start(b)
	runners := map[int]*runner{0: j.proxied}
	for i, meta := range [][]string{nil, {progressToken}, {modernMeta}, {modernMeta, progressToken}} {
		runners[1+i] = j.through(ours.as(fmt.Sprint("HTTP ", i)), ours.overHTTP(meta...))
	}
	if j.tokens == nil {
		stdio := startPipe(b, "stdio", g.Command("mcp", "stdio"))
		runners[stdioCell] = j.through(stdio.server, stdio.send)
	}
	if j.route != "" {
		runners[discoveryCell] = j.through(ours.as("execute_operation"), ours.overHTTP().discovered(j.route))
	}
	for _, r := range runners {
		r.alone()
	}
	measure(b, b.Name(), fewestTurns, slices.Collect(maps.Values(runners))...)
	cells := make([]string, commandCell+1)
	for i, r := range runners {
		cells[i] = milliseconds(percentile(r.cpu, 50))
	}
	if j.tokens == nil && !j.linked {
		spent := make([]time.Duration, fewestTurns)
		for i := range spent {
			once := j.through(ours.as("CLI"), commandLine(g, &spent[i]))
			once.exact = true // it prints only the structure
			once.check(b, i)
		}
		cells[commandCell] = milliseconds(percentile(spent, 50))
	}
	return cells
}

func milliseconds(d time.Duration) string {
	if d >= 10*time.Millisecond {
		return fmt.Sprint(d.Milliseconds())
	}
	return fmt.Sprintf("%.2f", d.Seconds()*1000)
}
