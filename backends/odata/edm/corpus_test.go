package edm_test

import (
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
)

func load(t testing.TB, file string) *edm.Model {
	t.Helper()
	text, err := textfile.Read(corpus.Path(t, file))
	if err != nil {
		t.Fatal(err)
	}
	model, err := edm.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestEveryRealDocumentLoadsWhole(t *testing.T) {
	files := corpus.Manifest(t, "edmx")
	if len(files) != 22 {
		t.Errorf("the manifest lists %d documents, want 22", len(files))
	}
	for _, file := range files {
		t.Run(file["file"], func(t *testing.T) {
			model := load(t, file["file"])
			sets := 0
			for _, set := range model.Sets {
				if set.Singleton {
					continue
				}
				sets++
				if len(set.Type.Key) == 0 {
					t.Errorf("%s has no key", set.Name)
				}
				for _, p := range set.Type.Properties {
					if p.Type.Kind == edm.Unknown {
						t.Errorf("%s.%s has no type", set.Name, p.Name)
					}
				}
			}
			if got, want := strconv.Itoa(sets), file["entity_sets"]; got != want {
				t.Errorf("%s entity sets, want %s", got, want)
			}
			if len(model.Warnings) > 0 {
				t.Errorf("warnings: %q", model.Warnings)
			}
		})
	}
}

func TestRealAnnotations(t *testing.T) {
	check := func(what string, holds bool) {
		t.Helper()
		if !holds {
			t.Error("not so: " + what)
		}
	}

	orders := load(t, "edmx/s4-v2-sales-order.xml").Set("A_SalesOrder")
	items := orders.Type.Navigation("to_Item")
	check("a V2 navigation finds its set", items.Collection && orders.Target(items).Name == "A_SalesOrderItem")
	check("sap:unit names the currency", orders.Type.Property("TotalNetAmount").Unit == "TransactionCurrency")
	check("a DateTime can be a date", orders.Type.Property("CreationDate").Type.DateOnly)
	check("V2 has no $apply", !orders.Apply)

	travel := load(t, "edmx/rap-v4-travel-draft.xml").Set("Travel")
	check("aliased draft terms resolve", travel.Draft.Root && travel.Draft.Activate.Name == "Activate" && travel.Draft.Discard != nil)
	check("aliased measures resolve", travel.Type.Property("TotalPrice").Unit == "CurrencyCode")
	check("a restriction by path does not forbid", !travel.NotUpdatable && travel.Searchable)
	check("the set's restrictions apply", slices.Contains(travel.NonFilterable, "__EntityControl"))

	bom := load(t, "edmx/s4-v2-bill-of-material-draft.xml").Set("C_BillOfMaterialTP")
	check("V2 draft actions are imports", bom.Draft.Edit.Name == "C_BillOfMaterialTPEdit" && bom.Draft.Edit.ActionFor == bom.Type)

	view := load(t, "edmx/abap-v2-cds-parameters.xml").Set("Z_C_AItemPricingForKeyDate")
	check("a V2 view has parameters", view.Type.Result.Name == "Set" && view.Target(view.Type.Result).NotAddressable)
	check("a V4 view has parameters", load(t, "edmx/rap-v4-purchase-order-ui.xml").Set("C_BPFNodeDetails").Type.Result.Contained)

	trip := load(t, "edmx/trippin-v4.xml")
	people := trip.Set("People").Type
	check("singletons, containment and open types load", trip.Set("Me").Singleton && people.Navigation("Trips").Contained && people.Open)
	check("enums load", len(people.Property("Gender").Type.Enum.Members) == 3)
	check("bound operations load", len(people.Operations) == 3)

	check("SuccessFactors is recognised", load(t, "edmx/successfactors-v2-foundation-org.xml").SnapshotPaging)
	check("analytical types are marked", load(t, "edmx/s4-v2-journal-entry-item.xml").Set("A_JournalEntryItemBasic").Type.Analytical)
}

func BenchmarkParse(b *testing.B) {
	for _, file := range []string{"gwsample-basic-v2.xml", "c4c-v2-odata-api.xml", "rap-v4-purchase-order-ui.xml", "dynamics-crm-v4.xml"} {
		b.Run(file, func(b *testing.B) {
			text := corpus.Read(b, "edmx/"+file)
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			before := liveHeap()
			var model *edm.Model
			for b.Loop() {
				var err error
				if model, err = edm.Parse(text); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric((liveHeap()-before)/1e6, "MB-kept")
			runtime.KeepAlive(model)
			runtime.KeepAlive(text)
		})
	}
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
