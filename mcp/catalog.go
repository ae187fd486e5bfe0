package mcp

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// maxOutlooks bounds how many combinations of roles keep their tool lists.
const maxOutlooks = 256

// A catalog is everything that the backends offered at one moment. It never
// changes: a refresh builds another.
type catalog struct {
	opts   *Options
	layout *layout
	// offers has one for each backend, nil if it is down.
	offers    []*Offer
	apis      map[string]*service
	targets   []*target
	entries   []*entry
	byOp      map[*Operation]*entry
	tools     map[string]*entry
	resources []*Resource

	// roles holds, for each API, the rights of each of opts.Roles.
	roles        map[string][]*policy.Rights
	unrestricted *outlook
	outlooks     *cache.Cache[*outlook]
}

// A service is an API as the catalog holds it.
type service struct {
	*API
	source *source
	sets   map[string]*target
	// loose has the operations of targets that are not entity sets.
	loose []*entry
}

// A target is a Target as the catalog holds it.
type target struct {
	*Target
	api     *service
	entries []*entry
}

// An entry is an Operation as the catalog holds it.
type entry struct {
	op *Operation
	// api is nil for one of Offer.Tools.
	api *service
	// source is nil for the discovery tools.
	source *source
	tool   string
	// index is the place in catalog.entries, or -1 for an operation that only
	// API.Locate knows.
	index int
	// listed is true if the operation is in tools/list.
	listed  bool
	builtin bool
	needs   []*entry
	// forward is set for tools that only name another operation.
	forward func(Args) (Request, error)
}

func (en *entry) writes() bool { return en.op.Write != nil }

func (en *entry) apiName() string {
	if en.api == nil {
		return ""
	}
	return en.api.Name
}

func (en *entry) entitySet() string {
	if t := en.op.Target; t != nil && t.EntitySet {
		return t.Name
	}
	return ""
}

// build makes a catalog and checks it as a whole.
func (e *Engine) build(offers []*Offer) (*catalog, error) {
	c := &catalog{
		opts: &e.opts, layout: e.layout, offers: offers,
		apis: map[string]*service{}, byOp: map[*Operation]*entry{}, tools: map[string]*entry{},
	}
	if e.layout.searchable {
		c.addDiscoveryTools()
	}
	for i, offer := range offers {
		if offer == nil {
			continue
		}
		for _, op := range offer.Tools {
			c.add(&entry{op: op, source: e.sources[i], listed: true})
		}
		for _, api := range offer.APIs {
			c.addAPI(i, &service{API: api, source: e.sources[i], sets: map[string]*target{}})
		}
		c.resources = append(c.resources, offer.Resources...)
	}
	c.unrestricted = c.newOutlook(nil)
	for _, check := range []func(*catalog) error{
		(*catalog).nameTools, (*catalog).checkResources, (*catalog).resolveNeeds, (*catalog).compileRoles, e.layout.checkPins,
	} {
		if err := check(c); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *catalog) add(en *entry) {
	en.index = len(c.entries)
	c.entries = append(c.entries, en)
	c.byOp[en.op] = en
}

func (c *catalog) addAPI(backend int, api *service) {
	c.apis[api.Name] = api
	for _, offered := range api.Targets {
		t := &target{Target: offered, api: api}
		listed := c.layout.lists(backend, api.API, offered)
		for _, op := range offered.Operations {
			en := &entry{op: op, api: api, source: api.source, listed: listed}
			c.add(en)
			t.entries = append(t.entries, en)
		}
		c.targets = append(c.targets, t)
		if t.EntitySet {
			api.sets[t.Name] = t
		} else {
			api.loose = append(api.loose, t.entries...)
		}
	}
}

// nameTools gives each entry its tool name. Navigations go last, so that where
// A_B_list could mean two things it is the list of the set A_B.
func (c *catalog) nameTools() error {
	for _, navigations := range []bool{false, true} {
		for _, en := range c.entries {
			if (en.op.Navigation != "") != navigations {
				continue
			}
			if err := c.nameTool(en); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *catalog) nameTool(en *entry) error {
	name := en.op.Tool
	if en.api != nil {
		name = prefixed(en.api.Prefix, name)
	}
	en.tool = name
	if !en.op.KeepName {
		en.tool = fitName(name, "")
		// No prefix could settle a clash within one API.
		for n := 1; en.api != nil && c.tools[en.tool] != nil && c.tools[en.tool].api == en.api; n++ {
			en.tool = fitName(name, strconv.Itoa(n))
		}
	}
	other, taken := c.tools[en.tool]
	switch {
	case !taken:
		c.tools[en.tool] = en
	case !en.op.KeepName || other != nil && (!other.op.KeepName || other.listed && en.listed):
		return en.source.mark(fmt.Errorf("two operations would be the tool %q (%s and %s); give one backend a `prefix`, or rename one",
			en.tool, other.owner(), en.owner()))
	// Names that a file chose may repeat while only execute_operation leads to them.
	case en.listed:
		c.tools[en.tool] = en
	case other != nil && !other.listed:
		c.tools[en.tool] = nil
	}
	return nil
}

func (en *entry) owner() string {
	if en == nil || en.api == nil {
		return "in another tool"
	}
	return "in backend " + en.api.Name
}

func (c *catalog) checkResources() error {
	seen := map[string]bool{overviewURI: true}
	for _, r := range c.resources {
		if seen[r.URI] {
			return fmt.Errorf("two resources have the URI %q; rename one", r.URI)
		}
		seen[r.URI] = true
	}
	return nil
}

func (c *catalog) resolveNeeds() error {
	for _, en := range c.entries {
		for _, need := range en.op.Needs {
			switch needed, _, err := c.unrestricted.find(need); {
			case err != nil && AsError(err).Code == BackendUnavailable:
				// It is resolved when its backend joins. Each call is authorized anyway.
			case err != nil:
				return en.source.mark(fmt.Errorf("tool %s: %w", en.tool, err))
			case needed.writes() && !en.writes():
				return en.source.mark(fmt.Errorf("tool %s: it only reads, but %s changes data", en.tool, needed.tool))
			default:
				en.needs = append(en.needs, needed)
			}
		}
	}
	return nil
}

func (c *catalog) compileRoles() (err error) {
	if len(c.opts.Roles) == 0 {
		return nil
	}
	c.outlooks = cache.New(cache.Options[*outlook]{Size: maxOutlooks})
	c.roles = map[string][]*policy.Rights{}
	for name, api := range c.apis {
		if c.roles[name], err = compileFor(api.API, c.opts.Roles); err != nil {
			return err
		}
	}
	return nil
}

// compileFor returns the rights that each of roles gives in an API.
func compileFor(api *API, roles []policy.Role) ([]*policy.Rights, error) {
	if len(roles) == 0 {
		return nil, nil
	}
	targets := make([]policy.Target, len(api.Targets))
	for i, t := range api.Targets {
		targets[i] = policy.Target{Name: t.Name, Alias: t.Alias, Keywords: t.Keywords, CanHide: t.CanHide, CanRestrict: t.CanRestrict}
	}
	rights := make([]*policy.Rights, len(roles))
	for i := range roles {
		var err error
		if rights[i], err = policy.Compile(&roles[i], api.Name, targets); err != nil {
			return nil, err
		}
	}
	return rights, nil
}

// missing returns the APIs whose backend has not loaded.
func (c *catalog) missing() (names []string) {
	for i, offer := range c.offers {
		if offer == nil {
			names = append(names, c.opts.Backends[i].APINames()...)
		}
	}
	return names
}

func (c *catalog) down(api string) bool { return slices.Contains(c.missing(), api) }
