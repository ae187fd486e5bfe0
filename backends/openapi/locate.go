package openapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A route is an exposed GET as views reach it: by path, and with the position
// in a list as an ordinary argument.
type route struct {
	*spec.Matcher
	op      *operation
	offered *mcp.Operation
}

// locator returns an [mcp.API.Locate]. Whatever it finds is checked like any
// other call, so a path can say nothing that arguments cannot.
func (s *service) locator() func(string) (*mcp.Operation, mcp.Args, error) {
	routes := sync.OnceValue(s.routes)
	return func(target string) (*mcp.Operation, mcp.Args, error) {
		path, query, _ := strings.Cut(target, "?")
		path = "/" + strings.TrimPrefix(path, "/")
		for _, r := range routes() {
			if r.Matches(path) {
				args, err := r.arguments(path, query)
				return r.offered, args, err
			}
		}
		return nil, "", mcp.Errorf(mcp.NotFound, "No exposed GET operation of %s has the path %s.", s.Name, suggest.Clip(path))
	}
}

func (s *service) routes() (routes []route) {
	for _, op := range s.operations {
		if op.source.Method == http.MethodGet && op.offered.Read != nil {
			offered := *op.offered
			offered.Describe = func(rights *policy.Rights) mcp.Description { return op.describe(rights, true) }
			routes = append(routes, route{op.source.Matcher(), op, &offered})
		}
	}
	slices.SortStableFunc(routes, func(a, b route) int { return b.Fixed - a.Fixed })
	return routes
}

func (r route) arguments(path, query string) (mcp.Args, error) {
	inQuery, err := url.ParseQuery(strings.ReplaceAll(query, ";", "%3B"))
	if err != nil {
		return "", mcp.Errorf(mcp.InvalidArguments, "The query of the path cannot be read: %v.", err)
	}
	inPath, args := r.Values(path), []byte{'{'}
	for _, a := range r.op.arguments {
		var texts []string
		switch a.In {
		case spec.InPath:
			texts = []string{inPath[a.Name]}
		case spec.InQuery:
			texts = inQuery[a.Name]
			delete(inQuery, a.Name)
		}
		args = appendArgument(args, a, texts)
	}
	for name := range inQuery {
		return "", mcp.Errorf(mcp.InvalidArguments, "%s does not take %q from a path.", r.offered.Name, suggest.Clip(name))
	}
	return mcp.Args(append(args, '}')), nil
}

// appendArgument gives values as text, which the engine converts to their type.
func appendArgument(args []byte, a *argument, texts []string) []byte {
	if len(texts) == 0 || a.schema.Flat().Type() != spec.Array {
		for _, text := range texts {
			args = jsonx.AppendString(jsonx.AppendKey(args, a.name), text)
		}
		return args
	}
	args = append(jsonx.AppendKey(args, a.name), '[')
	for _, text := range texts {
		for _, item := range a.Split(text) {
			args = jsonx.AppendString(jsonx.AppendComma(args), item)
		}
	}
	return append(args, ']')
}
