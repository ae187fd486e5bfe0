package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
)

// An outcome is all of an HTTP answer that a client acts on.
type outcome struct {
	Status    int
	Challenge string
	// Messages are JSON values, or the body if it is not JSON.
	Messages []any
}

// random matches what differs between two calls: correlation ids and sealed tokens.
var random = regexp.MustCompile(`\b[0-9a-f]{24}\b|\bAQ[A-Za-z0-9_-]{40,}`)

func outcomeOf(w *httptest.ResponseRecorder) outcome {
	o := outcome{Status: w.Code, Challenge: w.Header().Get("WWW-Authenticate")}
	texts := []string{random.ReplaceAllString(w.Body.String(), "RANDOM")}
	if w.Header().Get("Content-Type") == "text/event-stream" {
		texts = strings.Split(texts[0], "event: message\ndata: ")[1:]
	}
	for _, text := range texts {
		var message any = text
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&message) // a plain error stays text
		o.Messages = append(o.Messages, message)
	}
	return o
}

// entrances sends the same bytes through both, and counts those that the direct one served.
type entrances struct {
	server *mcp.HTTPServer
	direct int
}

func newEntrances(t testing.TB) *entrances {
	return &entrances{server: mcp.NewHTTPServer(mcptest.New(t, libraryOptions()).Engine, stepUp)}
}

func (e *entrances) compare(t *testing.T, body string, headers ...string) {
	t.Helper()
	caller := mcptest.User("ann", nil)
	throughSDK, usual := httptest.NewRecorder(), httptest.NewRecorder()
	e.server.ServeThroughSDK(throughSDK, newPost(strings.NewReader(body), headers...), caller)
	e.server.Serve(usual, newPost(strings.NewReader(body), headers...), caller)
	if strings.HasPrefix(strings.TrimSpace(body), "[") {
		return // go-sdk served both, and orders a batch's answers by chance
	}
	if usual.Header().Get("Content-Length") != "" {
		e.direct++
	}
	if diff := cmp.Diff(outcomeOf(throughSDK), outcomeOf(usual)); diff != "" {
		t.Fatalf("%q with %q (-go-sdk +direct):\n%s", body, headers, diff)
	}
}

// A requestMaker makes requests that are ordinary but for a few oddities.
type requestMaker struct{ *rand.Rand }

func (m requestMaker) any(choices ...string) string { return choices[m.IntN(len(choices))] }

// mostly returns usual, or now and then one of odd.
func (m requestMaker) mostly(usual string, odd ...string) string {
	if m.IntN(25) > 0 {
		return usual
	}
	return m.any(odd...)
}

// object writes names and values, leaving out empty values, in any order and
// now and then with a member repeated, escaped, in another case or unknown.
func (m requestMaker) object(pairs ...string) string {
	var members []string
	for i := 0; i < len(pairs); i += 2 {
		if name, value := pairs[i], pairs[i+1]; value != "" {
			escaped := fmt.Sprintf(`\u%04x%s`, name[0], name[1:])
			members = append(members, `"`+m.mostly(name, name, name, escaped, strings.ToUpper(name))+`"`+m.any(":", " :\n")+value)
		}
	}
	if extra := m.mostly("", `"name":"Authors_list"`, `"method":"ping"`, `"id":9`, `"arguments":{"top":2}`, `"_meta":{}`, `"x":1e999`, `"params":{}`); extra != "" {
		members = append(members, extra)
	}
	m.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + "}"
}

