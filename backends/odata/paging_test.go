package odata_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
)

// A pager is a service's way of paging, right or wrong.
type pager struct {
	rows, pageSize          int
	ignoresTop, ignoresSkip bool
	// silent caps an answer at pageSize without a link.
	silent bool
	// removed rows have gone from the start.
	removed int
}

func (p *pager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	number := func(name string) int {
		n, _ := strconv.Atoi(query.Get(name))
		return n
	}
	from, to := p.removed, p.rows
	if !p.ignoresSkip {
		from += number("$skip")
	}
	if !p.ignoresTop && query.Has("$top") {
		to = min(to, from+number("$top"))
	}
	from += number("$skiptoken")
	end := min(to, from+cmp.Or(p.pageSize, p.rows))
	var rows []string
	for id := from; id < end; id++ {
		rows = append(rows, fmt.Sprintf(`{"ID":%d,"Title":%q}`, id, strings.Repeat("x", id*37%120)))
	}
	more := ""
	if end < to && !p.silent {
		query.Set("$skiptoken", strconv.Itoa(number("$skiptoken")+end-from))
		more = `,"@odata.nextLink":"http://internal.invalid/other/Books?` + query.Encode() + `"`
	}
	if query.Has("$count") {
		more += fmt.Sprintf(`,"@odata.count":"%d"`, p.rows-p.removed)
	}
	always(`{"value":[`+strings.Join(rows, ",")+`]`+more+`}`)(w, r)
}

func TestPagingLosesNoRow(t *testing.T) {
	for name, p := range map[string]pager{
		"plain":                     {},
		"links":                     {pageSize: 7},
		"links at the page size":    {pageSize: 10},
		"links one above":           {pageSize: 11},
		"links only":                {pageSize: 7, ignoresTop: true, ignoresSkip: true},
		"links only, one above":     {pageSize: 11, ignoresTop: true, ignoresSkip: true},
		"long links only":           {pageSize: 40, ignoresTop: true, ignoresSkip: true},
		"no paging":                 {ignoresTop: true, ignoresSkip: true},
		"no $top":                   {ignoresTop: true},
		"no $skip":                  {ignoresSkip: true},
		"a cap that only the count": {pageSize: 7, silent: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := listen(t, p.ServeHTTP)
			for _, budget := range []int{2000, 30000} {
				g := serve(t, w.library(t), mcp.Options{MaxResult: budget})
				for _, p.rows = range []int{0, 1, 10, 11, 22, 95} {
					for _, args := range []string{`"top":10`, `"top":1`, `"top":5000`, `"top":10,"format":"table"`, `"top":60,"format":"table"`} {
						var got []int64
						for _, page := range g.Pages("Books_list", `{"count":true,"filter":"Title ne 'a b'",`+args+`}`) {
							for _, id := range append(page.Get("#.ID").Array(), page.Get("rows.#.0").Array()...) {
								got = append(got, id.Int())
							}
						}
						if len(got) != p.rows || !slices.IsSorted(got) || len(slices.Compact(got)) != p.rows {
							t.Errorf("%d rows, budget %d, %s: got %v", p.rows, budget, args, got)
						}
					}
				}
			}
			for _, uri := range w.sent() {
				if !strings.HasPrefix(uri, "/svc/Books") {
					t.Fatalf("followed a link to %s", uri)
				}
			}
		})
	}
}

func TestPagesAreFullAndEndExactly(t *testing.T) {
	w := listen(t, (&pager{rows: 50, pageSize: 7}).ServeHTTP)
	var sizes []int64
	for _, page := range serve(t, w.library(t), mcp.Options{}).Pages("Books_list", `{}`) {
		sizes = append(sizes, page.Get("#").Int())
	}
	if !slices.Equal(sizes, []int64{25, 25}) {
		t.Errorf("pages of %v rows", sizes)
	}
}

func TestRowsThatMoveBetweenPagesAreReported(t *testing.T) {
	p := &pager{rows: 30}
	g := serve(t, listen(t, p.ServeHTTP).library(t), mcp.Options{})
	next := mcptest.With(`{}`, "cursor", g.OK("Books_list", `{}`).Get("pagination.next_cursor").Str)
	if warnings := g.OK("Books_list", next).Get("warnings").Raw; warnings != "[]" {
		t.Errorf("warnings = %s", warnings)
	}
	p.removed = 1
	if warnings := g.OK("Books_list", next).Get("warnings").Raw; !strings.Contains(warnings, "added or removed") {
		t.Errorf("warnings = %s", warnings)
	}
}

func TestLinksThatLeadNowhereAreErrors(t *testing.T) {
	for link, want := range map[string]string{"Books?$skiptoken=1": "same next link", "Books/page/2": "no query"} {
		w := listen(t, always(`{"value":[],"@odata.nextLink":"`+link+`"}`))
		serve(t, w.library(t), mcp.Options{}).Fail("Books_list", `{}`, mcp.BackendError, want)
	}
}

func TestARowAboveTheBudgetNamesItsLargestFields(t *testing.T) {
	row := `{"ID":1,"Title":"` + strings.Repeat("x", 40000) + `","Shelf":"A"}`
	serve(t, listen(t, always(`{"value":[`+row+`]}`)).library(t), mcp.Options{}).Fail("Books_list", `{}`, mcp.TooLarge, "fields are Title (40002)")
	serve(t, listen(t, always(row)).library(t), mcp.Options{}).Fail("Books_get", `{"key":{"ID":1}}`, mcp.TooLarge, "fields are Title (40002)")
}

func TestATableHasEveryColumnOfAnyRow(t *testing.T) {
	w := listen(t, always(`{"value":[{"ID":1},{"Title":"b","ID":2},{},{"ID":4,"Author":{"ID":9}}]}`))
	got := serve(t, w.library(t), mcp.Options{}).OK("Books_list", `{"format":"table"}`).Get("data").Raw
	if want := `{"columns":["ID","Title","Author"],"rows":[[1,null,null],[2,"b",null],[null,null,null],[4,null,{"ID":9}]]}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheDemoIsPagedWhole(t *testing.T) {
	l := demo.New()
	for set, path := range map[string]string{"A_SalesOrder": demo.SalesPath, "PurchaseOrder": demo.PurchasingPath} {
		g := serve(t, demoService(t, l, path), mcp.Options{})
		key := strings.TrimPrefix(set, "A_")
		var want []string
		for _, row := range l.Rows(set) {
			want = append(want, row.Text(key))
		}
		objects, tables := g.Pages(set+"_list", `{"top":5000}`), g.Pages(set+"_list", `{"top":5000,"format":"table"}`)
		for column, pages := range map[string][]gjson.Result{"#." + key: objects, "rows.#.0": tables} {
			var got []string
			for _, page := range pages {
				for _, value := range page.Get(column).Array() {
					got = append(got, value.Str)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s %s: got %d rows, want each of %d once", set, column, len(got), len(want))
			}
		}
		if inObjects, inTable := objects[0].Get("#").Int(), tables[0].Get("rows.#").Int(); inTable < 2*inObjects {
			t.Errorf("%s: a table fits %d rows, and objects fit %d", set, inTable, inObjects)
		}
	}
}
