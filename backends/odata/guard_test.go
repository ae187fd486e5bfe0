package odata_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
)

func TestACallerWithoutRowsGetsNoneFromAnExpansion(t *testing.T) {
	w := listen(t, always(`{"value":[{"ID":1,"Books":[{"ID":2,"Shelf":"A"}]}]}`))
	g := serveWithPaths(t, w.library(t), reader(nil, only("Books", "Shelf eq {claim.shelf}"))).As(mcptest.User("bob", nil))
	g.Fail("Authors_list", `{"expand":["Books"]}`, mcp.Forbidden, "ignores filters")
	g.Fail("by_path", `{"path":"Authors?$expand=Books"}`, mcp.Forbidden, "ignores filters")
}

func TestAServiceThatAppliesFiltersPassesItsTrial(t *testing.T) {
	for name, answer := range map[string]func(w http.ResponseWriter, value string) string{
		// As ABAP takes the language 1 and gives it as ZH.
		"it converts values": func(_ http.ResponseWriter, value string) string {
			return `{"value":[{"ID":` + value + `,"Shelf":"Z` + value + `"}]}`
		},
		"it checks authorizations": func(w http.ResponseWriter, _ string) string {
			w.WriteHeader(http.StatusForbidden)
			return `{"error":{"code":"1","message":"No authorization for this shelf"}}`
		},
		"it checks values": func(w http.ResponseWriter, _ string) string {
			w.WriteHeader(http.StatusUnprocessableEntity)
			return `{"error":{"code":"1","message":"No such shelf"}}`
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := listen(t, func(w http.ResponseWriter, r *http.Request) {
				body := `{"value":[{"ID":7,"Shelf":"A"}]}`
				if value, trial := strings.CutPrefix(r.URL.Query().Get("$filter"), "Shelf eq "); trial && value != "'A'" {
					body = answer(w, strings.Trim(value, "'"))
				}
				always(body)(w, r)
			})
			serve(t, w.library(t), mcp.Options{Roles: reader(nil, only("Books", "Shelf eq 'A'"))}).OK("Books_list", `{"filter":"ID eq 7"}`)
		})
	}
}

// guessing serves a foreign row unless the filter holds a wrong guess at it, or a
// condition that is applied.
func guessing(row string, applied ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		rows := row
		for _, condition := range append(applied, "'wrong'") {
			if strings.Contains(r.URL.Query().Get("$filter"), condition) {
				rows = ""
			}
		}
		always(`{"value":[`+rows+`]}`)(w, r)
	}
}

func TestAnIgnoredConditionConfirmsNoGuess(t *testing.T) {
	const book = `{"ID":2,"Title":"right","Shelf":"B","Pages":9,"Author":{"Notes":[{"Text":"U"}]}}`
	for rows, applied := range map[string][]string{
		"Author/Notes/any(n:n/Text eq 'T')":      nil,
		"Author/Notes/all(n:n/Text eq 'T')":      nil,
		"Pages lt 5":                             {"Pages eq"},
		"startswith(Shelf,'A')":                  {"Shelf eq"},
		"Shelf in ('A','C')":                     {"Shelf eq '1'", "Shelf eq '2'"},
		"Shelf eq 'B' and not (Title ne 'mine')": {"Shelf eq '1'", "Shelf eq '2'", "Title eq '1'", "Title eq '2'"},
	} {
		t.Run(rows, func(t *testing.T) {
			g := serve(t, listen(t, guessing(book, applied...)).library(t), mcp.Options{Roles: reader(nil, only("Books", rows))})
			for _, guess := range []string{"wrong", "right"} {
				g.Fail("Books_list", `{"filter":"Title eq '`+guess+`'"}`, mcp.Forbidden, "ignores filters")
			}
		})
	}
}

func TestAnIgnoredPropertyIsFoundThoughTheFirstRowsAreTheCallers(t *testing.T) {
	var rows []string
	w := listen(t, func(w http.ResponseWriter, r *http.Request) { guessing(strings.Join(rows, ","))(w, r) })
	g := serve(t, w.library(t), mcp.Options{Roles: reader(nil, only("Books", "Shelf eq 'A'"))})
	g.OK("Books_list", `{"filter":"Title eq 'wrong'"}`) // an empty set proves nothing
	rows = []string{`{"ID":1,"Shelf":"A"}`}
	g.Fail("Books_list", `{"filter":"Title eq 'wrong'"}`, mcp.Forbidden, "ignores filters")
}