func (m requestMaker) request() (body string, headers []string) {
	version := m.mostly(m.any("2026-07-28", "2026-07-28", "2025-11-25", "2025-03-26", ""), "2020-01-01", "2099-01-01")
	method := m.mostly(m.any("tools/call", "tools/call", "tools/call", "tools/list"), "ping", "Tools/call", `tools\/call`, "nothing")
	tool := m.mostly(m.any("Books_echo", "Books_echo", "Books_list", "Books_slow", "Books_panic", "Books_scan", "Books_audit", "Books_create"),
		"Nothing", `Books\u005fecho`, "", "=?base64?Tm90aGluZw==?=")

	meta := []string{"progressToken", m.mostly(m.any("", `7`, `"p"`), `1.5`, `null`, `{}`, `"\n"`), "trace", m.mostly(m.any("", `{"city":"K\u00f6ln","at":[50.9,null]}`), `"t"`, `"\ud800"`, `null`, `1e999`, `{}`, `[{"a":-1e999}]`, `{"a":1,"a":2}`)}
	if m.mostly(version, "2026-07-28", "") >= "2026" {
		meta = append(meta,
			sdk.MetaKeyProtocolVersion, m.mostly(`"`+version+`"`, `"2025-11-25"`, `5`, ``),
			sdk.MetaKeyClientInfo, m.mostly(m.any(``, `{"name":"c","version":"1"}`), `{"name":5}`, `null`, `[]`),
			sdk.MetaKeyClientCapabilities, m.mostly(m.any(`{}`, `{"elicitation":{}}`, `{"elicitation":{"url":{}}}`), ``, `null`, `{"Elicitation":{}}`, `{"roots":1}`))
	}
	params := []string{"_meta", m.mostly(m.object(meta...), ``, `null`, `[]`), "cursor", m.mostly(``, `"x"`)}
	if method != "tools/list" {
		params = append(params, "name", m.mostly(`"`+tool+`"`, `null`, `5`, ``), "arguments", m.any(``, `{}`, `{}`, `null`, `[]`, `"{}"`, `{"top":3}`,
			`{"top":1,"top":2}`, `{"text":"\u00e9\"\\\/<\ud83d\ude00\ud800"}`, `{"body":{"n":9007199254740993,"e":1E+2}}`, `{"tpo":1}`, "{\"text\":\"\xff\"}"))
		if m.IntN(8) == 0 {
			params = append(params, "requestState", m.mostly(`"forged"`, `5`), "inputResponses", m.any(`{"confirm":{"action":"accept","content":{"confirm":true}}}`,
				`{"confirm":{"action":"decline"}}`, `{"confirm":{"Action":"accept"}}`, `{"confirm":{}}`, `null`, `7`))
		}
	}
	body = m.object("jsonrpc", m.mostly(`"2.0"`, `"1.0"`, `2.0`, ``), "method", `"`+method+`"`, "params", m.mostly(m.object(params...), ``, `null`, `[]`),
		"id", m.mostly(m.any(`0`, `17`, `"a<b"`), ``, `null`, `-1`, `1.5`, `1e2`, `9007199254740993`, `"\u0041"`, `""`, `{}`))
	cut := m.IntN(len(body))
	body = m.mostly(body, body[:cut], body[:cut]+body[cut+1:], body+"x", body+body, "["+body+"]", "\uFEFF"+body, " \n"+body+"\n")

	headers = []string{"Mcp-Protocol-Version", version, "Content-Type", m.mostly("application/json", "application/json; charset=utf-8", "Application/JSON;charset=UTF-8", "application/json; x", "text/plain", ""),
		"Accept", m.mostly("application/json, text/event-stream", "application/json", "text/event-stream", "*/*", "text/html")}
	if version >= "2026" {
		if headers = append(headers, "Mcp-Method", m.mostly(method, "ping", "")); method != "tools/list" {
			headers = append(headers, "Mcp-Name", m.mostly(tool, "Authors_list", ""))
		}
	}
	if m.IntN(50) == 0 {
		headers = append(headers, "Last-Event-ID", "1")
	}
	if m.IntN(20) == 0 {
		headers = append(headers, headers[2*m.IntN(len(headers)/2):][:2]...)
	}
	return body, headers
}

func TestBothEntrancesGiveTheSameAnswerToTheSameBytes(t *testing.T) {
	const requests = 4000
	e, maker := newEntrances(t), requestMaker{rand.New(rand.NewPCG(2026, 728))}
	for range requests {
		body, headers := maker.request()
		e.compare(t, body, headers...)
	}
	if e.direct < requests/5 || e.direct > requests*4/5 {
		t.Errorf("the direct entrance served %d of %d, so the requests are not a fair mix", e.direct, requests)
	}
}

