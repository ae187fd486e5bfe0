package demo

import (
	"strings"

	"github.com/shopspring/decimal"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/gateway"
)

// v2Catalog lists the V2 services, as the Gateway's own catalog does.
func v2Catalog(services []*gateway.Service) *gateway.Service {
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
			"ID": "Z" + s.Namespace + "_0001", "Description": s.Sets[0].Label + " (A2X)", "Title": s.Namespace,
			"TechnicalServiceName": "Z" + s.Namespace, "TechnicalServiceVersion": decimal.NewFromInt(1),
			"ServiceUrl": url, "MetadataUrl": url + "/$metadata",
		})
	}
	return &gateway.Service{Version: gateway.V2, Path: ServiceCatalogPath, Namespace: "CATALOGSERVICE", PageSize: pageSize, Sets: []*gateway.Set{entries}}
}

// v4Catalog lists the V4 services, each in a group of its own.
func v4Catalog(services []*gateway.Service) *gateway.Service {
	group, description := text("GroupId", "Service Group", 40, key), text("Description", "Description", 60, 0)
	groups := &gateway.Set{Name: "ServiceGroups", Label: "Service Group", Properties: []gateway.Property{group, description}}
	systems := &gateway.Set{Name: "Systems", Label: "System", Properties: []gateway.Property{group, text("SystemAlias", "System Alias", 16, 0)}}
	entries := &gateway.Set{Name: "Services", Label: "Service", Properties: []gateway.Property{
		group, text("ServiceId", "Service", 40, key), description, text("ServiceUrl", "Service URL", 0, noFilter|noSort),
	}}
	groups.Compose(systems, "DefaultSystem", "Group")
	systems.Compose(entries, "Services", "System")
	for _, s := range services {
		if s.Version != gateway.V4 {
			continue
		}
		names := strings.Split(strings.ToUpper(s.Namespace), ".") // ends in the name and the version
		id, label := names[len(names)-2], s.Sets[0].Label
		groups.Put(Row{"GroupId": id, "Description": label})
		systems.Put(Row{"GroupId": id, "SystemAlias": "LOCAL"})
		entries.Put(Row{"GroupId": id, "ServiceId": id, "Description": label, "ServiceUrl": s.Path + "/?sap-client=" + Client})
	}
	return &gateway.Service{
		Version: gateway.V4, Path: ServiceGroupsPath, Namespace: "com.sap.gateway.default.iwfnd.catalog.v0002", PageSize: pageSize,
		Sets: []*gateway.Set{groups, systems, entries},
	}
}
