package views

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

var (
	testNow   = time.Date(2026, time.March, 31, 23, 30, 0, 0, time.UTC)
	testFiles = fstest.MapFS{
		"page.html":  {Data: []byte(`<!doctype html><html><head><style>/*CSS*/</style></head><script>const DATA = "__DATA__";</script>`)},
		"empty.html": {},
		"style.css":  {Data: []byte(`/*CSS*/ /*COLOUR*/`)},
		"colour.css": {Data: []byte(`b{color:red}`)},
	}
	testInputs = map[string]Input{"who": {Type: mcp.String}, "n": {Type: mcp.Number}}
)

func readTestFile(name string) ([]byte, error) { return fs.ReadFile(testFiles, name) }

// configWith returns a valid view with some members replaced.
func configWith(t testing.TB, members string) *Config {
	t.Helper()
	config := &Config{Tool: "UI_Test", URI: "ui://test/page", Template: "page.html"}
	if err := json.Unmarshal([]byte("{"+members+"}"), config); err != nil {
		t.Fatal(err)
	}
	return config
}

type fakeCall func(mcp.Request) (*mcp.Result, error)

func (f fakeCall) Invoke(_ context.Context, r mcp.Request) (*mcp.Result, error) { return f(r) }

func (fakeCall) Buffer(size int) *bufpool.Buffer { return bufpool.Get(size) }

func (fakeCall) Hold(context.Context, int64) error { return nil }

func show(t testing.TB, members string, backend func(mcp.Request) (string, error)) (*mcp.Result, error) {
	t.Helper()
	v, err := compile(configWith(t, members), readTestFile)
	if err != nil {
		t.Fatal(err)
	}
	return v.show(t.Context(), fakeCall(func(r mcp.Request) (*mcp.Result, error) {
		data, err := backend(r)
		return &mcp.Result{Data: []byte(data)}, err
	}), values{args: "{}", now: testNow})
}

