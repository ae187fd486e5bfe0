package apiconfig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/address"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/views"
)

const defaultPathPrefix = "/api/v1"

// A file is an api-config.json.
type file struct {
	Server    server         `json:"server"`
	APIs      []api          `json:"apis" required:"true"`
	UI        []views.Config `json:"ui"`
	Discovery *discovery     `json:"discovery"`
}

type server struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	Description string `json:"description"`
}

type api struct {
	Name          string      `json:"name"`
	Destination   string      `json:"destination" required:"true"`
	PathPrefix    *string     `json:"pathPrefix"`
	CSRFProtected *bool       `json:"csrfProtected"`
	EntitySets    []entitySet `json:"entitySets" required:"true"`
}

type entitySet struct {
	EntitySet   string       `json:"entitySet" required:"true"`
	URLPath     *string      `json:"urlPath"`
	Description string       `json:"description"`
	Category    string       `json:"category"`
	Keys        []key        `json:"keys" required:"true"`
	Operations  operations   `json:"operations" required:"true"`
	Filterable  []string     `json:"filterableProperties"`
	Selectable  []string     `json:"selectableProperties"`
	Navigations []navigation `json:"navigationProperties"`
}

type key struct {
	Name string `json:"name" required:"true"`
	Type string `json:"type" required:"true"`
}

type operations struct {
	List   operation `json:"list"`
	Get    operation `json:"get"`
	Create operation `json:"create"`
	Update operation `json:"update"`
	Delete operation `json:"delete"`
}

// An operation is written as an object, or as just true or false.
type operation struct {
	Enabled       bool    `json:"enabled" required:"true"`
	RequiredScope *string `json:"requiredScope"`
	Method        string  `json:"method"`
}

func (o *operation) UnmarshalJSON(text []byte) error {
	type members operation
	if text[0] == '{' {
		return json.Unmarshal(text, (*members)(o))
	}
	return json.Unmarshal(text, &o.Enabled)
}

type navigation struct {
	Name         string `json:"name" required:"true"`
	Description  string `json:"description"`
	IsCollection bool   `json:"isCollection"`
}

type discovery struct {
	Mode           mcp.DiscoveryMode `json:"mode" required:"true"`
	AlwaysRegister []string          `json:"alwaysRegister"`
	MaxResults     int               `json:"maxResults"`
	MaxFullResults int               `json:"maxFullResults"`
}

var (
	validName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	validKey  = regexp.MustCompile(`^\w+$`)
)

// parseFile reads the text of an api-config.json. An error names its place.
func parseFile(text []byte) (*catalog, error) {
	var f file
	if err := decodeStrictly(text, &f); err != nil {
		return nil, err
	}
	if d := f.Discovery; d != nil && d.Mode != mcp.DiscoverySearch && d.Mode != mcp.DiscoveryHybrid {
		return nil, mistakeAt("discovery.mode", "%q is not search or hybrid", d.Mode)
	}
	c := &catalog{server: f.Server, views: f.UI, discovery: f.Discovery}
	for i, a := range f.APIs {
		place := fmt.Sprintf("apis[%d]", i)
		s, err := a.service(cmp.Or(a.Name, fmt.Sprintf("api%d", i)), place)
		if err != nil {
			return nil, err
		}
		if other := slices.Index(c.apiNames(), s.Name); other >= 0 {
			return nil, mistakeAt(place+".name", "%q is also the name of apis[%d]", s.Name, other)
		}
		s.Description = f.Server.Description
		c.services = append(c.services, s)
	}
	return c, nil
}

func (a *api) service(name, place string) (*service, error) {
	s := &service{
		Name: name, CSRF: a.CSRFProtected == nil || *a.CSRFProtected, Confirm: mcp.ConfirmOff,
		destination: a.Destination, pathPrefix: *cmp.Or(a.PathPrefix, new(defaultPathPrefix)),
	}
	switch {
	case !validName.MatchString(name):
		return nil, mistakeAt(place+".name", "%q is not a name of letters, digits, _, . and -", name)
	case s.destination == "":
		return nil, mistakeAt(place+".destination", "it is empty")
	case strings.ContainsAny(s.pathPrefix, "?#"):
		return nil, mistakeAt(place+".pathPrefix", "it must be a path without a query")
	}
	for i := range a.EntitySets {
		setPlace := fmt.Sprintf("%s.entitySets[%d]", place, i)
		set, err := a.EntitySets[i].declare(setPlace)
		if err != nil {
			return nil, err
		}
		s.sets = append(s.sets, placedSet{set, setPlace})
	}
	return s, nil
}

