package mcp

import (
	"errors"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// errUnknownTool is the cause of the one failure that MCP reports as a
// protocol error and not as a result.
var errUnknownTool = errors.New("unknown tool")

// find returns the operation that a request names, and its arguments. Its
// errors suggest only what the caller may use.
func (o *outlook) find(req Request) (*entry, Args, error) {
	if req.API == "" {
		en, err := o.findTool(req.Tool)
		return en, req.Args, err
	}
	api, err := o.findAPI(req.API)
	switch {
	case err != nil:
		return nil, "", err
	case req.Operation == "":
		return o.locate(api, req.Path)
	case req.EntitySet == "":
		en, err := o.findLoose(api, req.Operation)
		return en, req.Args, err
	}
	t, err := o.findSet(api, req.EntitySet)
	if err != nil {
		return nil, "", err
	}
	en, err := o.findIn(t, req.Operation, req.Navigation)
	return en, req.Args, err
}

func (o *outlook) findTool(name string) (*entry, error) {
	if en := o.tools[name]; en != nil {
		return en, nil
	}
	if down := slices.DeleteFunc(o.missing(), func(api string) bool { return !o.concerns(api) }); len(down) > 0 {
		return nil, Errorf(BackendUnavailable, "There is no tool %q now. It may belong to %s, which is not available; try again later.",
			suggest.Clip(name), strings.Join(down, " or "))
	}
	var names []string
	for _, tool := range o.listing().tools {
		names = append(names, tool.Name)
	}
	return nil, Errorf(NotFound, "Unknown tool %q. %s", suggest.Clip(name), suggest.Choices(name, names)).Because(errUnknownTool)
}

func (o *outlook) findAPI(name string) (*service, error) {
	if o.concerns(name) {
		if api := o.apis[name]; api != nil {
			return api, nil
		}
		if o.down(name) {
			return nil, Errorf(BackendUnavailable, "The backend %s has not answered since the gateway started. Try again later.", name)
		}
	} else if o.apis[name] != nil {
		return nil, errNoRole()
	}
	return nil, Errorf(NotFound, "Unknown api %q. %s", suggest.Clip(name), suggest.Choices(name, o.apiNames()))
}

func (o *outlook) apiNames() (names []string) {
	for _, backend := range o.opts.Backends {
		for _, name := range backend.APINames() {
			if o.concerns(name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (o *outlook) locate(api *service, path string) (*entry, Args, error) {
	if api.Locate == nil {
		return nil, "", Errorf(InvalidArguments, "The backend %s cannot be read by path. Name an operation.", api.Name)
	}
	op, args, err := api.Locate(path)
	if err != nil {
		return nil, "", err
	}
	if en := o.byOp[op]; en != nil {
		return en, args, nil
	}
	return &entry{op: op, api: api, tool: op.Tool, index: -1}, args, nil
}

func (o *outlook) findSet(api *service, name string) (*target, error) {
	if t := api.sets[name]; t != nil {
		return t, nil
	}
	var names []string
	for _, t := range o.targets {
		switch {
		case !o.shows(t):
		case t.api == api && t.EntitySet:
			names = append(names, t.Name)
		case t.Name == name && t.EntitySet:
			return nil, Errorf(NotFound, "The api %s has no entity set %s, but the api %s has.", api.Name, name, t.api.Name)
		case t.Name == name && t.api == api:
			return nil, Errorf(NotFound, "%s is not an entity set. Give it as operation, without entitySet.", name)
		}
	}
	return nil, Errorf(NotFound, "The api %s has no entity set %q. %s", api.Name, suggest.Clip(name), suggest.Choices(name, names))
}

func (o *outlook) findLoose(api *service, operation string) (*entry, error) {
	for _, en := range api.loose {
		if en.op.Name == operation || en.op.Target.Alias == operation {
			return en, nil
		}
	}
	if en := o.tools[operation]; en != nil && en.api == api {
		return en, nil
	}
	var names []string
	for _, en := range api.loose {
		if o.permits(en) {
			names = append(names, en.op.Name)
		}
	}
	if len(names) == 0 {
		return nil, Errorf(InvalidArguments, "The operation %q needs an entitySet. Find one with %s.", suggest.Clip(operation), searchOperations)
	}
	return nil, Errorf(NotFound, "The api %s has no operation %q without an entitySet. %s",
		api.Name, suggest.Clip(operation), suggest.Choices(operation, names))
}

func (o *outlook) findIn(t *target, operation, navigation string) (*entry, error) {
	if navigation != "" && operation == "get" {
		operation = "list" // a navigation is read the same way, to one or to many
	}
	var operations, navigations []string
	for _, en := range t.entries {
		switch {
		case en.op.Name == operation && en.op.Navigation == navigation:
			return en, nil
		case !o.permits(en):
		case en.op.Navigation == "":
			operations = append(operations, en.op.Name)
		default:
			navigations = append(navigations, en.op.Navigation)
		}
	}
	switch {
	case !o.shows(t):
		return nil, errNoRole()
	case navigation == "":
		return nil, Errorf(NotFound, "%s has no operation %q. %s", t.Name, suggest.Clip(operation), suggest.Choices(operation, operations))
	case operation != "list":
		return nil, Errorf(InvalidArguments, `navProperty goes only with the operation "list".`)
	}
	return nil, Errorf(NotFound, "%s has no navProperty %q. %s", t.Name, suggest.Clip(navigation), suggest.Choices(navigation, navigations))
}

func errNoRole() *Error {
	return Errorf(Forbidden, "None of your roles allows this. Ask the gateway's administrator for access.")
}