func TestPlaceholders(t *testing.T) {
	for _, tt := range []struct{ path, args, want string }{
		{"a?x={who}", `{"who":"a b&c=/+#"}`, "a?x=a%20b%26c%3D%2F%2B%23"},
		{"a?x={n}", `{"n":12345678901234567.89}`, "a?x=12345678901234567.89"},
		{"a?$top={n}", `{"n":50.0}`, "a?$top=50"},
		{"users/{who}/roles", `{"who":"x/../y"}`, "users/x%2F..%2Fy/roles"},
		{"a?x={who}", `{"who":"{n}{$now}"}`, "a?x=%7Bn%7D%7B%24now%7D"},
		{"A('{who}')", `{"who":"O'Neil"}`, "A('O%27%27Neil')"},
		{"A?$filter=N eq '{who}'", `{"who":"' or ''='"}`, "A?$filter=N eq '%27%27%20or%20%27%27%27%27%3D%27%27'"},
		{"A?$filter=N eq {n}", `{"n":9007199254740993}`, "A?$filter=N eq 9007199254740993"},
		{"A?$filter=N eq {who}", `{"who":"1 or true"}`, "must be one plain value"},
		{"Users?filter=age gt {who}", `{"who":"1 or true"}`, "must be one plain value"},
		{`Users?filter=name eq "{who}"`, `{"who":"a\" or \\"}`, `Users?filter=name eq "a%5C%22%20or%20%5C%5C"`},
		{"A({who})", `{"who":"1)/B(2"}`, "must be one plain value"},
		{"A?$filter={who}&$top=1", `{"who":"N eq 1"}`, "A?$filter=N%20eq%201&$top=1"},
		{"a?x={who}", `{}`, `Give the argument "who"`},
		{"{$now}", `{}`, "2026-03-31T23%3A30%3A00.000Z"},
		{"{$monthsAgo(1):date}", `{}`, "2026-02-01"},
		{"{$monthsAgo(n-1):yyyymm}/{$now:yyyymm}", `{"n":6}`, "202510/202603"},
		{"{$daysAgo(n+1):date}", `{"n":30}`, "2026-02-28"},
		{"{$daysAgo(n)}", `{"n":1.5}`, "whole number"},
		{"{$daysAgo(n)}", `{"n":1e300}`, "whole number"},
	} {
		p, err := parsePattern(tt.path, true, false, testInputs)
		if err != nil {
			t.Fatal(err)
		}
		got, err := p.fill(values{args: mcp.Args(tt.args), now: testNow})
		if err == nil && got != tt.want || err != nil && !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s with %s: got %q, %v; want %q", tt.path, tt.args, got, err, tt.want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("A?$filter=N eq '{who}' and D ge {$daysAgo(n-1):date}", "x' or '")
	f.Add("A({who})/{$offset}", "1")
	f.Fuzz(func(t *testing.T, path, who string) {
		p, err := parsePattern(path, true, true, testInputs)
		if err != nil {
			return
		}
		args, _ := json.Marshal(map[string]any{"who": who, "n": 1})
		got, err := p.fill(values{args: mcp.Args(args), now: testNow})
		for _, c := range []string{"'", "&", "?", "/", "#", "="} {
			if err == nil && strings.Count(got, c) > strings.Count(path, c) {
				t.Errorf("%q with %q gained a %s: %q", path, who, c, got)
			}
		}
	})
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for members, want := range map[string]string{
		`"tool":"a b"`:                                                  "tool:",
		`"uri":"https://x"`:                                             "uri:",
		`"template":"gone.html"`:                                        "template: open gone.html",
		`"template":"empty.html"`:                                       "empty.html is empty",
		`"partials":{"X":"gone.css"}`:                                   `partials["X"]: open`,
		`"frameSize":["1px"]`:                                           "frameSize:",
		`"inputs":{"a":{"type":"date"}}`:                                "inputs.a.type:",
		`"inputs":{"a":{"type":"string","min":1}}`:                      "inputs.a.type: min and max",
		`"inputs":{"a":{"type":"number","default":"1"}}`:                "inputs.a.default:",
		`"inputs":{"a":{"type":"number","default":9,"max":3}}`:          "inputs.a.default:",
		`"data":{"d":{"path":"x"}}`:                                     "data.d.api:",
		`"data":{"d":{"api":"a","path":"x","tool":"t"}}`:                "data.d.tool:",
		`"data":{"d":{"api":"a","path":"{nobody}"}}`:                    `data.d.path: {nobody}: "nobody" is not an input`,
		`"data":{"d":{"api":"a","path":"{$offset}"}}`:                   "needs paginate",
		`"data":{"d":{"api":"a","path":"{$later}"}}`:                    "use $now",
		`"data":{"d":{"api":"a","path":"{$now:unix}"}}`:                 "yyyymm, date or iso",
		`"data":{"d":{"api":"a","path":"{$daysAgo}"}}`:                  "give a distance",
		`"data":{"d":{"api":"a","path":"x","paginate":{"pageSize":1}}}`: "data.d.paginate.strategy:",
	} {
		if err := Add(new(mcp.Offer), configWith(t, members), readTestFile); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", members, err, want)
		}
	}
}

func TestSelect(t *testing.T) {
	for _, tt := range []struct{ answer, paths, want string }{
		{`[{"a":1,"b":2},3]`, "a", `[{"a":1},3]`},
		{`{"n":1,"value":[{"a":9007199254740993,"b":2}],"z":[]}`, "a", `{"n":1,"value":[{"a":9007199254740993}],"z":[]}`},
		{`{"d":{"__count":"1","results":[{"a":{"b":null,"c":2},"e":1}]}}`, "a.b e.x gone", `{"d":{"__count":"1","results":[{"a":{"b":null}}]}}`},
		{`{"a":{"b":1,"c":2},"d":{"e":1}}`, "a.b a d.x", `{"a":{"b":1,"c":2}}`},
		{`{"a*":1,"ab":2,"@x":3}`, "a* @x", `{"a*":1,"@x":3}`},
		{`null`, "a", `null`},
	} {
		if got, _ := newSelection(strings.Fields(tt.paths)).appendAnswer(nil, newAnswer([]byte(tt.answer))); string(got) != tt.want {
			t.Errorf("%s of %s: got %s, want %s", tt.paths, tt.answer, got, tt.want)
		}
	}
}

