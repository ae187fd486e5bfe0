//go:build bench

package bench

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// A read is one kind of answer, in one size.
type read struct {
	name string
	service
	rows int
	// arguments follow top.
	arguments string
	// delivery, if set, sends the answer in its own way.
	delivery func(b *testing.B, answer string) http.HandlerFunc
	// role has lines for the reader's role.
	role string
}

// tenfold returns each read, and then the same with ten times the rows.
func tenfold(reads ...read) (both []read) {
	for _, usual := range reads {
		larger := usual
		larger.rows *= 10
		both = append(both, usual, larger)
	}
	return both
}

const (
	asTable    = `,"format":"table"`
	expandDeep = `,"expand":["to_Child/to_Child/to_Child"]`
)

var (
	v2, v4       = service{fields: 16}, service{v4: true, fields: 16}
	wide, wider  = service{fields: 200}, service{fields: 2000}
	threeLevels  = []int{4, 3, 2}
	hideTwoLines = "hide docs Documents DocumentField1 DocumentField5\n"
	onlyOnePlant = `rows docs Documents "DocumentField0 eq 'Plant 1710' and DocumentField7 ge 0"` + "\n"
)

func (r rig) answers(b *testing.B) {
	r.compareReads(b, append(tenfold(
		read{name: "V4", service: v4, rows: 25},
		read{name: "V2, three levels expanded", fields: 16, children: threeLevels, rows: 5, arguments: expandDeep},
		read{name: "V4, three levels expanded", v4: true, fields: 16, children: threeLevels, rows: 5, arguments: expandDeep},
		read{name: "V4, escapes and non-ASCII", v4: true, fields: 16, text: awkwardText, rows: 25},
		read{name: "V2 as a table", service: v2, rows: 25, arguments: asTable},
		read{name: "V2, gzipped and chunked", service: v2, rows: 25, delivery: gzipped},
		read{name: "V2, pretty-printed", service: v2, rows: 25, delivery: indented}),
		read{name: "V2, 200 fields", service: wide, rows: 25},
		read{name: "V2, 2,000 fields", service: wider, rows: 25},
		read{name: "V2, 200 fields as a table", service: wide, rows: 25, arguments: asTable},
		read{name: "V2, 2,000 fields as a table", service: wider, rows: 25, arguments: asTable}))
}

func (r rig) roles(b *testing.B) {
	plants := rows(50, func(i int, _ *rand.Rand) string { return fmt.Sprintf("'Plant %d'", 1661+i) })
	anyOfManyPlants := `rows docs Documents "DocumentField0 in (` + plants + `)"` + "\n"
	r.compareReads(b, tenfold(
		read{name: "V2, `hide`", service: v2, rows: 25, role: hideTwoLines},
		read{name: "V2, `hide` and `rows`", service: v2, rows: 25, role: hideTwoLines + onlyOnePlant},
		read{name: "V2, `rows` with 50 values", service: v2, rows: 25, role: anyOfManyPlants}))
}

func (r rig) compareReads(b *testing.B, reads []read) {
	printHeading()
	for _, c := range reads {
		b.Run(fmt.Sprint(c.name, " ", c.rows), func(b *testing.B) {
			compareJob(b, fmt.Sprintf("%s, %d rows, %s", c.name, c.rows, size(len(c.answer("Documents", c.rows)))), r.reading(b, c), callers)
		})
	}
}

func gzipped(b *testing.B, answer string) http.HandlerFunc {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := io.WriteString(w, answer); errors.Join(err, w.Close()) != nil {
		b.Fatal("cannot compress")
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		for chunk := range slices.Chunk(zipped.Bytes(), 1024) {
			_, _ = w.Write(chunk)
			_ = http.NewResponseController(w).Flush()
		}
	}
}

func indented(b *testing.B, answer string) http.HandlerFunc {
	var pretty bytes.Buffer
	if err := json.Indent(&pretty, []byte(answer), "", "  "); err != nil {
		b.Fatal(err)
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(pretty.Len()))
		_, _ = w.Write(pretty.Bytes())
	}
}

// cuts reads answers that lose most of their bytes on the way: to the default
// max_result, to fields, or to hide.
func (r rig) cuts(b *testing.B) {
	spec := strings.ReplaceAll(catalogSpec("items50", "items500", "items5000"), `{"type":"object"}`,
		`{"type":"object","properties":{"items":{"type":"array","items":{"type":"object","properties":{"itemId":{},"price":{},"supplierId":{}}}}}}`)
	spec = strings.ReplaceAll(spec, `"name":"query"`, `"name":"plant"`)
	catalog := fmt.Sprintf("backend openapi catalog {\nurl %s/catalog\nspec %s\noperations *\nsafe_parameters * plant\n}\n",
		r.URL, harness.WriteFile(b, b.TempDir(), "spec.json", spec))
	items := func(n int) (tool, work string, proxied *runner) {
		tool, answer := fmt.Sprint("items", n), catalogItems(n)
		r.serve("/catalog/"+tool, answer)
		return tool, "REST, " + size(len(answer)), r.proxy.get("/catalog/"+tool, marker, n)
	}
	r.serve("/docs/$metadata", v2.metadata("Documents"))
	cut, _ := startOurs(b, harness.Config{MCP: catalog + r.backend("docs", "")})
	whole, _ := startOurs(b, uncut(catalog))
	hiding, _ := startOurs(b, uncut(catalog+"role reader {\nread catalog *\nhide catalog * items.supplierId\n}"))

	printHeading()
	const more = `"has_more":true`
	for _, n := range []int{500, 5000} {
		answer := v2.answer("Documents", n)
		r.serve("/docs/Documents", answer)
		compareBriefly(b, fmt.Sprintf("V2, %d rows, %s, cut at `max_result`", n, size(len(answer))), r.proxy.get("/docs/Documents", marker, n),
			cut.call("Documents_list", fmt.Sprintf(`{"top":%d}`, n), n).expecting(more, 1))
	}
	for _, n := range []int{500, 5000} {
		tool, work, proxied := items(n)
		// Each call differs, so each leaves its page behind for a cursor.
		fresh, _ := startOurs(b, harness.Config{MCP: catalog})
		distinct := fresh.call(tool, "", n).expecting(more, 1)
		distinct.request = func(call int) *http.Request {
			return fresh.call(tool, fmt.Sprintf(`{"plant":"%d"}`, rand.Int()), n).request(call)
		}
		compareBriefly(b, work+", cut at `max_result`", proxied, distinct)
	}
	for _, n := range []int{50, 500} {
		tool, work, proxied := items(n)
		compareBriefly(b, work, proxied, whole.as("with `fields`").call(tool, `{"plant":"1710","fields":["itemId","price"]}`, n),
			hiding.as("with `hide`").call(tool, `{"plant":"1710"}`, n))
	}
}