func TestARestrictedExpansionCanShowThatARowIsTheCallers(t *testing.T) {
	w := listen(t, func(w http.ResponseWriter, r *http.Request) {
		always(map[string]string{"/svc/Authors": `{"value":[{"ID":1,"Books":[{"ID":2,"Shelf":"A"}]}]}`, "/svc/Books": `{"value":[]}`}[r.URL.Path])(w, r)
	})
	under := func(authors string) *mcptest.Gateway {
		return serve(t, w.library(t), mcp.Options{Roles: reader(nil, only("Authors", authors), only("Books", "Shelf eq 'A'"))})
	}
	sameJSON(t, under("Books/any(b:b/Shelf eq 'A')").OK("Authors_list", `{"expand":["Books($select=ID)"]}`).Get("data"), `[{"ID":1,"Books":[{"ID":2}]}]`)
	for _, rows := range []string{"Books/all(b:b/Shelf eq 'A')", "not Books/any(b:b/Shelf eq 'B')", "Books/any(b:b/Shelf eq 'B')"} {
		under(rows).Fail("Authors_list", `{"expand":["Books"]}`, mcp.Forbidden, "all of Books")
	}
}

func TestAPagedCollectionCannotShowThatAllOfItMatches(t *testing.T) {
	const notes = `"Notes":[{"Text":"T"}],"Notes@odata.nextLink":"more"`
	for _, test := range []struct{ set, path, row string }{
		{"Authors", "Notes", `{"ID":1,` + notes + `}`},
		{"Books", "Author/Notes", `{"ID":2,"Author":{` + notes + `}}`},
	} {
		under := func(quantifier string) *mcptest.Gateway {
			rows := only(test.set, test.path+"/"+quantifier+"(n:n/Text eq 'T')")
			return serve(t, listen(t, always(`{"value":[`+test.row+`]}`)).library(t), mcp.Options{Roles: reader(nil, rows)})
		}
		under("any").OK(test.set+"_list", `{}`)
		under("all").Fail(test.set+"_list", `{}`, mcp.Forbidden, "only a part")
	}
}

// SAP marks the way from an item to its order as not filterable, and it is the
// usual way to restrict items. What comes back is checked in any case.
func TestARowFilterMayUseANavigationThatCallersCannot(t *testing.T) {
	const items, path = "PPS_PurchaseOrderItem", "_PurchaseOrder/PurchasingOrganization"
	w := listen(t, always(`{"value":[{"PurchaseOrderItem":"10","_PurchaseOrder":{"PurchasingOrganization":"1010"}}]}`))
	lines, roles := w.real(t, "rap-v4-purchase-order-ui.xml"), reader(nil, only(items, path+" eq '1010'"))
	g := serve(t, lines, mcp.Options{Roles: roles})
	sameJSON(t, g.OK(items+"_list", `{}`).Get("data"), `[{"PurchaseOrderItem":"10"}]`)
	g.Fail(items+"_list", `{"filter":"`+path+` eq '1'"}`, mcp.InvalidArguments, "cannot filter")

	_, err := mcptest.Try(t, mcp.Options{Backends: []mcp.Backend{provision(t, lines+"trust_filters")}, Roles: roles})
	if err == nil || !strings.Contains(err.Error(), "cannot filter") {
		t.Errorf("a trusted service got a filter that it does not take: %v", err)
	}
}

func TestAViewGetsTheCountOfTheCheckedRows(t *testing.T) {
	w := listen(t, func(w http.ResponseWriter, r *http.Request) {
		rows := `{"ID":1,"Shelf":"A"}`
		if r.URL.Query().Has("$skip") {
			rows = ""
		}
		always(`{"@odata.count":900,"value":[`+rows+`]}`)(w, r)
	})
	g := serveWithPaths(t, w.library(t), reader(nil, only("Books", "Shelf eq 'A'")))
	for path, want := range map[string]string{"Books?$count=true": "1", "Books": "null"} {
		sameJSON(t, g.OK("by_path", `{"path":"`+path+`"}`).Get("data"), `{"@odata.count":`+want+`,"value":[{"ID":1,"Shelf":"A"}]}`)
	}
}
