package apiconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/views"
)

// A catalog is what a file or a built-in catalog declares.
type catalog struct {
	server    server
	services  []*service
	views     []views.Config
	discovery *discovery
}

// A service is one API and where to find it. Its Declaration gets its sets
// once the configuration has narrowed them.
type service struct {
	odata.Declaration
	destination, pathPrefix string
	sets                    []placedSet
}

// A placedSet knows where it was declared.
type placedSet struct {
	odata.DeclaredSet
	place string
}

// indexed reports whether the discovery tools can find the set.
func (s placedSet) indexed() bool {
	return slices.ContainsFunc(s.Operations, func(o odata.DeclaredOperation) bool { return o.Navigation == "" })
}

func (c *catalog) apiNames() (names []string) {
	for _, s := range c.services {
		names = append(names, s.Name)
	}
	return names
}

// eachSet yields every set with the name of its API.
func (c *catalog) eachSet(yield func(string, placedSet) bool) {
	for _, s := range c.services {
		for _, set := range s.sets {
			if !yield(s.Name, set) {
				return
			}
		}
	}
}

// keepCategories drops the sets of other categories. No category, or "all",
// keeps every set. Each of lists may hold several, with commas between them.
func (c *catalog) keepCategories(lists []string) error {
	var wanted, known []string
	for name := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			wanted = append(wanted, name)
		}
	}
	if len(wanted) == 0 || slices.Equal(wanted, []string{"all"}) {
		return nil
	}
	for _, set := range c.eachSet {
		if set.Category != "" && !slices.Contains(known, set.Category) {
			known = append(known, set.Category)
		}
	}
	unknown := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(known, name) })
	if len(unknown) > 0 {
		return fmt.Errorf("categories: no entity set is in %q. %s", unknown, suggest.Choices(unknown[0], known))
	}
	for _, s := range c.services {
		s.sets = slices.DeleteFunc(s.sets, func(set placedSet) bool { return !slices.Contains(wanted, set.Category) })
	}
	return nil
}

// settings returns the discovery block in the engine's terms. A pin that names
// an API is looked up there, but holds for that set's name in every API.
func (c *catalog) settings() (*mcp.Discovery, error) {
	d := c.discovery
	if d == nil {
		return &mcp.Discovery{Mode: mcp.DiscoveryOff}, nil
	}
	settings := &mcp.Discovery{Mode: d.Mode, MaxResults: d.MaxResults, MaxFullResults: d.MaxFullResults}
	if d.Mode != mcp.DiscoveryHybrid {
		return settings, nil
	}
	for i, pin := range d.AlwaysRegister {
		api, name, qualified := strings.Cut(pin, ":")
		if !qualified {
			name = pin
		}
		var names []string
		for owner, set := range c.eachSet {
			if set.indexed() && (!qualified || owner == api) {
				names = append(names, set.Name)
			}
		}
		if !slices.Contains(names, name) {
			return nil, mistakeAt(fmt.Sprintf("discovery.alwaysRegister[%d]", i), "%q is no enabled entity set. %s", pin, suggest.Choices(name, names))
		}
		settings.Pins = append(settings.Pins, name)
	}
	return settings, nil
}

// checkNames refuses two tools or resources of one name. It counts writes even
// if the gateway is read-only, so that a file is valid in both modes or neither.
func (c *catalog) checkNames(settings *mcp.Discovery) error {
	type claim struct{ what, place string }
	var claims []claim
	for api, set := range c.eachSet {
		if settings.Mode != mcp.DiscoveryOff && set.indexed() {
			claims = append(claims, claim{"the resource odata://" + api + "/" + set.Name, set.place})
		}
		if settings.Mode == mcp.DiscoveryOff || slices.Contains(settings.Pins, set.Name) {
			for _, op := range set.Operations {
				claims = append(claims, claim{"the tool " + set.Tool(&op), set.place})
			}
		}
	}
	for i, view := range c.views {
		place := fmt.Sprintf("ui[%d]", i)
		claims = append(claims, claim{"the tool " + view.Tool, place}, claim{"the resource " + view.URI, place})
	}
	first := map[string]string{}
	for _, claim := range claims {
		if other, taken := first[claim.what]; taken {
			return mistakeAt(claim.place, "%s is also declared by %s; rename one", claim.what, other)
		}
		first[claim.what] = claim.place
	}
	return nil
}

// viewed reports whether a view reads from the API by path.
func (c *catalog) viewed(api string) bool {
	for _, view := range c.views {
		for _, source := range view.Data {
			if source.API == api {
				return true
			}
		}
	}
	return false
}

func (c *catalog) addViews(offer *mcp.Offer, read views.ReadFile) error {
	for i := range c.views {
		place := fmt.Sprintf("ui[%d]", i)
		if err := views.Add(offer, &c.views[i], read); err != nil {
			return fmt.Errorf("%s.%w", place, err)
		}
		for name, source := range c.views[i].Data {
			if source.Tool == "" && !slices.Contains(c.apiNames(), source.API) {
				return mistakeAt(place+".data."+name+".api", "there is no API %q. %s", source.API, suggest.Choices(source.API, c.apiNames()))
			}
		}
	}
	return nil
}

// offer narrows the catalog to some categories, checks it as a whole, and
// returns all that it offers but its APIs, which need their destinations.
func (c *catalog) offer(categories []string, read views.ReadFile) (*mcp.Offer, error) {
	if err := c.keepCategories(categories); err != nil {
		return nil, err
	}
	settings, err := c.settings()
	if err != nil {
		return nil, err
	}
	if err := c.checkNames(settings); err != nil {
		return nil, err
	}
	offer := &mcp.Offer{Discovery: settings, ServerName: c.server.Name, ServerVersion: c.server.Version}
	return offer, c.addViews(offer, read)
}
