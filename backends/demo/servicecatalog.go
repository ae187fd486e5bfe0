package demo

import (
	"github.com/shopspring/decimal"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/gateway"
)

// serviceCatalog lists the V2 services, as the Gateway's own catalog does.
func serviceCatalog(services []*gateway.Service) *gateway.Service {
	entries := &gateway.Set{Name: "ServiceCollection", Label: "Service", Properties: []gateway.Property{
		text("ID", "Identifier", 40, key),
		text("Description", "Description", 60, searchable),
		text("Title", "External Name", 40, searchable),
		text("TechnicalServiceName", "Technical Service Name", 35, 0),
		typed("TechnicalServiceVersion", "Technical Service Version", gateway.Integer, 0),
		text("ServiceUrl", "Service URL", 0, noFilter|noSort),
		text("MetadataUrl", "Metadata URL", 0, noFilter|noSort),
	}}
	for _, s := range services {
		if s.Version != gateway.V2 {
			continue
		}
		// A system behind a proxy names itself by a host that its callers cannot reach.
		url := "https://s4.invalid:44300" + s.Path
		entries.Put(Row{
			"ID": s.Namespace + "_0001", "Description": s.Sets[0].Label + " (A2X)", "Title": s.Namespace,
			"TechnicalServiceName": s.Namespace, "TechnicalServiceVersion": decimal.NewFromInt(1),
			"ServiceUrl": url, "MetadataUrl": url + "/$metadata",
		})
	}
	return &gateway.Service{Version: gateway.V2, Path: ServiceCatalogPath, Namespace: "CATALOGSERVICE", PageSize: pageSize, Sets: []*gateway.Set{entries}}
}
