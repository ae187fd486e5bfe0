// Package demo is a small look-alike of an S/4HANA system and two SAP Ariba
// APIs, filled with generated records. It backs `caddy mcp demo` and many
// tests, so it refuses what the real systems refuse and shares no code with
// the backends that call it.
package demo

import (
	"maps"
	"net/http"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/ariba"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/gateway"
)

// The S/4HANA system's logon and its services.
const (
	Client   = "100"
	User     = "DEMO"
	Password = "demo-password"

	SalesPath          = "/sap/opu/odata/sap/API_SALES_ORDER_SRV"
	PartnersPath       = "/sap/opu/odata/sap/API_BUSINESS_PARTNER"
	PurchasingPath     = "/sap/opu/odata4/sap/api_purchaseorder_2/srvd_a2x/sap/purchaseorder/0001"
	ServiceCatalogPath = "/sap/opu/odata/IWFND/CATALOGSERVICE;v=2"
	ServiceGroupsPath  = "/sap/opu/odata4/iwfnd/config/default/iwfnd/catalog/0002"
)

// What both Ariba APIs have in common.
const (
	AribaTokenPath       = ariba.TokenPath
	AribaRealm           = ariba.Realm
	AribaPasswordAdapter = ariba.PasswordAdapter
)

// AribaAPI is an API's path, with its key and OAuth client.
type AribaAPI = ariba.API

// The Ariba APIs.
var (
	AribaCatalog   = ariba.Catalog
	AribaApprovals = ariba.Approvals
)

// Approvers are the Ariba users who have requisitions to approve.
var Approvers = ariba.Approvers

// pageSize is the most rows that an OData service puts in one answer.
const pageSize = 100

// Landscape serves all the look-alike systems. Each one starts with the same
// records and keeps its changes in memory.
type Landscape struct {
	s4    *gateway.System
	ariba *ariba.Server
}

// New generates the records, which takes some tens of milliseconds.
func New() *Landscape {
	partners := newPartners()
	services := []*gateway.Service{newSales(partners).service(), partners.service(), newPurchasing(partners).service()}
	return &Landscape{
		s4:    &gateway.System{Client: Client, User: User, Password: Password, Services: append(services, v2Catalog(services), v4Catalog(services))},
		ariba: ariba.New(),
	}
}

func (l *Landscape) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/sap/") {
		l.s4.ServeHTTP(w, r)
	} else {
		l.ariba.ServeHTTP(w, r)
	}
}

// Row is one entity. Its values are strings, bools, decimal.Decimal for every
// number, time.Time and nil.
type Row = gateway.Row

// Rows returns a copy of an OData entity set as it stands, in key order, so
// that a test can work out the right answer for itself.
func (l *Landscape) Rows(entitySet string) []Row {
	var rows []Row
	for _, service := range l.s4.Services {
		for _, row := range service.Snapshot(entitySet) {
			rows = append(rows, maps.Clone(row))
		}
	}
	return rows
}

// Requisition is a document in the Ariba approvals API.
type Requisition = ariba.Requisition

// Requisitions returns a copy of every Ariba requisition as it stands.
func (l *Landscape) Requisitions() []Requisition { return l.ariba.Requisitions() }

// ExpireSessions makes the S/4HANA system refuse every CSRF token issued so far.
func (l *Landscape) ExpireSessions() { l.s4.ExpireSessions() }