func TestBothEntrancesShowAViewAlike(t *testing.T) {
	for _, size := range []int{10, mcp.DefaultMaxResult} {
		view := &mcp.Operation{Tool: "UI", Name: "UI", Describe: takes(), Read: func(context.Context, *mcp.Call) (*mcp.Result, error) {
			return &mcp.Result{Data: []byte(`{"data":"` + strings.Repeat("<", size) + `"}`), View: &mcp.View{
				Summary: "Shown.", URI: "ui://a/b", MIMEType: "text/html", HTML: "<p>\"é\"\n</p>", Meta: map[string]any{"size": 1},
			}}, nil
		}}
		backend := mcptest.Backend(&mcp.Offer{Tools: []*mcp.Operation{view}})
		e := &entrances{server: mcp.NewHTTPServer(mcptest.New(t, mcp.Options{Backends: []mcp.Backend{backend}}).Engine, nil)}
		const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"UI"`
		e.compare(t, call+`}}`)
		e.compare(t, call+`,"_meta":{"`+sdk.MetaKeyProtocolVersion+`":"2026-07-28","`+sdk.MetaKeyClientCapabilities+`":{}}}}`,
			"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "UI")
		if e.direct != 2 {
			t.Errorf("the direct entrance served %d of 2", e.direct)
		}
	}
}

func FuzzEntrances(f *testing.F) {
	e, maker := newEntrances(f), requestMaker{rand.New(rand.NewPCG(1, 1))}
	for range 20 {
		body, headers := maker.request()
		f.Add(body, headers[1] >= "2026")
	}
	f.Fuzz(func(t *testing.T, body string, modern bool) {
		if strings.Contains(body, "listen") {
			t.Skip("a stream has no end")
		}
		if modern {
			e.compare(t, body, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "Books_echo")
		} else {
			e.compare(t, body)
		}
	})
}

func TestEveryProtocolVersionIsServedWithoutASession(t *testing.T) {
	server := mcp.NewHTTPServer(mcptest.New(t, libraryOptions()).Engine, nil)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { server.Serve(w, r, &mcp.Caller{}) }))
	defer site.Close()
	for _, version := range sdk.SupportedProtocolVersions() {
		t.Run(version, func(t *testing.T) {
			progress := make(chan string, 2)
			client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
				ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { progress <- r.Params.Message },
			})
			session, err := client.Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: site.URL}, &sdk.ClientSessionOptions{ProtocolVersion: version})
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = session.Close() }()
			if got := session.InitializeResult().ProtocolVersion; got != version || session.ID() != "" {
				t.Errorf("version %s, session %q", got, session.ID())
			}
			for range 2 { // go-sdk serves a 2026 client's first call, and the direct entrance its next
				params := &sdk.CallToolParams{Name: "Books_slow", Meta: sdk.Meta{"progressToken": "p"}}
				if result, err := session.CallTool(t.Context(), params); err != nil || result.IsError || <-progress != "half way" {
					t.Fatalf("%+v, %v", result, err)
				}
			}
		})
	}
}

func TestLeavingCancelsTheCall(t *testing.T) {
	for _, oddity := range []string{"", `"unusual":1,`} {
		ctx, leave := context.WithCancel(t.Context())
		cancelled := make(chan struct{})
		g := only(t, func(ctx context.Context, _ *mcp.Call) (*mcp.Result, error) {
			leave()
			if <-ctx.Done(); ctx.Err() == context.Canceled {
				close(cancelled)
			}
			return nil, ctx.Err()
		})
		request := newPost(strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{` + oddity + `"name":"Thing_get"}}`))
		mcp.NewHTTPServer(g.Engine, nil).Serve(httptest.NewRecorder(), request.WithContext(ctx), &mcp.Caller{})
		<-cancelled
	}
}

