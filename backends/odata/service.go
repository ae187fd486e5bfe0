package odata

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/glob"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/mistake"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A service is one version of a backend's $metadata, with what the
// configuration exposes of it.
type service struct {
	connection
	config *Backend
	model  *edm.Model
	// sets holds the exposed sets in document order.
	sets    []*entitySet
	exposed map[*edm.Set]*entitySet
	offer   *mcp.Offer

	layouts      layouts
	restrictions *restrictions
}

// An entitySet is an exposed entity set or singleton.
type entitySet struct {
	*edm.Set
	// rows declares the entities that roles and descriptions speak of. It is Set,
	// except for a CDS view with parameters, where it is the view's result.
	rows   *edm.Set
	path   string // the name, escaped
	target *mcp.Target
}

func (set *entitySet) isView() bool { return set.rows != set.Set }

// newService turns a model into operations. An error is a mistake in the configuration.
func newService(config *Backend, model *edm.Model) (*service, error) {
	s := &service{dest: config.dest, version: model.Version, config: config, model: model, exposed: map[*edm.Set]*entitySet{}}
	s.restrictions = newRestrictions()
	api := &mcp.API{Name: config.Name, Prefix: config.Prefix, System: config.dest.Identity(), Description: fmt.Sprintf("OData V%d service", model.Version)}
	for _, step := range []func(*mcp.API) error{s.offerSets, s.offerFunctions, s.offerWrites, s.checkNotes} {
		if err := step(api); err != nil {
			return nil, err
		}
	}
	api.Locate = locator(api.Targets)
	s.offer = &mcp.Offer{APIs: []*mcp.API{api}}
	return s, nil
}

// checkGlobs reports a pattern that matches none of names.
func checkGlobs(option string, patterns, names []string) error {
	for _, pattern := range patterns {
		if pattern != "*" && !slices.ContainsFunc(names, func(name string) bool { return glob.Match(pattern, name) }) {
			err := fmt.Errorf("%s %s matches nothing. %s", option, pattern, suggest.Choices(strings.Trim(pattern, "*"), names))
			return mistake.At(err, option, pattern)
		}
	}
	return nil
}

// toolsCost is about the bytes that the operations of a set take, here and in the engine.
const toolsCost = 2500

func (s *service) offerSets(api *mcp.API) error {
	// The result of a view that cannot be read without its parameters is part of the view.
	parts := map[*edm.Set]bool{}
	for _, set := range s.model.Sets {
		if set.Rows != nil && set.Rows.NotAddressable {
			parts[set.Rows] = true
		}
	}
	var names []string
	for _, set := range s.model.Sets {
		if parts[set] {
			continue
		}
		if names = append(names, set.Name); glob.MatchAny(s.config.EntitySets, set.Name) {
			s.exposed[set] = &entitySet{Set: set, rows: set, path: expr.EscapePath(set.Name)}
			s.sets = append(s.sets, s.exposed[set])
		}
	}
	for _, set := range s.sets {
		if set.Rows != nil && s.exposed[set.Rows] == nil {
			set.rows = set.Rows
		}
	}
	if err := memory.Afford(toolsCost * int64(len(s.sets))); err != nil {
		return err
	}
	for _, set := range s.sets {
		s.offerSet(set)
		api.Targets = append(api.Targets, set.target)
	}
	return checkGlobs("entity_sets", s.config.EntitySets, names)
}

func (s *service) offerSet(set *entitySet) {
	set.target = &mcp.Target{
		Name:        set.Name,
		EntitySet:   true,
		Label:       cmp.Or(set.Label, set.rows.Label, set.rows.Type.Label),
		Description: excerpt.Sentences(s.note(set.Name, ""), cmp.Or(set.Description, set.rows.Type.Description)),
		Category:    s.config.Category,
		Keywords:    func(yield func(field, text string) bool) { s.keywords(set.Name, set.rows.Type.Properties, yield) },
		Detail:      func(rights *policy.Rights, room int) any { return s.described(rights, set).detail(room) },
		CanHide:     func(field string) (bool, error) { return s.canHide(set.rows, field) },
		CanRestrict: func(filter string) error { return s.canRestrict(set, filter) },
	}
	hasParameters := set.Type.Result != nil
	byKey := set.Singleton || len(set.Type.Key) > 0

	if set.listable() {
		s.offerList(set, nil)
	}
	if byKey && !hasParameters && !set.NoKeyAccess {
		set.add(&mcp.Operation{
			Name:     "get",
			Permits:  set.reachesByKey,
			Describe: func(rights *policy.Rights) mcp.Description { return s.described(rights, set).describeGet() },
			Read:     func(ctx context.Context, call *mcp.Call) (*mcp.Result, error) { return s.get(ctx, call, set) },
		})
	}
	if set.listable() || set.isView() {
		set.add(&mcp.Operation{
			Name:     "aggregate",
			Paged:    true,
			Describe: func(rights *policy.Rights) mcp.Description { return s.described(rights, set).describeAggregate() },
			Read:     func(ctx context.Context, call *mcp.Call) (*mcp.Result, error) { return s.aggregate(ctx, call, set) },
		})
	}
	for _, n := range set.Type.Navigations {
		if byKey && n.Collection && (n == set.Type.Result || !hasParameters && s.leadsAnywhere(set, n)) {
			s.offerList(set, n)
		}
	}
	if byKey && !hasParameters && (set.Type.HasStream || len(contents(set.Type)) > 0) {
		set.add(&mcp.Operation{
			Name:  "download",
			Paged: true,
			// Content cannot be masked.
			Permits:  func(rights *policy.Rights) bool { return len(rights.Hidden(set.Name)) == 0 && set.reachesByKey(rights) },
			Describe: func(rights *policy.Rights) mcp.Description { return s.described(rights, set).describeDownload() },
			Read:     func(ctx context.Context, call *mcp.Call) (*mcp.Result, error) { return s.download(ctx, call, set) },
		})
	}
}

