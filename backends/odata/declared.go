package odata

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/address"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A Declaration stands in for $metadata. The service may speak any version of
// OData, or be a plain REST API: its literals pass unchanged, and no query
// option is sent that the caller did not ask for.
type Declaration struct {
	Name, Description string
	Sets              []DeclaredSet
	// CSRF fetches a token before writes.
	CSRF    bool
	Confirm mcp.Confirm
	// Confined keeps each write to the entity set that it is declared for.
	Confined bool
}

// A DeclaredSet is an entity set, a REST collection, or one action.
type DeclaredSet struct {
	Name string
	// Path is below the service's root. Default: Name.
	Path                  string
	Description, Category string
	Keys                  []DeclaredKey
	// Filterable and Selectable are hints for the model.
	Filterable, Selectable []string
	Operations             []DeclaredOperation
}

// A DeclaredKey is a key property. Its Type is "string" (the default), "number"
// or "int64".
type DeclaredKey struct{ Name, Type string }

// A DeclaredOperation is something that can be done with a set.
type DeclaredOperation struct {
	// Name is "create", "update", "delete", "action", or that of a read.
	Name string
	// Navigation is the property that a "list" follows.
	Navigation string
	// Method replaces PATCH in an update.
	Method string
	// Hint ends the operation's description.
	Hint string
	// Scopes are as in [mcp.Operation].
	Scopes []string
	// Route replaces the set's path, key and navigation. {Name} stands for the
	// literal of a key property.
	Route string
	// Shows is the route of the read in a write's preview.
	Shows string
	// Options, if not nil, are the only $ options that a read may have.
	Options []string
}

var declaredWrites = map[string]struct {
	access policy.Access
	method string
}{
	"create": {policy.Create, http.MethodPost},
	"update": {policy.Update, http.MethodPatch},
	"delete": {policy.Delete, http.MethodDelete},
	"action": {policy.Act, http.MethodPost},
}

// Writes reports whether the operation changes anything.
func (o *DeclaredOperation) Writes() bool { return declaredWrites[o.Name].access != policy.Read }

// IsAction reports whether the set is only the name of an action.
func (s *DeclaredSet) IsAction() bool {
	return len(s.Operations) == 1 && s.Operations[0].Name == "action"
}

func (s *DeclaredSet) address() (address.Address, error) {
	return address.Parse(strings.Trim(cmp.Or(s.Path, s.Name), "/"))
}

// grantedTo reports whether the caller's token has a scope for the operation.
func (o *DeclaredOperation) grantedTo(caller *mcp.Caller) bool {
	return o.Scopes == nil || caller.Anonymous() || slices.ContainsFunc(o.Scopes, caller.HasScope)
}

// Tool returns the name of the tool for one of the set's operations.
func (s *DeclaredSet) Tool(o *DeclaredOperation) string {
	switch {
	case s.IsAction():
		return s.Name
	case o.Navigation != "":
		return s.Name + "_" + o.Navigation + "_" + o.Name
	}
	return s.Name + "_" + o.Name
}

// A declaredService is a Declaration with its connection.
type declaredService struct {
	*Declaration
	connection
	sets []*declaredSet
}

type declaredSet struct {
	*DeclaredSet
	service *declaredService
	// base is the set's path, and any options that belong to it.
	base        address.Address
	navigations []string
	// byPath reads whatever a view's path names below base.
	byPath *mcp.Operation
}

// An endpoint is one operation of a declared set.
type endpoint struct {
	*DeclaredOperation
	set    *declaredSet
	access policy.Access
	method string
	// keys are the set's, or those that the route names.
	keys []DeclaredKey
}

