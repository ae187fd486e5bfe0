package view

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/google/go-cmp/cmp"
)

// parse reads a view from a Caddyfile in dir, environment variables included.
func parse(t *testing.T, dir, text string) (*Backend, error) {
	t.Helper()
	path, whole := filepath.Join(dir, "Caddyfile"), []byte(":80 {\n"+text+"\n}")
	if err := os.WriteFile(path, whole, 0o600); err != nil {
		t.Fatal(err)
	}
	blocks, err := caddyfile.Parse(path, whole)
	if err != nil {
		t.Fatal(err)
	}
	b := new(Backend)
	return b, b.UnmarshalCaddyfile(caddyfile.NewDispenser(blocks[0].Segments[0]))
}

func TestCaddyfileBecomesTheJSONForm(t *testing.T) {
	dir := t.TempDir()
	b, err := parse(t, dir, `view UI_Orders {
		description "Orders"
		template page.html
		partial /*CSS*/ style.css
		required_scope read
		frame_size 100% 500px
		input query string {
			required
			description "Text"
			default 007
		}
		input n number {
			default 6
			min 1
			max 9
		}
		data orders sales "A('{view.query}')?a={view.daysAgo(n-1):date}&b={n}&$skip={view.offset}" {
			select A B.C
			paginate skiptop {
				page_size 10
				max_items 20
				items_path d.results
				total_path d.__count
			}
		}
		data sums {
			tool A_aggregate
			argument filter "D ge {view.now:date}"
			optional
		}
	}`)
	if err != nil {
		t.Fatal(err)
	}
	var want Backend
	if err := json.Unmarshal([]byte(`{"view":{"tool":"UI_Orders","description":"Orders","uri":"ui://caddy-sap-mcp/UI_Orders",
		"template":"`+dir+`/page.html","partials":{"/*CSS*/":"`+dir+`/style.css"},"requiredScope":"read","frameSize":["100%","500px"],
		"inputs":{"query":{"type":"string","required":true,"description":"Text","default":"007"},"n":{"type":"number","default":6,"min":1,"max":9}},
		"data":{
			"orders":{"api":"sales","path":"A('{query}')?a={$daysAgo(n-1):date}&b={n}&$skip={$offset}","select":["A","B.C"],
				"paginate":{"strategy":"skiptop","pageSize":10,"maxItems":20,"itemsPath":"d.results","totalPath":"d.__count"}},
			"sums":{"tool":"A_aggregate","arguments":{"filter":"D ge {$now:date}"},"optional":true}}}}`), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want.View, b.View); diff != "" {
		t.Error(diff)
	}
}

func TestCaddyfileMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"view":                                  "expected: view TOOL",
		"view sales-order sales":                "Valid: failed-messages, sales-orders",
		"view sales-orders s {\n template x\n}": "Valid: tool, required_scope",
		"view V":                                "template: name an HTML file",
		"view V {\n template t\n data d s A?x={$now:date}\n}":              "write {view.now}, at",
		"view V {\n template t\n data d s A?x={http.request.uri.query}\n}": "write {view.NAME}",
		"view V {\n template t\n data d s A?x={who}\n}":                    `"who" is not an input`,
		"view V {\n template t\n data d s A\n data d s B\n}":               "declared twice",
		"view V {\n template t\n input n number {\n default many\n}\n}":    "is not a number",
	} {
		if _, err := parse(t, t.TempDir(), text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "Caddyfile:") {
			t.Errorf("%q: got %v, want %q and the line", text, err, want)
		}
	}
}

func TestBuiltinViewsAreWhole(t *testing.T) {
	for _, name := range builtinNames {
		b, err := parse(t, t.TempDir(), "view "+name+" backend {\n tool Mine\n}")
		if err == nil {
			err = b.Provision(caddy.Context{})
		}
		if err != nil {
			t.Fatal(err)
		}
		tool := b.offer.Tools[0]
		page, err := b.offer.Resources[0].Read(t.Context(), nil)
		if err != nil || tool.Tool != "Mine" || tool.Needs[0].API != "backend" || strings.Contains(page, "/*__") {
			t.Errorf("%s: got the tool %+v, %v, and the page\n%s", name, tool, err, page)
		}
	}
}