// leadsAnywhere reports whether any caller could follow n. It asks no scope,
// which would build the layout of every type at start.
func (s *service) leadsAnywhere(set *entitySet, n *edm.Navigation) bool {
	target := s.exposed[set.Target(n)]
	return (n.Contained || target != nil && target.Rows == nil) && !slices.Contains(set.NonNavigable, n.Name)
}

func (set *entitySet) listable() bool {
	return !set.Singleton && !set.NotAddressable && set.Type.Result == nil
}

// offerList adds the list of a set, or of its navigation n.
func (s *service) offerList(set *entitySet, n *edm.Navigation) {
	op := &mcp.Operation{
		Name:     "list",
		Paged:    true,
		Describe: func(rights *policy.Rights) mcp.Description { return s.described(rights, set).describeList(n) },
		Read:     func(ctx context.Context, call *mcp.Call) (*mcp.Result, error) { return s.list(ctx, call, set, n) },
	}
	if n != nil {
		op.Tool, op.Navigation = set.navigationTool(n), n.Name
		op.Permits = func(rights *policy.Rights) bool {
			return s.described(rights, set).through(n) != nil && (set.isView() || set.reachesByKey(rights))
		}
	}
	set.add(op)
}

// maxToolName is the length beyond which the engine cuts into a name.
const maxToolName = 40

// navigationTool returns <Set>_<Nav>_list. Where that is too long, the navigation
// loses the set's own name, which SAP often repeats in it.
func (set *entitySet) navigationTool(n *edm.Navigation) string {
	tool := func(navigation string) string { return set.Name + "_" + navigation + "_list" }
	fits := func(navigation string) bool { return len(tool(navigation)) <= maxToolName }
	stem := strings.TrimSuffix(set.Name[strings.LastIndexByte(set.Name, '_')+1:], "Collection")
	bare := func(n *edm.Navigation) string { return strings.Trim(strings.Replace(n.Name, stem, "", 1), "_") }
	short := bare(n)
	if fits(n.Name) || short == "" || !fits(short) || slices.ContainsFunc(set.Type.Navigations, func(other *edm.Navigation) bool {
		return other != n && (other.Name == short || bare(other) == short)
	}) {
		return tool(n.Name)
	}
	return tool(short)
}

// add lists an operation under the set. Its tool is <Set>_<Name> unless it has one.
func (set *entitySet) add(op *mcp.Operation) {
	op.Target, op.Tool = set.target, cmp.Or(op.Tool, set.Name+"_"+op.Name)
	set.target.Operations = append(set.target.Operations, op)
}

// has reports whether the set lists an operation of that name.
func (set *entitySet) has(name string) bool {
	return slices.ContainsFunc(set.target.Operations, func(op *mcp.Operation) bool { return op.Name == name })
}

func (s *service) offerFunctions(api *mcp.API) error {
	return s.offerRoutines(api, "functions", s.config.Functions, false, func(r *routine) *mcp.Operation {
		return &mcp.Operation{
			Paged:    r.Returns != nil && r.Returns.Collection,
			Permits:  func(rights *policy.Rights) bool { return s.permits(r, rights) },
			Describe: func(rights *policy.Rights) mcp.Description { return s.describeRoutine(r, rights) },
			Read:     func(ctx context.Context, call *mcp.Call) (*mcp.Result, error) { return s.callFunction(ctx, call, r) },
		}
	})
}

// offerRoutines adds the functions, or the actions, that patterns name. An import
// becomes a target of its own. A bound one, which is named as Name or as Set_Name,
// is listed under each exposed set of its type. build may return nil to leave one out.
func (s *service) offerRoutines(api *mcp.API, option string, patterns []string, actions bool, build func(*routine) *mcp.Operation) error {
	if len(patterns) == 0 {
		return nil
	}
	var names []string
	for _, declared := range s.model.Operations {
		if declared.Action != actions {
			continue
		}
		if names = append(names, declared.Name); !glob.MatchAny(patterns, declared.Name) {
			continue
		}
		if op := build(s.routine(declared, nil)); op != nil {
			op.Name, op.Tool, op.Target = declared.Name, declared.Name, s.importTarget(declared)
			op.Target.Operations = []*mcp.Operation{op}
			api.Targets = append(api.Targets, op.Target)
		}
	}
	for _, set := range s.sets {
		for _, declared := range set.Type.Operations {
			unbindable := declared.Binding.Collection && set.Singleton || set.isView()
			if declared.Action != actions || unbindable || set.has(declared.Name) {
				continue
			}
			tool := set.Name + "_" + declared.Name
			if names = append(names, tool, declared.Name); !glob.MatchAny(patterns, tool) && !glob.MatchAny(patterns, declared.Name) {
				continue
			}
			if op := build(s.routine(declared, set)); op != nil {
				op.Name = declared.Name
				set.add(op)
			}
		}
	}
	slices.Sort(names)
	return checkGlobs(option, patterns, slices.Compact(names))
}

func (s *service) importTarget(op *edm.Operation) *mcp.Target {
	return &mcp.Target{
		Name:        op.Name,
		Label:       op.Label,
		Description: excerpt.Sentences(s.note(op.Name, ""), op.Description),
		Category:    s.config.Category,
		Keywords:    func(yield func(field, text string) bool) { s.keywords(op.Name, op.Parameters, yield) },
		CanHide: func(field string) (bool, error) {
			if op.Returns == nil || op.Returns.Struct == nil {
				return false, nil
			}
			return s.canHide(&edm.Set{Type: op.Returns.Struct}, field)
		},
	}
}