// API returns the operations of the service at dest. d must not change afterwards.
func (d *Declaration) API(dest *destination.Destination) (*mcp.API, error) {
	s := &declaredService{Declaration: d, dest: dest, withoutCSRF: !d.CSRF}
	api := &mcp.API{Name: d.Name, Description: d.Description, System: dest.Identity(), Locate: s.locate}
	for i := range d.Sets {
		set := &declaredSet{DeclaredSet: &d.Sets[i], service: s}
		var err error
		if set.base, err = set.address(); err != nil {
			return nil, fmt.Errorf("the path of %s: %w", set.Name, err)
		}
		s.sets = append(s.sets, set)

		// A name may be declared again for other operations on another path.
		at := slices.IndexFunc(api.Targets, func(t *mcp.Target) bool { return t.Name == set.Name })
		if at < 0 {
			at, api.Targets = len(api.Targets), append(api.Targets, set.target())
		}
		set.offer(api.Targets[at])
	}
	return api, nil
}

func (s *declaredSet) offer(target *mcp.Target) {
	s.byPath = s.service.pathRead(target, s)
	for i := range s.Operations {
		e := s.endpoint(&s.Operations[i])
		op := &mcp.Operation{
			Tool: s.Tool(e.DeclaredOperation), KeepName: true, Name: e.Name, Navigation: e.Navigation,
			Target: target, Access: e.access, Scopes: e.Scopes, Describe: e.describe,
		}
		if s.IsAction() {
			op.Name = s.Name
		}
		if e.Writes() {
			op.Write, op.Confirm = e.prepare, s.service.Confirm
			// Nothing can be hidden without $metadata.
			op.Mask = func(_ *mcp.Call, data []byte) ([]byte, error) { return data, nil }
		} else {
			op.Read, op.Paged = e.read, true
		}
		if e.Navigation != "" {
			s.navigations = append(s.navigations, e.Navigation)
			op.Permits = func(rights *policy.Rights) bool { return s.service.mayFollow(rights, e.Navigation) }
		}
		target.Operations = append(target.Operations, op)
	}
}

var routeKey = regexp.MustCompile(`\{(\w+)\}`)

func (s *declaredSet) endpoint(o *DeclaredOperation) *endpoint {
	write := declaredWrites[o.Name]
	e := &endpoint{DeclaredOperation: o, set: s, access: write.access, method: cmp.Or(o.Method, write.method, http.MethodGet)}
	switch {
	case o.Route != "":
		for _, match := range routeKey.FindAllStringSubmatch(o.Route, -1) {
			e.keys = append(e.keys, DeclaredKey{Name: match[1]})
		}
	case o.Name != "create" && (o.Name != "list" || o.Navigation != ""):
		e.keys = s.Keys
	}
	return e
}

// locate returns the read of a view's path. As its author chose it, it need not
// belong to a declared set, though no role can grant it then.
func (s *declaredService) locate(path string) (*mcp.Operation, mcp.Args, error) {
	a, err := address.Parse(strings.TrimPrefix(path, "/"))
	if err != nil {
		return nil, "", badPath(err)
	}
	if owners := s.owners(a); owners != nil {
		return owners[0].byPath, pathArgs(a), nil
	}
	return s.pathRead(&mcp.Target{}, nil), pathArgs(a), nil
}

// owners returns the sets with the longest path that a starts with.
func (s *declaredService) owners(a address.Address) (sets []*declaredSet) {
	longest := 0
	for _, set := range s.sets {
		if n := len(set.base.Segments); n >= longest && set.holds(a) {
			if n > longest {
				sets, longest = nil, n
			}
			sets = append(sets, set)
		}
	}
	return sets
}

// holds reports whether a starts with the set's path. Some servers ignore case.
func (s *declaredSet) holds(a address.Address) bool {
	n := len(s.base.Segments)
	return n <= len(a.Segments) && slices.EqualFunc(s.base.Segments, a.Segments[:n], func(ours, theirs address.Segment) bool {
		return strings.EqualFold(ours.Name, theirs.Name) && (ours.Key == nil || slices.Equal(ours.Key, theirs.Key))
	})
}
