package mcp_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
)

// A desk is a client on stdio.
type desk struct {
	t   *testing.T
	in  *bufio.Reader
	out io.WriteCloser
	// ended gets the result of ServeStdio.
	ended chan error
}

func newDesk(t *testing.T, g *mcptest.Gateway) *desk {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	d := &desk{t, bufio.NewReader(clientIn), clientOut, make(chan error, 1)}
	go func() { d.ended <- g.ServeStdio(t.Context(), serverIn, serverOut) }()
	return d
}

func (d *desk) send(id int, method, params string) {
	_, _ = fmt.Fprintf(d.out, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\r\n", id, method, params)
}

func (d *desk) next() gjson.Result {
	d.t.Helper()
	line, err := d.in.ReadString('\n')
	if err != nil || !gjson.Valid(line) {
		d.t.Fatalf("read %q, %v", line, err)
	}
	return gjson.Parse(line)
}

func (d *desk) ask(method, params string) gjson.Result {
	d.send(-1, "ping", "{}") // an answer to another request must settle nothing
	d.next()
	d.send(0, method, params)
	return d.next()
}

// greet makes the handshake and a first request, after which calls are direct.
func (d *desk) greet() *desk {
	d.ask("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"desk","version":"1"}}`)
	d.ask("tools/list", "{}")
	return d
}

func modernMeta(version string) string {
	return fmt.Sprintf(`"_meta":{"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}`, version)
}

var randomText = regexp.MustCompile(`[\w-]{24,}`) // correlation ids, cursors and links

func resultOf(response gjson.Result) any {
	return gjson.Parse(randomText.ReplaceAllString(response.Get("result").Raw, "")).Value()
}

func TestOverlappingStdioCallsGetWhatHTTPGives(t *testing.T) {
	g := mcptest.New(t, libraryOptions())
	calls := []string{
		`{"name":"Books_list"}`, `{"name":"Books_panic"}`, `{"name":"Books_scan"}`, `{"name":"Books_slow"}`, `{"name":"Books_create"}`, `{"name":"Nothing"}`,
		`{"name":"Books_list","arguments":{"filter":"` + strings.Repeat("long ", 50_000) + `"}}`,
	}
	for i := range 50 {
		calls = append(calls, fmt.Sprintf(`{"name":"Books_echo","arguments":{"body":{"n":%d,"text":"\"ü\\\n<&>\u2028"}}}`, i))
	}
	d := newDesk(t, g).greet()
	go func() {
		for id, params := range calls {
			d.send(id, "tools/call", params)
		}
	}()
	for range calls {
		response := d.next()
		params := calls[response.Get("id").Int()]
		if diff := cmp.Diff(resultOf(rpc(t, g, &mcp.Caller{}, "tools/call", params)), resultOf(response)); diff != "" {
			t.Errorf("%.100s (-HTTP +stdio):\n%s", params, diff)
		}
	}
}

// The first of each goes through go-sdk, and a repeat may go directly.
func TestARepeatOnStdioGetsTheSameAnswer(t *testing.T) {
	d := newDesk(t, mcptest.New(t, libraryOptions()))
	for _, test := range []struct {
		name, params string
		served       bool
	}{
		{"without a handshake", `{"name":"Books_echo"}`, false},
		{"a 2026 client", `{"name":"Books_echo",` + modernMeta("2026-07-28") + `}`, true},
		{"a version that is not supported", `{"name":"Books_echo",` + modernMeta("2099-01-01") + `}`, false},
	} {
		first, repeat := d.ask("tools/call", test.params), d.ask("tools/call", test.params)
		if diff := cmp.Diff(resultOf(first), resultOf(repeat)); diff != "" || repeat.Get("result").Exists() != test.served {
			t.Errorf("%s: %s, then %s", test.name, first, repeat)
		}
	}
}

func TestProgressOnStdioComesBeforeTheResult(t *testing.T) {
	d := newDesk(t, mcptest.New(t, libraryOptions())).greet()
	progress := d.ask("tools/call", `{"name":"Books_slow","_meta":{"progressToken":"p"}}`).Get("params")
	if result := d.next(); progress.Get("progressToken").Str != "p" || progress.Get("message").Str != "half way" || !result.Get("result").Exists() {
		t.Errorf("got %s and %s", progress, result)
	}
}

func TestACallOnStdioEndsWhenItIsCancelledOrTheClientLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waiting := make(chan struct{}, 2)
		wait := read("wait", func(ctx context.Context, _ *mcp.Call) (*mcp.Result, error) {
			waiting <- struct{}{}
			<-ctx.Done()
			<-waiting
			return nil, ctx.Err()
		})
		d := newDesk(t, mcptest.New(t, mcp.Options{Backends: []mcp.Backend{backendOf("library", set("Books", "", wait))}})).greet()
		go func() { _, _ = io.Copy(io.Discard, d.in) }()
		expect := func(want int) {
			t.Helper()
			if synctest.Wait(); len(waiting) != want {
				t.Errorf("%d calls are running, want %d", len(waiting), want)
			}
		}
		d.send(1, "tools/call", `{"name":"Books_wait"}`)
		d.send(2, "tools/call", `{"name":"Books_wait"}`)
		expect(2)
		_, _ = fmt.Fprintln(d.out, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`)
		expect(1)
		_ = d.out.Close()
		expect(0)
		if err := <-d.ended; err != nil {
			t.Error(err)
		}
	})
}

func TestACancelledCallOnStdioIsAnsweredOnlyBefore2026AndLeavesNothingBehind(t *testing.T) {
	const calls, size = 200, 50_000
	large := `"` + strings.Repeat("x", size) + `"`
	wait := func(ctx context.Context, _ *mcp.Call) (*mcp.Result, error) {
		<-ctx.Done()
		return &mcp.Result{Data: []byte(large)}, nil
	}
	for name, c := range map[string]struct {
		members  string
		answered bool
	}{
		"2025":                 {`"_meta":{}`, true},
		"2025, through go-sdk": {`"inputResponses":{}`, true},
		"2026":                 {modernMeta("2026-07-28"), false},
		"2026, through go-sdk": {`"inputResponses":{},` + modernMeta("2026-07-28"), false},
		"2025, unusual":        {`"extra":1`, true},
		"2026, unusual":        {`"extra":1,` + modernMeta("2026-07-28"), false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				op := read("wait", wait)
				op.Describe = takes(mcp.Property{Name: "text", Schema: &mcp.Schema{Type: mcp.String}})
				d := newDesk(t, mcptest.New(t, mcp.Options{
					MaxResult: 2 * size, Backends: []mcp.Backend{backendOf("library", set("Books", "", op))},
					Audit: zap.NewNop(), // the usual one keeps each call
				}))
				if c.answered {
					d.greet()
				} else {
					d.ask("tools/list", "{"+modernMeta("2026-07-28")+"}")
				}
				before := liveHeap()
				for id := range calls {
					d.send(1+id, "tools/call", `{"name":"Books_wait","arguments":{"text":`+large+`},`+c.members+`}`)
					synctest.Wait()
					_, _ = fmt.Fprintf(d.out, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", 1+id)
					if c.answered && d.next().Get("result.structuredContent.data").Raw != large {
						t.Error("the answer is not whole")
					}
					synctest.Wait()
				}
				d.send(-1, "tools/list", "{"+c.members+"}")
				if id := d.next().Get("id").Int(); id != -1 {
					t.Fatalf("call %d was answered", id)
				}
				if kept := liveHeap() - before; kept > calls*size/2 {
					t.Errorf("%d bytes are kept", kept)
				}
				testkit.NoError(t, errors.Join(d.out.Close(), <-d.ended))
			})
		})
	}
}

func TestACallCancelledAsItStartsKeepsItsArguments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		audit, lines := observer.New(zap.InfoLevel)
		d := newDesk(t, mcptest.New(t, mcp.Options{Backends: []mcp.Backend{backendOf("library", set("Books", "", read("echo", echo)))}, Audit: zap.New(audit)}))
		go func() { _, _ = io.Copy(io.Discard, d.in) }()
		for id := range 500 {
			d.send(id, "tools/call", `{"name":"Books_echo","arguments":{},"inputResponses":{},`+modernMeta("2026-07-28")+`}`)
			_, _ = fmt.Fprintf(d.out, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", id)
		}
		synctest.Wait()
		for _, line := range lines.All() {
			if outcome := line.ContextMap()["outcome"]; outcome != "ok" {
				t.Fatalf("a call ended with %s", outcome)
			}
		}
		testkit.NoError(t, errors.Join(d.out.Close(), <-d.ended))
	})
}

func TestABatchOnStdioKeepsTheAnswersThatWaitForItsLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := read("slow", func(ctx context.Context, call *mcp.Call) (*mcp.Result, error) {
			time.Sleep(time.Second)
			return echo(ctx, call)
		})
		d := newDesk(t, mcptest.New(t, mcp.Options{Backends: []mcp.Backend{backendOf("library", set("Books", "", read("fast", echo), slow))}}))
		const call = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"Books_%s",%s}}`
		meta := modernMeta("2026-07-28")
		_, _ = fmt.Fprintf(d.out, "["+call+","+call+"]\n", 1, "fast", meta, 2, "slow", meta)
		wantRaw(t, d.next(), "#.result.structuredContent.data", "[{},{}]")
		testkit.NoError(t, errors.Join(d.out.Close(), <-d.ended))
	})
}

