package openapi

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/mistake"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A Preview pairs writes with the read that shows what they act on. A write is
// refused if that read's result has changed since it was shown.
type Preview struct {
	// Writes is a glob. A tools file has no use for it.
	Writes string `json:"writes" yaml:"-"`
	// Read is the id or route of an exposed read.
	Read string `json:"read" yaml:"operation_id"`
	// Arguments gives the read's arguments, each as a JSON pointer into the
	// write's, such as "/body/taskId", or else as a fixed value. Default for a
	// required one: the write's argument or body field of the same name.
	Arguments map[string]string `json:"arguments,omitempty" yaml:"arguments"`
}

// A pairing is a Preview with its read found.
type pairing struct {
	op *operation
	// sources has a pointer or a fixed value for each argument that is given.
	sources map[*argument]string
}

func (s *service) pairPreviews() error {
	for _, rule := range s.Previews {
		if !slices.ContainsFunc(s.operations, func(op *operation) bool { return op.offered.Write != nil && matches(rule.Writes, op.source) }) {
			return mistake.At(fmt.Errorf("preview %q matches no exposed write. %s", rule.Writes, suggest.Choices(rule.Writes, s.names())), "preview", rule.Writes)
		}
	}
	for _, op := range s.operations {
		rule := op.tool.Preview
		for _, candidate := range s.Previews {
			if rule == nil && op.offered.Write != nil && matches(candidate.Writes, op.source) {
				rule = candidate
			}
		}
		if rule == nil {
			continue
		}
		if err := op.pair(rule); err != nil {
			return mistake.At(fmt.Errorf("preview of %s: %w", op.source.Name(), err), "preview", rule.Writes)
		}
	}
	return nil
}

func (op *operation) pair(rule *Preview) error {
	read := op.service.find(rule.Read)
	if read == nil || read.offered.Read == nil {
		return fmt.Errorf("%q is not an exposed read. %s", rule.Read, suggest.Choices(rule.Read, op.service.names()))
	}
	op.preview = &pairing{read, map[*argument]string{}}
	for name, source := range rule.Arguments {
		a := read.argument(name)
		if a == nil || a.byCursor {
			return fmt.Errorf("%s has no argument %q", rule.Read, name)
		}
		if path, ok := parsePointer(source); ok && !op.takes(path) {
			return fmt.Errorf("%s points to none of the write's arguments", source)
		}
		op.preview.sources[a] = source
	}
	for _, a := range read.arguments {
		_, given := op.preview.sources[a]
		switch {
		case given || !a.Required || a.fallback != nil || a.byCursor:
		case op.takes([]string{a.name}):
			op.preview.sources[a] = "/" + a.name
		case op.takes([]string{bodyArgument, a.name}):
			op.preview.sources[a] = "/body/" + a.name
		default:
			return fmt.Errorf("say where %s of %s comes from, as in %[1]s=/body/FIELD", a.name, rule.Read)
		}
	}
	return nil
}

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

func parsePointer(pointer string) (path []string, ok bool) {
	rest, ok := strings.CutPrefix(pointer, "/")
	for name := range strings.SplitSeq(rest, "/") {
		path, ok = append(path, pointerUnescaper.Replace(name)), ok && name != ""
	}
	return path, ok
}

// takes reports whether a path leads to one value among the operation's arguments.
func (op *operation) takes(path []string) bool {
	if path[0] != bodyArgument {
		return len(path) == 1 && slices.ContainsFunc(op.arguments, func(a *argument) bool { return a.name == path[0] })
	}
	return op.body != nil && op.body.schema.Flat().Type() != spec.Array && reach(op.body.schema, path[1:]) != nil
}

// read runs the paired read as the caller, and returns its result and a digest.
func (p *pairing) read(ctx context.Context, in *input) (*jsoncut.Answer, string, error) {
	args := []byte{'{'}
	for _, a := range p.op.arguments {
		source, given := p.sources[a]
		if path, ok := parsePointer(source); ok {
			value := in.body
			if path[0] != bodyArgument {
				value = in.call.Args.Get(path[0])
			}
			for _, name := range path[1:] {
				value = value.Get(gjson.Escape(name))
			}
			if !value.Exists() {
				return nil, "", mcp.Errorf(mcp.InvalidArguments, "Give %s, by which the preview finds the record.", strings.Join(path, "."))
			}
			args = append(jsonx.AppendKey(args, a.name), value.Raw...)
		} else if given {
			args = jsonx.AppendString(jsonx.AppendKey(args, a.name), source)
		}
	}
	result, err := in.call.Invoke(ctx, mcp.Request{
		API: in.call.API, Operation: p.op.offered.Name, Args: mcp.Args(append(args, '}')), Verbatim: true,
	})
	if err != nil {
		return nil, "", err
	}
	current, err := jsoncut.Shape{Hidden: in.hidden}.Apply(bytes.Clone(result.Data))
	if err != nil {
		return nil, "", mcp.Errorf(mcp.BackendError, "Nothing was changed, because %s gave no JSON to preview.", p.op.offered.Name)
	}
	sum := sha256.Sum256(result.Data)
	return &current, fmt.Sprintf("%x", sum[:8]), nil
}
