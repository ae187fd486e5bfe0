package demo

import (
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/gateway"
)

// country says where a partner is and which of our organizations deals with it.
type country struct {
	organization string // also the company code and the plant
	currency     string
	legalForm    string
	bank         string
	cities       []string
	streets      []string
}

var countries = map[string]country{
	"DE": {"1010", "EUR", "GmbH", "Rheintaler Handelsbank", []string{"München", "Köln", "Hamburg", "Leipzig"}, []string{"Industriestraße", "Am Hafen", "Werkallee"}},
	"FR": {"1010", "EUR", "S.A.", "Crédit des Ateliers", []string{"Lyon", "Nantes", "Orléans"}, []string{"Rue de l'Industrie", "Quai des Forges"}},
	"CH": {"1010", "CHF", "AG", "Alpstein Gewerbekasse", []string{"Zürich", "Basel", "Genève"}, []string{"Fabrikweg", "Seestrasse"}},
	"GB": {"1110", "GBP", "Ltd", "Pennine Mercantile Bank", []string{"Leeds", "Bristol", "Glasgow"}, []string{"Foundry Lane", "Canal Road"}},
	"US": {"1710", "USD", "Inc.", "Great Plains Commerce Bank", []string{"Chicago", "Austin", "Portland", "Atlanta"}, []string{"Commerce Drive", "Mill Street"}},
}

// material is a product with its list price, which is the same in every currency.
type material struct {
	id, text, group, unit string
	price                 decimal.Decimal
}

var (
	finishedGoods = []material{
		{"FG-1100", "Centrifugal pump CP-40", "PUMPS", "PC", cents(128900)},
		{"FG-1120", "Centrifugal pump CP-80", "PUMPS", "PC", cents(241500)},
		{"FG-1200", "Dosing pump DP-5", "PUMPS", "PC", cents(61250)},
		{"FG-2100", `Ball valve 2", stainless`, "VALVES", "PC", cents(8490)},
		{"FG-2200", "Control valve DN50", "VALVES", "PC", cents(47300)},
		{"FG-3100", "Pressure sensor 0-16 bar", "SENSORS", "PC", cents(13875)},
		{"FG-3200", "Flow meter FM-25", "SENSORS", "PC", cents(69900)},
		{"SP-4100", "Seal kit for CP-40/CP-80", "SPARES", "PC", cents(3620)},
		{"SP-4200", "Reinforced hose 25 mm", "SPARES", "M", cents(1145)},
		{"SP-4300", "Pump oil ISO VG 46", "SPARES", "L", cents(785)},
	}
	rawMaterials = []material{
		{"RM-100", "Stainless steel bar 1.4404", "METALS", "KG", cents(640)},
		{"RM-110", "Cast iron housing, raw", "METALS", "PC", cents(9400)},
		{"RM-200", "Electric motor 2.2 kW", "ELECTRIC", "PC", cents(21800)},
		{"RM-210", "Control cable 4 x 1.5 mm²", "ELECTRIC", "M", cents(195)},
		{"RM-300", "Ball bearing 6205", "PARTS", "PC", cents(475)},
		{"RM-310", "O-ring 40 x 3, EPDM", "PARTS", "PC", cents(32)},
		{"RM-400", "Shipping crate, wood", "PACKING", "PC", cents(2750)},
	}

	clerks = []string{"AKOWALSKI", "BNGUYEN", "CMEYER", "DOKAFOR", "ELAURENT"}
)

func cents(n int64) decimal.Decimal { return decimal.New(n, -2) }

func findMaterial(among []material, id string) (material, error) {
	i := slices.IndexFunc(among, func(m material) bool { return m.id == id })
	if i < 0 {
		return material{}, gateway.Reject("M3/305", "Material", "The material %s does not exist or is not activated", id)
	}
	return among[i], nil
}

// numberRange hands out document numbers. As in SAP, a number is not used
// again after a deletion or a rollback.
type numberRange struct{ last int64 }

func (r *numberRange) next() string {
	r.last++
	return strconv.FormatInt(r.last, 10)
}

// nextItemNumber counts in tens after the highest of items.
func nextItemNumber(items []Row, property string) string {
	highest := 0
	for _, item := range items {
		if n, err := strconv.Atoi(item.Text(property)); err == nil {
			highest = max(highest, n)
		}
	}
	return strconv.Itoa(highest + 10)
}

func sum(rows []Row, property string) decimal.Decimal {
	total := decimal.Zero
	for _, row := range rows {
		total = total.Add(row.Number(property))
	}
	return total
}

func matching(rows []Row, keep func(Row) bool) []Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return !keep(row) })
}

// changed returns the row that a change is about, also in a deletion.
func changed(c *gateway.Change) Row {
	if c.New == nil {
		return c.Old
	}
	return c.New
}

// Shorthands for the tables of properties.
const (
	key        = gateway.Key
	required   = gateway.Required
	computed   = gateway.Computed
	immutable  = gateway.Immutable
	noFilter   = gateway.NoFilter
	noSort     = gateway.NoSort
	searchable = gateway.Searchable
)

func text(name, label string, length int, traits gateway.Trait) gateway.Property {
	return gateway.Property{Name: name, Label: label, Type: gateway.String, Size: length, Traits: traits}
}

func number(name, label string, scale int, unit string, traits gateway.Trait) gateway.Property {
	return gateway.Property{Name: name, Label: label, Type: gateway.Decimal, Size: scale, Unit: unit, Traits: traits}
}

func typed(name, label string, typ gateway.Type, traits gateway.Trait) gateway.Property {
	return gateway.Property{Name: name, Label: label, Type: typ, Traits: traits}
}
