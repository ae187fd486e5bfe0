//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// BenchmarkGrowth makes one part of a call or of the config ten times as large.
// A factor well above ten shows work that grows faster than its input.
func BenchmarkGrowth(b *testing.B) {
	fmt.Println("\n| What grows | From | CPU ms | At ten times that | Factor | Start and first call, factor |")
	fmt.Println("|---|--:|--:|--:|--:|--:|")
	for _, d := range dimensions {
		b.Run(d.name, func(b *testing.B) {
			var runners []*runner
			var firsts []time.Duration
			for _, n := range []int{d.from, 10 * d.from} {
				j := d.prepare(rig{upstream: newUpstream(b), proxy: new(server)}, b, n)
				ours, _ := j.start(b)
				runners = append(runners, j.through(ours.as(fmt.Sprint(n)), ours.overHTTP()).alone())
				runners[len(runners)-1].check(b, 0)
				firsts = append(firsts, cpuTime(b, ours.pid))
			}
			measure(b, d.name, fewestTurns, runners...)
			small, large := percentile(runners[0].cpu, 50), percentile(runners[1].cpu, 50)
			fmt.Printf("| %s | %d | %s | %s | %.1f | %.1f |\n", d.name, d.from, milliseconds(small), milliseconds(large),
				float64(large)/float64(small), float64(firsts[1])/float64(firsts[0]))
		})
	}
}

var dimensions = []struct {
	name    string
	from    int
	prepare func(rig, *testing.B, int) job
}{
	{"Fields in `select`", 80, func(r rig, b *testing.B, n int) job {
		return r.readingWide(b, n, `,"select":[`+each(n, `"DocumentField%d"`, ",")+`,"Reference"]`, "")
	}},
	{"Fields in `orderby`", 80, func(r rig, b *testing.B, n int) job {
		return r.readingWide(b, n, `,"orderby":"`+each(n, "DocumentField%d", ",")+`"`, "")
	}},
	{"Terms in `filter`", 100, func(r rig, b *testing.B, n int) job {
		return r.readingWide(b, 16, `,"filter":"`+each(n, "ID eq '%d'", " or ")+`"`, "")
	}},
	{"Values after `in`", 200, func(r rig, b *testing.B, n int) job {
		return r.readingWide(b, 16, `,"filter":"ID in (`+each(n, "'%d'", ",")+`)"`, "")
	}},
	{"Hidden fields", 200, func(r rig, b *testing.B, n int) job {
		return r.readingWide(b, n, "", "hide docs Documents "+each(n, "DocumentField%d", " ")+"\n")
	}},
	{"Values in `rows`", 100, func(r rig, b *testing.B, n int) job {
		return r.readingWide(b, 16, "", `rows docs Documents "DocumentField0 in (`+each(n, "'%d'", ",")+`,'Plant 1710')"`+"\n")
	}},
	{"Roles", 100, func(r rig, b *testing.B, n int) job {
		j := r.readingWide(b, 16, "", "\n")
		j.config.MCP += "\n" + each(n, "role other%d {\nwhen roles Other\nread docs *\n}", "\n")
		return j
	}},
	{"Backends", 30, func(r rig, b *testing.B, n int) job {
		j := r.readingWide(b, 16, "", "")
		j.config.MCP += each(n, "backend odata other%d {\nurl "+r.URL+"/docs\nentity_sets *\nprefix other%[1]d\n}\n", "")
		return j
	}},
	{"Fields to suggest from", 200, func(r rig, b *testing.B, n int) job {
		return r.readingWide(b, n, `,"select":["DocumentFeild7"]`, "").expecting("DocumentField7")
	}},
	{"Fields to describe", 200, func(r rig, b *testing.B, n int) job {
		j := r.readingWide(b, n, "", "").expecting(fieldName(n - 1))
		j.tool, j.args = "search_operations", `{"query":"documents","detail":"full"}`
		return j
	}},
	{"Fields in `group_by`", 100, func(r rig, b *testing.B, n int) job {
		j := r.readingWide(b, n, "", "").expecting(`"count":1}`)
		j.tool, j.args = "Documents_aggregate", `{"group_by":[`+each(n, `"DocumentField%d"`, ",")+`]}`
		return j
	}},
	{"Groups of a total", 900, func(r rig, b *testing.B, n int) job {
		r.serve("/sales/$metadata", salesMetadata("Orders25"))
		j := r.totalling(b, n).expecting(`"count":1}`)
		j.args = `{"group_by":["SalesOrder"]}`
		return j
	}},
	{"Fields in a view's `select`", 200, func(r rig, b *testing.B, n int) job {
		j := r.readingWide(b, n, "", "")
		j.config.MCP += "\nview UI_Documents {\ntemplate view.html\ndata all docs Documents {\nselect Reference " + each(n, "DocumentField%d", " ") + "\n}\n}"
		j.config.Files, j.tool, j.args = map[string]string{"view.html": `<script>"__DATA__"</script>`}, "UI_Documents", "{}"
		return j
	}},
	{"Fields in an update", 200, rig.updating},
	{"Fields in an update by PUT", 200, func(r rig, b *testing.B, n int) job {
		j := r.updating(b, n)
		j.config.MCP = strings.Replace(j.config.MCP, "entity_sets *", "entity_sets *\nupdate_method PUT", 1)
		return j
	}},
	{"Required fields in a create", 200, func(r rig, _ *testing.B, n int) job {
		body := `{"Reference":"1",` + written(n) + "}"
		return r.writing(service{fields: n, mandatory: true}, "create", `{"body":`+body+`}`, http.MethodPost, "", body)
	}},
	{"Items in a create", 100, rig.creating},
	{"Changes in a batch's preview", 10, func(r rig, b *testing.B, n int) job {
		j := r.creating(b, 1).expecting("CONFIRMATION_REQUIRED")
		j.config, j.confirmed = uncut(r.backend("docs", "write Documents create")), false
		j.tool, j.args = "docs_batch", `{"changes":[`+each(n, `{"entitySet":"Documents","operation":"create","arguments":{"body":{"ID":"%d"}}}`, ",")+`]}`
		return j
	}},
	{"REST parameters", 100, func(r rig, b *testing.B, n int) job {
		return r.callingREST(b, n, "read", "{"+each(n, `"p%d":"x"`, ",")+"}", "")
	}},
	{"REST `fields`", 49, func(r rig, b *testing.B, n int) job {
		return r.callingREST(b, n, "read", `{"fields":["id",`+each(n, `"f%d"`, ",")+"]}", "")
	}},
	{"REST hidden fields", 200, func(r rig, b *testing.B, n int) job {
		return r.callingREST(b, n, "read", "{}", "role reader {\nread wide *\nhide wide read "+each(n, "items.f%d", " ")+"\n}")
	}},
	{"Fields in a REST write", 200, func(r rig, b *testing.B, n int) job {
		j := r.callingREST(b, n, "write", `{"body":{`+each(n, `"f%d":"x"`, ",")+"}}", "")
		j.confirmed = true
		return j
	}},
}

