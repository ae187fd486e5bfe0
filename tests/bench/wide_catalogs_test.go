//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// catalogOf returns a config that exposes all that a $metadata or spec file has.
func (r rig) catalogOf(path string) harness.Config {
	block := r.backend("large", "metadata "+path)
	if filepath.Ext(path) == ".json" {
		block = fmt.Sprintf("backend openapi large {\nurl %s/large\nspec %s\noperations *\n}\n", r.URL, path)
	}
	return harness.Config{MCP: "discovery search\n" + block}
}

// searchFor returns a runner for a search that must find something.
func (s *server) searchFor(query, detail string) *runner {
	return s.call("search_operations", fmt.Sprintf(`{"query":%q,"detail":%q}`, query, detail), 1).expecting(`"matched":true`, 1)
}

func (r rig) search(b *testing.B) {
	const long = "which open service tickets of our largest customers in Germany have a high priority, an assigned technician, " +
		"a registered product under warranty and an appointment or visit planned for next week"
	ours, _ := startOurs(b, r.catalogOf(corpus.Path(b, "edmx/c4c-v2-odata-api.xml")))
	_, _, path := listOrders(25)
	printHeading()
	compareBriefly(b, "Search over 1,669 sets", r.proxy.as("reverse_proxy, 25 rows").get(path, marker, 25),
		ours.as("3 words").searchFor("sales quote items", "brief"), ours.as("30 words").searchFor(long, "brief"),
		ours.as("3 words, misspelt").searchFor("oppurtnity compettitor partys", "brief"), ours.as("3 words, full detail").searchFor("sales quote items", "full"))
}

func (r rig) startAndReload(b *testing.B) {
	var paths []string
	for _, name := range []string{"edmx/dynamics-crm-v4.xml", "edmx/rap-v4-purchase-order-ui.xml", "edmx/c4c-v2-odata-api.xml", "edmx/business-one-v4.xml", "openapi/s4-business-partner.json"} {
		paths = append(paths, corpus.Path(b, name))
	}
	for _, n := range []int{1, 1000, 10_000} {
		names := numbered("Order", n)
		paths = append(paths, harness.WriteFile(b, b.TempDir(), fmt.Sprintf("%d-sets.xml", n), v2.metadata(names...)),
			harness.WriteFile(b, b.TempDir(), fmt.Sprintf("%d-operations.json", n), catalogSpec(names...)))
	}

	fmt.Println("\n| File | Size | Start, CPU ms | Start, elapsed ms | Peak MB | First search, CPU ms | Reload, CPU ms | Peak MB in reloads |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, path := range paths {
		b.Run(filepath.Base(path), func(b *testing.B) {
			file, err := os.Stat(path)
			if err != nil {
				b.Fatal(err)
			}
			ours, g := startOurs(b, r.catalogOf(path))
			began := time.Now()
			g.Restart() // apart from making the issuer's key
			ours.pid = g.PID()
			// Serving begins without a backend that takes long to load.
			ready := ours.call("search_operations", `{"api":"large","category":"none"}`, 1).expecting("Unknown category", 1)
			harness.Await(b, "the backend", func() bool { return ready.once(0, new(bytes.Buffer)) == nil })
			start := cost{cpuTime(b, ours.pid), time.Since(began), memory(b, ours.pid, "VmHWM")}

			query := ours.searchFor("order partner", "brief")
			search := costOf(b, ours.pid, func() { query.check(b, 0) })
			const times = 3
			reloads := costOf(b, ours.pid, func() {
				for range times {
					if err := g.Reload(); err != nil {
						b.Fatal(err)
					}
				}
			})
			query.check(b, 0)
			fmt.Printf("| `%s` | %s | %d | %d | %.0f | %d | %d | %.0f |\n", file.Name(), size(int(file.Size())), start.cpu.Milliseconds(), start.elapsed.Milliseconds(),
				start.peak, search.cpu.Milliseconds(), reloads.cpu.Milliseconds()/times, reloads.peak)
		})
	}
}