func TestStdioTakesBatchesOnlyInTheVersionsThatHaveThem(t *testing.T) {
	for version, takes := range map[string]bool{"2025-03-26": true, "2025-06-18": false, "2025-11-25": false, "2026-07-28": false} {
		d := newDesk(t, mcptest.New(t, libraryOptions()))
		if version == "2026-07-28" {
			d.ask("tools/list", "{"+modernMeta(version)+"}")
		} else {
			d.ask("initialize", `{"protocolVersion":"`+version+`","capabilities":{},"clientInfo":{"name":"desk","version":"1"}}`)
		}
		_, _ = fmt.Fprintln(d.out, `[{"jsonrpc":"2.0","id":5,"method":"ping"}]`)
		if takes {
			wantRaw(t, d.next(), "0.id", "5")
		} else if err := <-d.ended; err == nil || !strings.Contains(err.Error(), "batch") {
			t.Errorf("%s: the session ended with %v", version, err)
		}
	}
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // pools give up their buffers at the second
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestALineOnStdioMayBeAsLongAsARequest(t *testing.T) {
	const frame = len(`{"jsonrpc":"2.0","id":0,"method":"tools/call","params":{"name":"Books_echo","arguments":{}}}` + "\r\n")
	for size, served := range map[int]bool{mcp.MaxRequestSize: true, mcp.MaxRequestSize + 100: false, 2 * mcp.MaxRequestSize: false} {
		d := newDesk(t, mcptest.New(t, libraryOptions())).greet()
		go d.send(0, "tools/call", `{"name":"Books_echo","arguments":{`+strings.Repeat(" ", size-frame)+`}}`)
		if served {
			if answer := d.next(); !answer.Get("result.structuredContent.data").Exists() {
				t.Errorf("%d bytes: %s", size, answer)
			}
			_ = d.out.Close()
		}
		if err := <-d.ended; (err == nil) != served {
			t.Errorf("%d bytes: the session ended with %v", size, err)
		}
	}
}
