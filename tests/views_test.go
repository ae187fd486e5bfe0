package tests

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

func TestOneViewOverODataAribaAndATool(t *testing.T) {
	l, catalog := startLandscape(t), demo.AribaCatalog
	g := harness.Start(t, harness.Config{
		Files: map[string]string{"page.html": `<!doctype html><script>const DATA = "__DATA__"</script>`},
		MCP: "auth none" + l.salesBackend("") + fmt.Sprintf(`
			backend ariba catalog {
				url %s
				spec %s
				operations searchCatalogItems
				api_key %s
				realm %s
				credentials oauth2 {
					token_url %s
					client_id %s
					client_secret %s
				}
			}
			view Mixed {
				template page.html
				input customer string {
					required
				}
				input query string {
					default laptop
				}
				data orders sales "A_SalesOrder?$filter=SoldToParty eq '{customer}' and CreationDate ge {view.monthsAgo(1200):date}&$orderby=SalesOrder&$top={view.pageSize}&$skip={view.offset}" {
					select SalesOrder
					paginate skiptop {
						page_size 20
					}
				}
				data totals {
					tool A_SalesOrder_aggregate
					argument filter "SoldToParty eq '{customer}'"
					argument measures ["count"]
				}
				data items catalog items?query={view.query}
			}`, l.URL+catalog.Path, filepath.Join(corpus.Root(t), "specs/ariba-catalog.yaml"), catalog.Key, demo.AribaRealm,
			l.URL+demo.AribaTokenPath, catalog.ClientID, catalog.ClientSecret),
	})
	var want int64
	for _, order := range l.Rows("A_SalesOrder") {
		if order["SoldToParty"] == "1000001" {
			want++
		}
	}

	result := g.RPC("tools/call", `{"name":"Mixed","arguments":{"customer":"1000001"}}`)
	data := result.Get("structuredContent.data")
	if data.Get("orders.items.#").Int() != want || data.Get("orders.pages").Int() < 2 || data.Get("totals.0.count").Int() != want {
		t.Errorf("want %d orders on several pages, got %.2000s", want, result.Raw)
	}
	if !strings.Contains(strings.ToLower(data.Get("items").Raw), "laptop") {
		t.Errorf("the catalog gave %s", data.Get("items"))
	}
	if page := result.Get("content.1.resource.text").Str; !strings.Contains(page, `const DATA = {"view":"Mixed"`) {
		t.Errorf("the page is %.200s", page)
	}
	if got := g.OK("Mixed", `{"customer":"'or''eq'"}`).Get("data.[orders.total,totals.0.count]").Raw; got != "[0,0]" {
		t.Errorf("an input changed the filter: %s", got)
	}
}