// pagedBackend serves the numbers below count, at most most at a time.
func pagedBackend(count, most, first int, envelope string) func(mcp.Request) (string, error) {
	return func(r mcp.Request) (string, error) {
		query, err := url.ParseQuery(r.Path)
		from, _ := strconv.Atoi(query.Get("from"))
		size, _ := strconv.Atoi(query.Get("size"))
		var items []string
		for i := from - first; i < min(count, from-first+min(size, most)); i++ {
			items = append(items, strconv.Itoa(i))
		}
		return fmt.Sprintf(envelope, strings.Join(items, ",")), err
	}
}

func TestPaginate(t *testing.T) {
	for _, tt := range []struct {
		name, paginate string
		backend        func(mcp.Request) (string, error)
		want           string
	}{
		{"a short page ends", `"strategy":"skiptop","pageSize":2`, pagedBackend(3, 9, 0, `{"value":[%s]}`),
			`{"items":[0,1,2],"total":3,"truncated":false,"pages":2}`},
		{"offset counts from 1", `"strategy":"offset","pageSize":2,"itemsPath":"x.y","totalPath":"n"`, pagedBackend(4, 9, 1, `{"n":4,"x":{"y":[%s]}}`),
			`{"items":[0,1,2,3],"total":4,"truncated":false,"pages":2}`},
		{"the cap is reported", `"strategy":"skiptop","pageSize":2,"maxItems":3,"totalPath":"@odata.count"`, pagedBackend(9, 9, 0, `{"@odata.count":9,"value":[%s]}`),
			`{"items":[0,1,2],"total":9,"truncated":true,"pages":2}`},
		{"a last page over the cap", `"strategy":"skiptop","maxItems":2`, pagedBackend(3, 9, 0, `[%s]`),
			`{"items":[0,1],"total":2,"truncated":true,"pages":1}`},
		{"the backend's own page size", `"strategy":"skiptop","totalPath":"d.__count"`, pagedBackend(5, 2, 0, `{"d":{"__count":"5","results":[%s]}}`),
			`{"items":[0,1,2,3,4],"total":5,"truncated":false,"pages":3}`},
		{"a total that is never reached", `"strategy":"skiptop","totalPath":"n"`, pagedBackend(1, 9, 0, `{"n":5,"value":[%s]}`),
			`{"items":[0],"total":5,"truncated":true,"pages":2}`},
	} {
		result, err := show(t, `"data":{"d":{"api":"a","path":"from={$offset}&size={$pageSize}","paginate":{`+tt.paginate+`}}}`, tt.backend)
		if err != nil {
			t.Fatalf("%s: %v", tt.name, err)
		}
		if got := gjson.GetBytes(result.Data, "data.d").Raw; got != tt.want {
			t.Errorf("%s: got %s, want %s", tt.name, got, tt.want)
		}
	}
}