// each joins a format for each number below n.
func each(n int, format, separator string) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(texts, separator)
}

func (j job) expecting(want string) job {
	j.want, j.count = want, 1
	return j
}

const growthRows = 5

func (r rig) readingWide(b *testing.B, fields int, arguments, role string) job {
	return r.reading(b, read{fields: fields, rows: growthRows, arguments: arguments, role: role})
}

// callingREST returns a job for an API with n parameters, whose items have n fields.
func (r rig) callingREST(b *testing.B, n int, tool, args, lines string) job {
	r.serve("/wide/items", `{"items":[`+rows(growthRows, func(int, *rand.Rand) string { return `{"id":"` + marker + `",` + each(n, `"f%d":"x"`, ",") + "}" })+"]}")
	return job{config: uncut(r.wideBackend(b, n, "") + lines), tool: tool, args: args, want: marker, count: growthRows}
}

func (r rig) wideBackend(b *testing.B, n int, options string) string {
	return fmt.Sprintf("backend openapi wide {\nurl %s/wide\nspec %s\noperations *\nwrite *\n%s\n}\n",
		r.URL, harness.WriteFile(b, b.TempDir(), "spec.json", wideSpec(n)), options)
}

func wideSpec(n int) string {
	item := `{"type":"object","properties":{"id":{"type":"string"},` + each(n, `"f%d":{"type":"string"}`, ",") + `}}`
	answer := `"responses":{"200":{"description":"Items","content":{"application/json":{"schema":{"type":"object","properties":{"items":{"type":"array","items":` + item + `}}}}}}}`
	return `{"openapi":"3.0.3","info":{"title":"Wide","version":"1"},"paths":{"/items":{` +
		`"get":{"operationId":"read","parameters":[` + each(n, `{"name":"p%d","in":"query","schema":{"type":"string"}}`, ",") + `],` + answer + `},` +
		`"post":{"operationId":"write","requestBody":{"content":{"application/json":{"schema":` + item + `}}},` + answer + `}}}}`
}
