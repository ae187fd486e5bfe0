//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"
)

// shop is SAP CAP serving cap/shop.cds, with the rows that were loaded into it.
// It puts at most 150 rows on a page. Its users, such as alice and bob, have
// empty passwords, and it serves anonymous callers too.
type shop struct {
	V2, V4    string // the service's URLs
	Customers []shopCustomer
	Orders    []shopOrder
}

type shopCustomer struct {
	ID      string `json:"ID"`
	Name    string `json:"name"`
	Country string `json:"country"`
	IBAN    string `json:"iban"`
}

type shopOrder struct {
	ID         int             `json:"ID"`
	CustomerID string          `json:"customer_ID"`
	Status     string          `json:"status"`
	OrderDate  string          `json:"orderDate"`
	PlacedAt   time.Time       `json:"placedAt"`
	Net        decimal.Decimal `json:"net"`
	Currency   string          `json:"currency"`
	Urgent     bool            `json:"urgent"`
	TrackingID string          `json:"trackingID"`
	Serial     json.Number     `json:"serial"`
	Note       *string         `json:"note"`
	Items      []shopItem      `json:"items"`
}

type shopItem struct {
	Position int    `json:"position"`
	Product  string `json:"product"`
	Quantity int    `json:"quantity"`
}

// startCAP serves a fresh shop with 1,000 orders, numbered from 1, until the test ends.
func startCAP(t *testing.T) *shop {
	t.Helper()
	s := generateShop()
	data, err := json.Marshal(map[string]any{"customers": s.Customers, "orders": s.Orders})
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "shop.json")
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
	url := startNode(t, []string{"PORT=0", "NODE_ENV=development", "SHOP_DATA=" + file}, "node_modules/@sap/cds/bin/serve.js", "--in-memory")
	s.V2, s.V4 = url+"/odata/v2/shop", url+"/odata/v4/shop"
	return s
}

// direct sends a request straight to the V4 service, around the gateway. The
// path must be escaped. Headers come as pairs of name and value.
func (s *shop) direct(t *testing.T, method, path, body string, headers ...string) (int, gjson.Result) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, s.V4+"/"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = res.Body.Close() }()
	answer, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	return res.StatusCode, gjson.ParseBytes(answer)
}

func generateShop() *shop {
	r := rand.New(rand.NewPCG(1, 1))
	pick := func(values ...string) string { return values[r.IntN(len(values))] }
	s := &shop{}
	// These ids and names break careless quoting and escaping.
	for i, name := range []string{"O'Neil & Sons", "A+B Trading", "Müller/Schmid", "100% Cotton", `The "Best" #1?`, "東京商事", "Plain Ltd", "Acme"} {
		id := fmt.Sprintf("C%d", i+1)
		if i == 0 {
			id = "C'1 +&"
		}
		s.Customers = append(s.Customers, shopCustomer{id, name, []string{"DE", "US", "JP"}[i%3], fmt.Sprintf("XX00SECRET%04d", i+1)})
	}
	for id := 1; id <= 1000; id++ {
		placed := time.Date(2026, time.January, 1, 0, 0, r.IntN(365*24*3600), 0, time.UTC)
		order := shopOrder{
			ID: id, CustomerID: s.Customers[r.IntN(len(s.Customers))].ID, Status: []string{"shipped", "open", "open", "cancelled"}[id%4],
			OrderDate: placed.Format(time.DateOnly), PlacedAt: placed,
			Net: decimal.New(int64(1+r.IntN(1_000_000)), -2), Currency: pick("EUR", "EUR", "USD"), Urgent: r.IntN(5) == 0,
			TrackingID: fmt.Sprintf("%08x-0000-4000-8000-%012x", r.Uint32(), id),
			Serial:     json.Number(fmt.Sprint(4_500_000_000 + id)),
		}
		if note := pick("none", "", "call first", "line one\nline two", `back\slash <b>`); note != "none" {
			order.Note = &note
		}
		for n := range 1 + r.IntN(3) {
			order.Items = append(order.Items, shopItem{10 * (n + 1), pick("Pump", "Valve", "Hose", "Sensor"), 1 + r.IntN(50)})
		}
		s.Orders = append(s.Orders, order)
	}
	return s
}
