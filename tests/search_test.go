package tests

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

func searchable(t *testing.T, metadata string) *harness.Gateway {
	return harness.Start(t, harness.Config{MCP: `
		auth none
		discovery search
		backend odata sap {
			url {$URL}/never-called
			metadata ` + corpus.Path(t, "edmx/"+metadata) + `
			entity_sets *
		}`})
}

func firstThree(g *harness.Gateway, question string) (sets []string) {
	for _, set := range g.OK("search_operations", mcptest.With(`{"limit":3}`, "query", question)).Get("data.results.#.entitySet").Array() {
		sets = append(sets, set.Str)
	}
	return sets
}

func TestPlainQuestionsFindTheirSetAmongThousands(t *testing.T) {
	g := searchable(t, "c4c-v2-odata-api.xml")
	questions, err := os.ReadFile("testdata/c4c-questions.tsv")
	if err != nil {
		t.Fatal(err)
	}
	asked, answered := map[string]int{}, map[string]int{}
	for line := range strings.Lines(string(questions)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		columns := strings.Split(line, "\t")
		group, question, right := columns[0], columns[1], strings.Fields(columns[2])
		found := firstThree(g, question)
		asked[group]++
		if slices.ContainsFunc(found, func(set string) bool { return slices.Contains(right, set) }) {
			answered[group]++
		} else if group == "tune" { // seeing the misses of the others would tune on them
			t.Logf("%q found %v, not %v", question, found, right)
		}
	}
	t.Logf("among the first three: %v of %v", answered, asked)
	if right, all := answered["tune"]+answered["check"], asked["tune"]+asked["check"]; all < 40 || right*10 < all*9 {
		t.Errorf("%d of %d is below 90%%", right, all)
	}
}

func TestSearchSpeaksSAP(t *testing.T) {
	for metadata, questions := range map[string]map[string]string{
		"s4-v2-business-partner.xml": {"vendor bank account": "A_BusinessPartnerBank", "vendors": "A_Supplier"},
		"s4-v2-sales-order.xml":      {"sales order item": "A_SalesOrderItem", "sales orders": "A_SalesOrder"},
	} {
		g := searchable(t, metadata)
		for question, want := range questions {
			if found := firstThree(g, question); len(found) == 0 || found[0] != want {
				t.Errorf("%q found %v, want %s first", question, found, want)
			}
		}
	}
}