func (e *entitySet) declare(place string) (set odata.DeclaredSet, err error) {
	set = odata.DeclaredSet{
		Name: e.EntitySet, Path: *cmp.Or(e.URLPath, &e.EntitySet), Description: e.Description, Category: e.Category,
		Filterable: e.Filterable, Selectable: e.Selectable,
	}
	if !validName.MatchString(set.Name) {
		return set, mistakeAt(place+".entitySet", "%q cannot start a tool's name; use letters, digits, _, . and -, and give the path as urlPath", set.Name)
	}
	if strings.Trim(set.Path, "/") == "" {
		return set, mistakeAt(place+".urlPath", "it is empty; move the last segment of pathPrefix here")
	}
	if _, err := address.Parse(strings.Trim(set.Path, "/")); err != nil {
		return set, mistakeAt(place+".urlPath", "%w", err)
	}
	for i, k := range e.Keys {
		if !validKey.MatchString(k.Name) && len(e.Keys) > 1 || !validName.MatchString(k.Name) {
			return set, mistakeAt(fmt.Sprintf("%s.keys[%d].name", place, i), "%q is not a property's name", k.Name)
		}
		if k.Type != "string" && k.Type != "number" {
			return set, mistakeAt(fmt.Sprintf("%s.keys[%d].type", place, i), "%q is not string or number", k.Type)
		}
		set.Keys = append(set.Keys, odata.DeclaredKey(k))
	}
	if set.Operations, err = e.Operations.declare(len(e.Keys) > 0, place+".operations"); err != nil {
		return set, err
	}
	scopes := navigationScopes(set.Operations)
	for i, n := range e.Navigations {
		if !validName.MatchString(n.Name) {
			return set, mistakeAt(fmt.Sprintf("%s.navigationProperties[%d].name", place, i), "%q is not a property's name", n.Name)
		}
		op := odata.DeclaredOperation{Name: "list", Navigation: n.Name, Scopes: scopes}
		if n.Description != "" {
			op.Hint = "Returns " + n.Description
		}
		set.Operations = append(set.Operations, op)
	}
	return set, nil
}

func (o *operations) declare(keyed bool, place string) (declared []odata.DeclaredOperation, err error) {
	for _, op := range []struct {
		operation
		name     string
		possible bool
	}{{o.List, "list", true}, {o.Get, "get", keyed}, {o.Create, "create", true}, {o.Update, "update", true}, {o.Delete, "delete", keyed}} {
		switch at := place + "." + op.name; {
		case op.Method != "" && op.name != "update":
			return nil, mistakeAt(at+".method", "only update has a method")
		case !slices.Contains([]string{"", http.MethodPatch, http.MethodPut}, op.Method):
			return nil, mistakeAt(at+".method", "%q is not PATCH or PUT", op.Method)
		case op.RequiredScope != nil && strings.TrimSpace(*op.RequiredScope) == "":
			return nil, mistakeAt(at+".requiredScope", "it is empty; name a scope or leave it out")
		case !op.Enabled || !op.possible:
			continue
		}
		d := odata.DeclaredOperation{Name: op.name, Method: op.Method}
		if op.RequiredScope != nil {
			d.Scopes = []string{*op.RequiredScope}
		}
		declared = append(declared, d)
	}
	return declared, nil
}

// navigationScopes grants a navigation to those who can reach it through the
// path of list or get: nil for everybody, and empty for nobody.
func navigationScopes(ops []odata.DeclaredOperation) []string {
	scopes := []string{}
	for _, op := range ops {
		switch {
		case op.Writes():
		case op.Scopes == nil:
			return nil
		default:
			scopes = append(scopes, op.Scopes...)
		}
	}
	return slices.Compact(scopes)
}
