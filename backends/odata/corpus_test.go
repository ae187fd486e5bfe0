package odata_test

import (
	"encoding/json"
	"path"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

var (
	toolName     = regexp.MustCompile(`^[A-Za-z0-9_]{1,40}$`)
	argumentName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
)

// maxDefinition is 5,000 tokens, at the 3.5 characters a token that such text takes.
const maxDefinition = 17_500

func TestEveryRealServiceMeetsTheClientLimits(t *testing.T) {
	for _, file := range corpus.Manifest(t, "edmx") {
		t.Run(file["file"], func(t *testing.T) {
			tools := serve(t, listen(t, always(`{}`)).real(t, path.Base(file["file"])), mcp.Options{}).Tools()
			if len(tools) == 0 {
				t.Fatal("no tools")
			}
			for _, tool := range tools {
				definition, err := json.Marshal(tool)
				if err != nil {
					t.Fatal(err)
				}
				if !toolName.MatchString(tool.Name) || tool.Description == "" || len(tool.Description) > mcp.MaxDescription || len(definition) > maxDefinition {
					t.Errorf("%s: a description of %d bytes in a definition of %d", tool.Name, len(tool.Description), len(definition))
				}
				input := gjson.GetBytes(definition, "inputSchema")
				if input.Get("type").Str != "object" {
					t.Errorf("%s takes no object", tool.Name)
				}
				checkSchema(t, tool.Name, input)
			}
		})
	}
}

func checkSchema(t *testing.T, where string, schema gjson.Result) {
	for keyword, value := range schema.ForEach {
		switch keyword.Str {
		case "description", "enum", "minimum", "maximum", "required":
		case "type":
			if value.Type != gjson.String || value.Str == "array" && !schema.Get("items").Exists() {
				t.Errorf("%s: %s", where, schema)
			}
		case "items":
			checkSchema(t, where, value)
		case "properties":
			for name, property := range value.ForEach {
				if !argumentName.MatchString(name.Str) {
					t.Errorf("%s has an argument %s", where, name)
				}
				checkSchema(t, where+"."+name.Str, property)
			}
		default:
			t.Errorf("%s uses %s", where, keyword)
		}
	}
}

func TestThousandsOfSetsNeedFewTools(t *testing.T) {
	g := serve(t, listen(t, always(`{}`)).real(t, "c4c-v2-odata-api.xml"), mcp.Options{Discovery: &mcp.Discovery{Mode: mcp.DiscoveryAuto}})
	if listed, err := json.Marshal(g.Tools()); err != nil || len(listed) > 4000 {
		t.Errorf("tools/list takes %d bytes: %v", len(listed), err)
	}
}

func TestAWideEntityIsDescribedWhole(t *testing.T) {
	g := serve(t, listen(t, always(`{}`)).real(t, "business-one-v4.xml"), mcp.Options{Discovery: &mcp.Discovery{Mode: mcp.DiscoverySearch}})
	found := g.OK("search_operations", `{"query":"BusinessPartners","detail":"full","limit":1}`)
	properties := found.Get(`data.results.0.detail.properties`).Array()
	if len(found.Raw) > 30000 || len(properties) < 200 || strings.Contains(found.Raw, "more; a wrong name") {
		t.Errorf("%d properties in %d bytes", len(properties), len(found.Raw))
	}
}

// BenchmarkLargestService measures a start, from the file to a ready engine.
func BenchmarkLargestService(b *testing.B) {
	lines := listen(b, always(`{}`)).real(b, "c4c-v2-odata-api.xml")
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := heap()
	b.ReportAllocs()
	for b.Loop() {
		serve(b, lines, mcp.Options{Discovery: &mcp.Discovery{Mode: mcp.DiscoveryAuto}}).Tools()
	}
	b.ReportMetric((heap()-before)/1e6/float64(b.N), "MB-kept/op")
}
