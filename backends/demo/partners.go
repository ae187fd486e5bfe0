package demo

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/gateway"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/sample"
)

const (
	customerCount = 80
	supplierCount = 60
)

// partners is the business partner service. Only its bank accounts can be
// changed, so the other services read the rest without its lock.
type partners struct {
	all, addresses, banks *gateway.Set
	customers, suppliers  []Row
}

func newPartners() *partners {
	p := &partners{
		all: &gateway.Set{Name: "A_BusinessPartner", Label: "Business Partner", Properties: []gateway.Property{
			text("BusinessPartner", "Business Partner", 10, key),
			text("BusinessPartnerFullName", "Business Partner Name", 81, searchable),
			text("Customer", "Customer", 10, 0),
			text("Supplier", "Supplier", 10, 0),
			text("SearchTerm1", "Search Term 1", 20, searchable),
			text("Industry", "Industry", 10, 0),
			typed("BusinessPartnerIsBlocked", "Central Block", gateway.Boolean, 0),
			typed("BusinessPartnerUUID", "Business Partner GUID", gateway.GUID, noSort),
			typed("CreationDate", "Created On", gateway.Date, 0),
		}},
		addresses: &gateway.Set{Name: "A_BusinessPartnerAddress", Label: "Address", Properties: []gateway.Property{
			text("BusinessPartner", "Business Partner", 10, key),
			text("AddressID", "Address Number", 10, key),
			text("StreetName", "Street", 60, 0),
			text("HouseNumber", "House Number", 10, noFilter|noSort),
			text("PostalCode", "Postal Code", 10, 0),
			text("CityName", "City", 40, 0),
			text("Country", "Country/Region Key", 3, 0),
		}},
		banks: &gateway.Set{Name: "A_BusinessPartnerBank", Label: "Bank Account", Writable: true, Properties: []gateway.Property{
			text("BusinessPartner", "Business Partner", 10, key),
			text("BankIdentification", "Bank Details ID", 4, key),
			text("BankCountryKey", "Bank Country/Region", 3, required),
			text("BankName", "Bank Name", 60, 0),
			text("BankNumber", "Bank Key", 15, 0),
			text("BankAccount", "Bank Account", 18, required),
			text("IBAN", "IBAN", 34, 0),
			text("BankAccountHolderName", "Account Holder", 60, 0),
			typed("ValidityStartDate", "Valid From", gateway.Timestamp, 0),
		}},
	}
	p.all.Compose(p.addresses, "to_BusinessPartnerAddress", "to_BusinessPartner")
	p.all.Compose(p.banks, "to_BusinessPartnerBank", "to_BusinessPartner")
	p.seed()
	return p
}

func (p *partners) service() *gateway.Service {
	return &gateway.Service{
		Version: gateway.V2, Path: PartnersPath, Namespace: "API_BUSINESS_PARTNER", PageSize: pageSize,
		Sets: []*gateway.Set{p.all, p.addresses, p.banks},
	}
}

// find returns the country of a partner in the role "Customer" or "Supplier".
func (p *partners) find(role, id string) (country, bool) {
	rows := p.all.Rows(id)
	if len(rows) == 0 || rows[0].Text(role) == "" {
		return country{}, false
	}
	return countries[p.addresses.Rows(id)[0].Text("Country")], true
}

func (p *partners) seed() {
	// The names hold the characters that break careless quoting and escaping.
	families := []string{
		"Bergmann", "O'Neill", "Müller & Söhne", "Northfield", "Lefèvre", "Cascade", "A+B", "Harlow", "Vogt/Keller", "Redwood",
		"Ostwind", "Blue Heron", "Castellan", "Dunmore", "Eisfeld", "Fairbrook", "Granvia", "Halden", "Ironbridge", "Juniper",
	}
	trades := []struct{ name, industry string }{
		{"Water Systems", "UTILITIES"}, {"Chemicals", "CHEMICALS"}, {"Breweries", "FOOD"}, {"Engineering", "MACHINERY"},
		{"Metals", "METALS"}, {"Components", "MACHINERY"}, {"Industrial Supply", "WHOLESALE"},
	}
	s := sample.New(1)
	for i := range customerCount + supplierCount {
		family, trade := families[i%len(families)], trades[i/len(families)]
		code := sample.Pick(s, "DE", "DE", "DE", "US", "US", "GB", "FR", "CH")
		id, role, list := strconv.Itoa(1000001+i), "Customer", &p.customers
		if i >= customerCount {
			id, role, list = strconv.Itoa(2000001+i-customerCount), "Supplier", &p.suppliers
		}
		partner := Row{
			"BusinessPartner": id, role: id,
			"BusinessPartnerFullName":  family + " " + trade.name + " " + countries[code].legalForm,
			"SearchTerm1":              strings.ToUpper(family),
			"Industry":                 trade.industry,
			"BusinessPartnerIsBlocked": i%37 == 36,
			"BusinessPartnerUUID":      s.GUID(),
			"CreationDate":             sample.Day(s.IntN(100), 100).AddDate(-s.Between(1, 9), 0, 0),
		}
		p.all.Put(partner)
		*list = append(*list, partner)
		p.seedDetails(s, partner, code, strconv.Itoa(22001+i))
	}
}

func (p *partners) seedDetails(s sample.Source, partner Row, code, addressID string) {
	home := countries[code]
	p.addresses.Put(Row{
		"BusinessPartner": partner["BusinessPartner"], "AddressID": addressID, "Country": code,
		"StreetName": sample.Pick(s, home.streets...), "HouseNumber": strconv.Itoa(s.Between(1, 180)),
		"PostalCode": s.Digits(5), "CityName": sample.Pick(s, home.cities...),
	})
	for n := range s.Between(1, 2) {
		bank, account := "999"+s.Digits(5), s.Digits(10)
		iban := ""
		if code != "US" {
			iban = code + "00" + bank + account // 00 is never a valid check, so this is nobody's account
		}
		p.banks.Put(Row{
			"BusinessPartner": partner["BusinessPartner"], "BankIdentification": fmt.Sprintf("%04d", n+1),
			"BankCountryKey": code, "BankName": home.bank, "BankNumber": bank, "BankAccount": account,
			"IBAN":                  iban,
			"BankAccountHolderName": partner["BusinessPartnerFullName"], "ValidityStartDate": partner["CreationDate"],
		})
	}
}