func TestTable(t *testing.T) {
	const source = `"api":"a","path":"x","table":true,"select":["a","b.c"]`
	result, err := show(t, `"data":{"d":{`+source+`,"paginate":{"strategy":"skiptop"}}}`, func(mcp.Request) (string, error) {
		return `{"value":[{"b":{"c":"x"},"a":1.10,"z":0},{"a":2}]}`, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"columns":["a","b.c"],"items":[[1.10,"x"],[2,null]],"total":2,"truncated":false,"pages":1}`
	if got := gjson.GetBytes(result.Data, "data.d").Raw; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := compile(configWith(t, `"data":{"d":{`+source+`}}`), readTestFile); err == nil {
		t.Error("a table without paginate was accepted")
	}
}

func TestSourcesRunTogetherAndOptionalOnesFailSoftly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bothStarted sync.WaitGroup
		bothStarted.Add(2)
		result, err := show(t, `"data":{"a":{"api":"x","path":"A"},"b":{"tool":"B_list","arguments":{"filter":"D ge {$now:date}"},"optional":true}}`,
			func(r mcp.Request) (string, error) {
				bothStarted.Done()
				bothStarted.Wait()
				if r.Tool == "B_list" && r.Args == `{"filter":"D ge 2026-03-31"}` && r.Verbatim {
					return "", mcp.Errorf(mcp.Forbidden, "No.")
				}
				return `{"d":{"results":[1,2],"__next":"A?p=2"}}`, nil
			})
		if err != nil {
			t.Fatal(err)
		}
		if want := `{"view":"UI_Test","params":{},"data":{"a":{"d":{"results":[1,2],"__next":"A?p=2"}},"b":null}}`; string(result.Data) != want {
			t.Errorf("got %s, want %s", result.Data, want)
		}
		if want := "a: 2 items (capped, more available), b: unavailable (FORBIDDEN)"; !strings.Contains(result.View.Summary, want) {
			t.Errorf("got summary %q, want %q in it", result.View.Summary, want)
		}
	})
}

func TestARequiredSourceFailsTheView(t *testing.T) {
	_, err := show(t, `"data":{"orders":{"api":"x","path":"A"}}`, func(mcp.Request) (string, error) { return "", mcp.Errorf(mcp.NotFound, "Gone.") })
	if e := mcp.AsError(err); e.Code != mcp.NotFound || !strings.Contains(e.Message, `"orders"`) {
		t.Errorf("got %+v", e)
	}
}

func TestDataStaysData(t *testing.T) {
	const hostile = `"</script><!-- $& /*CSS*/ \"__DATA__\""`
	result, err := show(t, `"partials":{"/*CSS*/":"style.css","/*COLOUR*/":"colour.css"},"data":{"a":{"api":"x","path":"A"}}`,
		func(mcp.Request) (string, error) { return hostile, nil })
	if err != nil {
		t.Fatal(err)
	}
	head, literal, _ := strings.Cut(strings.TrimSuffix(result.View.HTML, ";</script>"), "const DATA = ")
	if strings.Contains(literal, "<") || gjson.Get(literal, "data.a").Str != gjson.Parse(hostile).Str {
		t.Errorf("the page holds %s", literal)
	}
	if want := "<!doctype html><html><head><script>" + restore + bridge + "</script><style>/*CSS*/ b{color:red}</style></head><script>"; head != want {
		t.Errorf("the page starts with %s", head)
	}
}

func TestOffer(t *testing.T) {
	var offer mcp.Offer
	err := Add(&offer, configWith(t, `"requiredScope":"read","inputs":{"who":{"type":"string","required":true},"n":{"type":"number","required":true,"default":2,"min":1}},
		"data":{"a":{"api":"x","path":"A('{who}')?$top={n}"},"b":{"api":"x","path":"B","optional":true}}`), readTestFile)
	if err != nil {
		t.Fatal(err)
	}
	tool := offer.Tools[0]
	got, err := json.Marshal([]any{tool.Describe(nil).Input, tool.Scopes, tool.Meta, len(tool.Needs), tool.Needs[0].Path})
	want := `[{"type":"object","properties":{"n":{"type":"number","default":2,"minimum":1},"who":{"type":"string"}},"required":["who"]},` +
		`["read"],{"ui":{"resourceUri":"ui://test/page"},"ui/resourceUri":"ui://test/page"},1,"A('1')?$top=2"]`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	if page, err := offer.Resources[0].Read(t.Context(), nil); err != nil || !strings.Contains(page, "const DATA = null;") {
		t.Errorf("the template resource is %q, %v", page, err)
	}
}

func BenchmarkShow(b *testing.B) {
	for _, rows := range []int{10, 10_000} {
		answer := `{"d":{"results":[` + strings.Repeat(`{"__metadata":{"uri":"https://host/A('1')"},"a":"<text>","b":"12.50","c":null},`, rows) + `{}]}}`
		b.Run(strconv.Itoa(rows), func(b *testing.B) {
			b.SetBytes(int64(len(answer)))
			v, err := compile(configWith(b, `"data":{"a":{"api":"x","path":"A","select":["a","b"]}}`), readTestFile)
			result := &mcp.Result{Data: []byte(answer)}
			for err == nil && b.Loop() {
				_, err = v.show(b.Context(), fakeCall(func(mcp.Request) (*mcp.Result, error) { return result, nil }), values{})
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
