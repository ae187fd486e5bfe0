package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/glob"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

const (
	// maxServices is how many services init takes. Each has a $metadata to load.
	maxServices = 25
	// maxCatalogPages ends a catalog whose next links go in a circle.
	maxCatalogPages = 1000
)

// A gatewayCatalog is one of SAP Gateway's lists of services.
type gatewayCatalog struct {
	path, query string
	// services and next are paths into a page, and name and title into a service.
	services, next, name, title string
}

var gatewayCatalogs = []gatewayCatalog{
	{
		// Title is the name in the URL. The technical name gets a Z on activation.
		path:     "sap/opu/odata/IWFND/CATALOGSERVICE;v=2/ServiceCollection",
		services: "d.results", next: "d.__next", name: "Title", title: "Description",
	},
	{
		path: "sap/opu/odata4/iwfnd/config/default/iwfnd/catalog/0002/ServiceGroups", query: "$expand=DefaultSystem($expand=Services)",
		services: "value.#.DefaultSystem.Services|@flatten", next: `\@odata\.nextLink`, name: "ServiceId", title: "Description",
	},
}

// planSystem plans to read the services of an SAP Gateway system that match globs.
func planSystem(ctx context.Context, rawURL string, globs []string) (*plan, error) {
	p, err := newPlan(rawURL)
	if err != nil {
		return nil, err
	}
	services, err := p.readCatalogs(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the system's service catalog: %w. For a single service, give its whole URL", err)
	}
	var names []string
	for _, s := range services {
		names = append(names, s.Name)
		if len(globs) > 0 && !glob.MatchAny(globs, s.Name) {
			continue
		}
		base := backendName(s.Name)
		s.Name = base
		for n := 2; slices.ContainsFunc(p.Services, func(other plannedService) bool { return other.Name == s.Name }); n++ {
			s.Name = base + strconv.Itoa(n)
		}
		p.Services = append(p.Services, s)
	}
	if len(p.Services) == 0 || len(p.Services) > maxServices {
		wanted := strings.ReplaceAll(cmp.Or(strings.Join(globs, ""), "API_SALES_ORDER"), "*", "")
		return nil, fmt.Errorf("%d of the system's %d services match; choose 1 to %d with --services GLOB. %s",
			len(p.Services), len(services), maxServices, suggest.Choices(wanted, names))
	}
	return p, nil
}

// readCatalogs returns the system's services. Older systems lack the V4 catalog.
func (p *plan) readCatalogs(ctx context.Context) (services []plannedService, err error) {
	handler, end, err := p.open(local, "ERROR")
	if err != nil {
		return nil, err
	}
	defer end()
	system, err := handler.OpenDestination("sap")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, system.Close()) }()
	for _, catalog := range gatewayCatalogs {
		found, failure := catalog.read(ctx, system)
		services, err = append(services, found...), cmp.Or(err, failure)
	}
	if len(services) > 0 {
		return services, nil
	}
	return nil, err
}

func (c gatewayCatalog) read(ctx context.Context, system *destination.Destination) (services []plannedService, err error) {
	query := c.query
	for range maxCatalogPages {
		response, err := system.Do(ctx, &destination.Request{
			Method: http.MethodGet, Path: c.path, Query: query, Header: http.Header{"Accept": {"application/json"}},
		})
		if err != nil {
			return nil, err
		}
		status, page := response.Status, gjson.Parse(string(response.Body))
		response.Release()
		if status != http.StatusOK {
			return nil, fmt.Errorf("/%s answered HTTP %d", c.path, status)
		}
		for _, service := range page.Get(c.services).Array() {
			// Only the path counts: the catalog may name an internal host.
			if u, err := url.Parse(service.Get("ServiceUrl").Str); err == nil && u.Path != "" {
				services = append(services, plannedService{service.Get(c.name).Str, service.Get(c.title).Str, strings.TrimSuffix(u.EscapedPath(), "/")})
			}
		}
		var more bool
		if _, query, more = strings.Cut(page.Get(c.next).Str, "?"); !more {
			return services, nil
		}
	}
	return nil, fmt.Errorf("/%s has more than %d pages", c.path, maxCatalogPages)
}
