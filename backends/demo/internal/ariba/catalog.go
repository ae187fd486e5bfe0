package ariba

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/sample"
)

// Money is an amount, which Ariba writes as a JSON number.
type Money struct {
	Amount   json.Number `json:"amount"`
	Currency string      `json:"currency"`
}

func euros(amount decimal.Decimal) Money { return Money{json.Number(amount.StringFixed(2)), "EUR"} }

type item struct {
	ID            string `json:"itemId"`
	Description   string `json:"description"`
	SupplierID    string `json:"supplierId"`
	SupplierName  string `json:"supplierName"`
	CommodityCode string `json:"commodityCode"`
	Price         Money  `json:"price"`
	UnitOfMeasure string `json:"unitOfMeasure"`
	LeadTimeDays  int    `json:"leadTimeDays"`
	Preferred     bool   `json:"preferred"`

	price decimal.Decimal
}

type itemPage struct {
	Items      []item `json:"items"`
	TotalCount int    `json:"totalCount"`
	PageToken  string `json:"PageToken,omitempty"`
}

func (s *Server) searchItems(_ http.Header, r *http.Request) (any, *refusal) {
	query := r.URL.Query()
	matches, refused := itemFilter(query)
	if refused != nil {
		return nil, refused
	}
	limit, refused := integer(query, "limit", 20, 1, 50)
	if refused != nil {
		return nil, refused
	}
	found := slices.DeleteFunc(slices.Clone(s.items), func(it item) bool { return !matches(it) })

	offset := 0
	if token := query.Get("pageToken"); token != "" {
		for offset < len(found) && pageToken(query, offset) != token {
			offset++
		}
		if offset == len(found) {
			return nil, refuse(http.StatusBadRequest, "The pageToken does not belong to this search")
		}
	}
	result := itemPage{Items: page(found, offset, limit), TotalCount: len(found)}
	if offset+limit < len(found) {
		result.PageToken = pageToken(query, offset+limit)
	}
	return result, nil
}

// pageToken is opaque and fits one search only. Its alphabet needs escaping in a URL.
func pageToken(query url.Values, offset int) string {
	sum := sha256.Sum256(fmt.Appendln(nil, offset, query["query"], query["supplierId"], query["commodityCode"], query["maxPrice"]))
	return base64.StdEncoding.EncodeToString(sum[:16])
}

func itemFilter(query url.Values) (func(item) bool, *refusal) {
	if utf8.RuneCountInString(query.Get("query")) < 2 {
		return nil, refuse(http.StatusBadRequest, "The parameter query needs at least 2 characters")
	}
	maxPrice, err := decimal.NewFromString(query.Get("maxPrice"))
	if query.Has("maxPrice") && (err != nil || maxPrice.IsNegative() || max(maxPrice.Exponent(), -maxPrice.Exponent()) > 20) {
		return nil, refuse(http.StatusBadRequest, "The parameter maxPrice must be an amount")
	}
	words := strings.Fields(strings.ToLower(query.Get("query")))
	return func(it item) bool {
		text := strings.ToLower(it.Description + " " + it.SupplierName)
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) &&
			(!query.Has("supplierId") || it.SupplierID == query.Get("supplierId")) &&
			(!query.Has("maxPrice") || it.price.LessThanOrEqual(maxPrice)) &&
			strings.HasPrefix(it.CommodityCode, query.Get("commodityCode"))
	}, nil
}

func (s *Server) getItem(_ http.Header, r *http.Request) (any, *refusal) {
	id := r.PathValue("itemId")
	i := slices.IndexFunc(s.items, func(it item) bool { return it.ID == id })
	if i < 0 {
		return nil, refuse(http.StatusNotFound, "The catalog has no item %s", id)
	}
	return s.items[i], nil
}

func generateItems() []item {
	products := []struct {
		name, commodity, unit string
		price                 int64
		variants              []string
	}{
		{"Laptop", "43211503", "EA", 1150, []string{`13", 16 GB`, `14", 16 GB`, `14", 32 GB`, `16", 32 GB`, `16", 64 GB`}},
		{"Monitor", "43211902", "EA", 240, []string{`24" Full HD`, `27" QHD`, `27" 4K`, `34" curved`}},
		{"Docking station", "43211602", "EA", 160, []string{"USB-C", "USB-C, dual display"}},
		{"Headset", "43191609", "EA", 70, []string{"wired", "wireless", "wireless, noise cancelling"}},
		{"Office chair", "56112102", "EA", 310, []string{"mesh back", "mesh back, headrest", "leather"}},
		{"Standing desk", "56101703", "EA", 480, []string{"140 x 70 cm", "160 x 80 cm", "180 x 80 cm"}},
		{"Copy paper", "14111507", "BX", 24, []string{"A4, 80 g, 5 reams", "A4, recycled, 5 reams", "A3, 80 g, 5 reams"}},
		{"Safety shoes", "46181605", "PR", 85, []string{"S1P", "S3", "S3, winter lining"}},
		{"Work gloves", "46181504", "PK", 18, []string{"nitrile, 12 pairs", "cut resistant, 12 pairs"}},
		{"Torque wrench", "27111715", "EA", 120, []string{"5-25 Nm", "20-100 Nm", "60-300 Nm"}},
	}
	suppliers := []string{"Kestrel Office Supply", "Brightline Business Direct", "Hollis & Webb Trading", "Nordkontor Bürobedarf"}

	r := sample.New(4)
	var items []item
	for _, product := range products {
		for grade, variant := range product.variants {
			for _, brand := range []string{"Arden", "Corvo", "Meridian", "Tessel"} {
				for n, supplier := range suppliers {
					price := r.Vary(decimal.New(product.price*int64(10+2*grade), -1), 15)
					items = append(items, item{
						ID: fmt.Sprintf("CI-%d", 10001+len(items)), Description: brand + " " + product.name + ", " + variant,
						SupplierID: fmt.Sprintf("AN0100000%04d", 1001+n), SupplierName: supplier,
						CommodityCode: product.commodity, UnitOfMeasure: product.unit,
						Price: euros(price), price: price, LeadTimeDays: r.Between(1, 15), Preferred: r.Chance(25),
					})
				}
			}
		}
	}
	return items
}