func TestHTTPDetails(t *testing.T) {
	g := mcptest.New(t, libraryOptions())
	call := func(tool string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","_meta":{"progressToken":1}}}`
	}
	for name, test := range map[string]struct {
		body, accept  string
		status        int
		header, value string
	}{
		"a notification":         {body: `{"jsonrpc":"2.0","method":"notifications/initialized"}`, status: 202},
		"a call is plain JSON":   {body: call("Books_echo"), status: 200, header: "Content-Type", value: "application/json"},
		"a client without SSE":   {body: call("Books_slow"), accept: "application/json", status: 200, header: "Content-Type", value: "application/json"},
		"progress is unbuffered": {body: call("Books_slow"), status: 200, header: "X-Accel-Buffering", value: "no"},
		"so is go-sdk's stream":  {body: call("Books_echo"), accept: "text/event-stream", status: 200, header: "X-Accel-Buffering", value: "no"},
		"a scope is missing":     {body: call("Books_audit"), status: 403, header: "WWW-Authenticate", value: "Bearer scope=audit"},
	} {
		if test.accept == "" {
			test.accept = "application/json, text/event-stream"
		}
		w := post(g, mcptest.User("ann", nil), test.body, "Accept", test.accept)
		if w.Code != test.status || w.Header().Get(test.header) != test.value {
			t.Errorf("%s: %d %v %s", name, w.Code, w.Header(), w.Body)
		}
	}
}

type spaces struct{}

func (spaces) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	return len(p), nil
}

func TestTheBatchLimit(t *testing.T) {
	g := mcptest.New(t, libraryOptions())
	for size, want := range map[int]int{20: http.StatusOK, 21: http.StatusRequestEntityTooLarge} {
		var requests []string
		for id := range size {
			requests = append(requests, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/list"}`, id))
		}
		if w := post(g, &mcp.Caller{}, " ["+strings.Join(requests, ",")+"]"); w.Code != want {
			t.Errorf("a batch of %d got HTTP %d: %.100s", size, w.Code, w.Body)
		}
	}
}

func TestTheRequestLimit(t *testing.T) {
	server := mcp.NewHTTPServer(mcptest.New(t, libraryOptions()).Engine, nil)
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	for _, test := range []struct {
		size     int64
		declared bool
		status   int
	}{{mcp.MaxRequestSize, true, 200}, {70 << 10, false, 200}, {mcp.MaxRequestSize + 1, false, 413}, {1 << 40, true, 413}} {
		r, w := newPost(io.LimitReader(io.MultiReader(strings.NewReader(list), spaces{}), test.size)), httptest.NewRecorder()
		if test.declared {
			r.ContentLength = test.size
		}
		server.Serve(w, r, &mcp.Caller{})
		if w.Code != test.status || test.status == 413 && !strings.Contains(w.Body.String(), `"id":null,"error":{"code":-32600,"message":"The request is larger than the limit of 50 MiB`) {
			t.Errorf("%+v: %d %.200s", test, w.Code, w.Body)
		}
	}
}

func TestALargeAnswerIsWrittenWhole(t *testing.T) {
	for _, size := range []int{16<<10 - 40, 64 << 10, 300_001} {
		data := `"` + strings.Repeat(`\"a`, size/3) + `"`
		g := mcptest.New(t, mcp.Options{MaxResult: 1 << 20, Backends: []mcp.Backend{backendOf("things", set("Thing", "",
			read("get", func(context.Context, *mcp.Call) (*mcp.Result, error) { return &mcp.Result{Data: []byte(data)}, nil })))}})
		w := post(g, &mcp.Caller{}, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"Thing_get"}}`)
		result := gjson.Get(w.Body.String(), "result")
		wantRaw(t, result, "structuredContent.data", data)
		wantRaw(t, result, "structuredContent", result.Get("content.0.text").Str)
		if declared := w.Header().Get("Content-Length"); declared != strconv.Itoa(w.Body.Len()) {
			t.Errorf("%d bytes were declared as %s", w.Body.Len(), declared)
		}
	}
}
