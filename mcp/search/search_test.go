package search

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func keywords(texts ...string) func(func(field, text string) bool) {
	return func(yield func(field, text string) bool) {
		for _, text := range texts {
			if !yield(text, text) {
				return
			}
		}
	}
}

var documents = []Document{
	{Name: "A_SalesOrderItemText"},
	{Name: "A_SalesOrderItem", Keywords: keywords("SalesOrder", "Material")},
	{Name: "A_SalesOrder", Description: "Status A means open.", Keywords: keywords("SoldToParty")},
	{Name: "A_Supplier"},
	{Name: "A_BusinessPartnerBank", Label: "Bank", Keywords: keywords("BankAccount", "IBAN")},
	{Name: "A_PurchaseOrder", Keywords: keywords("Supplier")},
	{Name: "ZC_MARA", Label: "Materialstamm für Geräte"},
	{Name: "ZC_KNA", Label: "得意先マスタ"},
	{Name: "MessageProcessingLogs", Category: "monitoring"},
	{Name: "Addresses"},
	{Name: "getAll"},
	{Name: "A_SalesOrderScheduleLine", Label: "Item Schedule Line"},
}

func TestTheBestMatchComesFirst(t *testing.T) {
	index := New(documents)
	for query, want := range map[string]string{
		"sales orders":         "A_SalesOrder",
		"sales order item":     "A_SalesOrderItem",
		"SalesOrderItem":       "A_SalesOrderItem",
		"a_salesorderitemtext": "A_SalesOrderItemText",
		"which are open?":      "A_SalesOrder",
		"vendors":              "A_Supplier",
		"vendor bank account":  "A_BusinessPartnerBank",
		"iban":                 "A_BusinessPartnerBank",
		"list my POs":          "A_PurchaseOrder",
		"GERÄTE":               "ZC_MARA",
		"得意先":                  "ZC_KNA",
		"monitoring":           "MessageProcessingLogs",
		"address":              "Addresses",
		"materialst":           "ZC_MARA",
		"getAll":               "getAll",
	} {
		if found, _ := index.Search(query, 1, nil); len(found) == 0 || documents[found[0]].Name != want {
			t.Errorf("%q: found %v, want %s first", query, found, want)
		}
	}
}

func TestOnlyVisibleMatchesAreFound(t *testing.T) {
	index := New(documents)
	for query, want := range map[string][]int{"supplier": {5}, "A_Supplier": {5}, "zebra": nil, "": nil, " ?! ": nil} {
		if found, _ := index.Search(query, len(documents)+1, func(doc int) bool { return doc != 3 }); !slices.Equal(found, want) {
			t.Errorf("%q: found %v, want %v", query, found, want)
		}
	}
}

func TestALimitKeepsTheStartOfTheRanking(t *testing.T) {
	index := New(slices.Repeat(documents, 3))
	all, total := index.Search("sales order item of a vendor", 1000, nil)
	if len(all) != total || total < 9 || !slices.IsSorted(all[:3]) {
		t.Fatalf("found %v of %d; equals must keep their order", all, total)
	}
	for limit := 1; limit <= total; limit++ {
		if found, n := index.Search("sales order item of a vendor", limit, nil); n != total || !slices.Equal(found, all[:limit]) {
			t.Errorf("limit %d: found %v of %d", limit, found, n)
		}
	}
}

func TestWords(t *testing.T) {
	for text, want := range map[string]string{
		"A_BPBankAccount2":   "A BP Bank Account 2",
		"GET /orders/{id}":   "GET orders id",
		"ProductIDs":         "Product IDs",
		"open POs by vendor": "open POs by vendor",
		"größeÄndern":        "größe Ändern",
	} {
		if got := strings.Join(slices.Collect(words(text)), " "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestFormsOfAWordShareAStem(t *testing.T) {
	for _, forms := range []string{
		"status statuses", "address Addresses", "category categories", "tax taxes", "price prices priced pricing",
		"cancel cancelled cancelling", "organisation organizations", "ID IDs", "employee employees",
	} {
		if got := slices.Compact(stems(forms)); len(got) != 1 {
			t.Errorf("%s: %v", forms, got)
		}
	}
}

func FuzzSearch(f *testing.F) {
	f.Add("A_BPBank得意先", "vendor's POs \xff")
	f.Fuzz(func(t *testing.T, name, query string) {
		index := New(append(slices.Clone(documents), Document{Name: name, Label: query}))
		found, _ := index.Search(query, len(documents)+1, func(doc int) bool { return doc%2 == 1 })
		for i, doc := range found {
			if doc%2 == 0 || slices.Index(found, doc) != i {
				t.Fatalf("found %v", found)
			}
		}
	})
}

func BenchmarkSearch(b *testing.B) {
	for _, size := range []int{200, 2000, 20000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			index := New(slices.Repeat(documents, size/len(documents)))
			b.ReportAllocs()
			for b.Loop() {
				index.Search("open sales order items of a vendor", 20, nil)
			}
		})
	}
}
