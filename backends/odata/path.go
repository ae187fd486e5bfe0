package odata

import (
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/address"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// locator returns the [mcp.API.Locate] of a service with $metadata. It only
// rewords a path as the arguments of one of the targets' reads, so a path gets
// every check that a tool call gets.
func locator(targets []*mcp.Target) func(string) (*mcp.Operation, mcp.Args, error) {
	return func(path string) (*mcp.Operation, mcp.Args, error) {
		a, err := address.Parse(strings.TrimPrefix(path, "/"))
		if err != nil {
			return nil, "", badPath(err)
		}
		first := a.Segments[0]
		i := slices.IndexFunc(targets, func(t *mcp.Target) bool { return t.Name == first.Name })
		if i < 0 {
			return nil, "", mcp.Errorf(mcp.NotFound, "The path starts with %q, which the backend does not expose.", suggest.Clip(first.Name))
		}
		op := readAt(targets[i], a.Segments)
		if op == nil {
			return nil, "", mcp.Errorf(mcp.NotFound,
				"The path is no read of %s. It can be Set, Set(key), Set(key)/Navigation to many, Set(key)/$value or a function. Reach a single entity with $expand.", first.Name)
		}
		args, err := argumentsOf(op, a)
		return op, args, err
	}
}

func badPath(err error) *mcp.Error {
	return mcp.Errorf(mcp.InvalidArguments, "The path is refused: %s.", strings.TrimSuffix(err.Error(), "."))
}

func readAt(target *mcp.Target, segments []address.Segment) *mcp.Operation {
	reads := func(name, navigation string) *mcp.Operation {
		for _, op := range target.Operations {
			if op.Read != nil && op.Name == name && op.Navigation == navigation {
				return op
			}
		}
		return nil
	}
	last := segments[len(segments)-1]
	switch {
	case len(segments) > 2:
		return nil
	case !target.EntitySet:
		return reads(last.Name, "")
	case len(segments) == 1 && last.Key == nil && reads("list", "") != nil:
		return reads("list", "")
	case len(segments) == 1:
		return reads("get", "")
	case last.Name == "$value":
		return reads("download", "")
	case last.Key != nil:
		return reads(last.Name[strings.LastIndexByte(last.Name, '.')+1:], "")
	}
	return reads("list", last.Name)
}

// argumentsOf writes every value as text, which the operation converts by its
// declared type.
func argumentsOf(op *mcp.Operation, a address.Address) (mcp.Args, error) {
	args := []byte{'{'}
	if key := a.Segments[0].Key; key != nil && op.Target.EntitySet {
		args = appendParts(jsonx.AppendKey(args, "key"), key, soleKey(op))
	}
	var parameters []address.Part
	if !op.Target.EntitySet || len(a.Segments) == 2 {
		parameters = a.Segments[len(a.Segments)-1].Key
	}
	for _, o := range a.Options {
		switch name := strings.TrimPrefix(o.Name, "$"); o.Name {
		case "$filter", "$orderby", "$search", "search", "$top", "$skip":
			args = jsonx.AppendString(jsonx.AppendKey(args, name), o.Value)
		case "$select", "$expand":
			args = appendList(jsonx.AppendKey(args, name), o.Value)
		case "$count", "$inlinecount":
			if o.Value == "true" || o.Value == "allpages" {
				args = append(jsonx.AppendKey(args, "count"), "true"...)
			}
		case "$format": // answers are always JSON
		default:
			if op.Target.EntitySet || name != o.Name {
				return "", mcp.Errorf(mcp.InvalidArguments, "The path's option %q is not supported.", suggest.Clip(o.Name))
			}
			parameters = append(parameters, address.Part{Name: o.Name, Literal: o.Value})
		}
	}
	if len(parameters) > 0 {
		args = appendParts(jsonx.AppendKey(args, "parameters"), parameters, "")
	}
	return mcp.Args(append(args, '}')), nil
}

// soleKey returns the name of the operation's key property, if it has just one.
func soleKey(op *mcp.Operation) string {
	for _, p := range op.Describe(nil).Input.Properties {
		if p.Name == "key" && len(p.Properties) == 1 {
			return p.Properties[0].Name
		}
	}
	return ""
}

func appendParts(dst []byte, parts []address.Part, unnamed string) []byte {
	dst = append(dst, '{')
	for _, part := range parts {
		if part.Name == "" {
			part.Name = unnamed
		}
		if dst = jsonx.AppendKey(dst, part.Name); part.Literal == "null" {
			dst = append(dst, "null"...)
		} else {
			dst = jsonx.AppendString(dst, part.Text())
		}
	}
	return append(dst, '}')
}

// appendList appends the items of $select or $expand, whose own options may
// hold commas.
func appendList(dst []byte, list string) []byte {
	dst = append(dst, '[')
	start, depth, quoted := 0, 0, false
	for i, c := range list {
		switch {
		case c == '\'':
			quoted = !quoted
		case quoted:
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			dst = append(jsonx.AppendString(dst, list[start:i]), ',')
			start = i + 1
		}
	}
	return append(jsonx.AppendString(dst, list[start:]), ']')
}
