//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// BenchmarkTargets prints the table in docs/performance.md.
func BenchmarkTargets(b *testing.B) {
	b.Setenv("CADDY_BIN", freshCopy(b, harness.Binary(b)))
	u := newUpstream(b)
	u.serve("/sales/$metadata", salesMetadata("Orders5", "Orders25", "Orders1200"))
	spec := catalogSpec("items10", "items2450")
	config := harness.Config{Files: map[string]string{"spec.json": spec}, MCP: fmt.Sprintf(`
		max_result 2000000
		destination upstream {
			url %s
			credentials oauth2 {
				token_url %[1]s/token
				client_id bench
				client_secret bench
			}
		}
		backend odata sales {
			destination upstream /sales
			entity_sets *
		}
		backend openapi catalog {
			destination upstream /catalog
			spec spec.json
			operations *
		}`, u.URL)}
	ours, _ := startOurs(b, config)
	proxy := startProxy(b, u)
	b.Run("Idle", func(b *testing.B) {
		fmt.Println("\n| Idle | Program file | Resident MB | Of which not the file |\n|---|---|--:|--:|")
		report := func(file string, servers ...*server) {
			for _, s := range servers {
				fmt.Printf("| %s | %s | %.1f | %.1f |\n", s.name, file, memory(b, s.pid, "VmRSS"), memory(b, s.pid, "RssAnon"))
			}
		}
		report("just written", ours, proxy)
		b.Setenv("CADDY_BIN", uncached(b, freshCopy(b, harness.Binary(b))))
		cold, _ := startOurs(b, config)
		report("read from disk", cold, startProxyAt(b, u, uncached(b, plainCaddy(b))))
	})
	printHeading()
	var results chart
	defer results.save(b)

	b.Run("OData", func(b *testing.B) {
		other := startODataProxy(b, u, apiConfig(b, "sales", "list", "Orders5", "Orders25", "Orders1200"))
		for _, n := range []int{5, 25, 1200} {
			set, answer := fmt.Sprintf("Orders%d", n), salesOrders(n)
			u.serve("/sales/"+set, answer)
			results.compare(b, fmt.Sprintf("OData V2, %d rows, %s", n, size(len(answer))),
				proxy.get(fmt.Sprintf("/sales/%s?$filter=SalesOrganization%%20eq%%20'1710'&$top=%d", set, n), marker, n),
				ours.call(set+"_list", fmt.Sprintf(`{"filter":"SalesOrganization eq '1710'","top":%d}`, n), n),
				other.call(set+"_list", fmt.Sprintf(`{"path":"?$filter=SalesOrganization eq '1710'&$top=%d"}`, n), n))
		}
	})

	b.Run("REST", func(b *testing.B) {
		other := startFastMCP(b, u.URL+"/catalog", spec)
		for _, n := range []int{10, 2450} {
			name, answer := fmt.Sprintf("items%d", n), catalogItems(n)
			u.serve("/catalog/"+name, answer)
			results.compare(b, "REST, "+size(len(answer)), proxy.get("/catalog/"+name+"?query=laptop", marker, n),
				ours.call(name, `{"query":"laptop"}`, n), other.call(name, `{"query":"laptop"}`, n))
		}
	})

	b.Run("List", func(b *testing.B) {
		const last = "AuthorizedUsers_delete"
		config := corpus.Path(b, "api-config/cpi.json")
		ours, _ := startOurs(b, harness.Config{MCP: "api_config " + config, Env: destinationEnv(u)})
		list := ours.rpc("tools/list", "{}", last, 1)
		var answer bytes.Buffer
		if err := list.once(0, &answer); err != nil {
			b.Fatal(err)
		}
		u.serve("/list", answer.String())
		results.compare(b, "`tools/list` for `cpi.json`, "+size(answer.Len()), proxy.get("/list", last, 1), list,
			startODataProxy(b, u, config).rpc("tools/list", "{}", last, 1))
	})
}

func size(bytes int) string {
	if bytes >= 1e6 {
		return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
	}
	return fmt.Sprintf("%.1f KB", float64(bytes)/1e3)
}
