package openapi

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/byname"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// An input is a call's arguments, checked against the full schemas.
type input struct {
	call   *mcp.Call
	hidden []string
	// values go with the operation's arguments, and may not exist.
	values []gjson.Result
	// body is the caller's, and fullBody has the configured members too.
	body, fullBody gjson.Result
	fields         []string
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return mcp.Errorf(mcp.InvalidArguments, "The argument %v.", err)
}

func (op *operation) readInput(call *mcp.Call) (in input, err error) {
	in = input{call: call, hidden: op.hidden(call.Rights), values: make([]gjson.Result, len(op.arguments))}
	arguments := byname.In(op.arguments, func(a *argument) string { return a.name })
	for name, value := range jsonx.Each(gjson.Parse(string(call.Args))) {
		switch name {
		case bodyArgument:
			in.body = op.body.unwrap(value)
		case fieldsArgument:
			for _, field := range value.Array() {
				in.fields = append(in.fields, field.Str)
			}
		default:
			i := arguments.Index(name)
			if in.values[i], err = value, op.checkValue(op.arguments[i], value); err != nil {
				return in, err
			}
		}
	}
	if len(in.fields) > maxFields {
		err = mcp.Errorf(mcp.InvalidArguments, "The argument fields takes at most %d names.", maxFields)
	}
	if err == nil && len(in.hidden) > 0 {
		err = op.guardInput(&in)
	}
	if err == nil && op.body != nil {
		err = op.checkWireNames(bodyArgument, op.body.UndeclaredNames(in.body))
	}
	if err == nil && op.body != nil {
		in.fullBody, err = op.body.complete(call, in.body, in.hidden)
	}
	return in, err
}

const maxFields = 500

// guardInput checks the input of a caller with hidden fields, and adds the
// defaults of the arguments that are withheld from them.
func (op *operation) guardInput(in *input) error {
	g := op.guard(in.hidden)
	for i, a := range op.arguments {
		if err := op.guardArgument(a, in.values[i], g); err != nil {
			return err
		}
		if !in.values[i].Exists() {
			in.values[i] = gjson.ParseBytes(a.fallback)
		}
	}
	return op.guardBody(in.body, g)
}

func (op *operation) checkValue(a *argument, value gjson.Result) error {
	if err := a.schema.Check(a.name, value, nil); err != nil {
		return invalid(err)
	}
	return op.checkWireNames(a.name, a.MemberNames(value))
}

// A builder puts parameters in their places.
type builder struct {
	header http.Header
	query  []byte
	// path holds names and escaped values in turn.
	path []string
}

func (b *builder) add(p *spec.Parameter, value gjson.Result) (err error) {
	if p.In == spec.InQuery {
		if len(b.query) > 0 {
			b.query = append(b.query, '&')
		}
		b.query, err = p.Append(b.query, value)
		return err
	}
	text, err := p.Append(nil, value)
	if p.In == spec.InPath {
		b.path = append(b.path, p.Name, string(text))
	} else {
		b.header.Set(p.Name, string(text))
	}
	return err
}

func (b *builder) pathValue(name string) string {
	for i := 0; i < len(b.path); i += 2 {
		if b.path[i] == name {
			return b.path[i+1]
		}
	}
	return ""
}

func textValue(text string) gjson.Result { return gjson.Result{Type: gjson.String, Str: text} }

// build returns the request for the page at a position, which is empty for the first.
func (op *operation) build(in *input, at position) (*destination.Request, error) {
	b := builder{header: http.Header{"Accept": {op.request.Accept}}, query: append(make([]byte, 0, 128), op.request.Path.Query...)}
	if err := op.addParameters(&b, in, at); err != nil {
		return nil, err
	}
	path, err := op.request.Path.Expand(b.pathValue)
	if err != nil {
		return nil, invalid(err)
	}
	if len(b.path) > 0 && slices.ContainsFunc(op.rivals(), func(m *spec.Matcher) bool { return m.Matches(path) }) {
		return nil, mcp.Errorf(mcp.InvalidArguments, "With these values the path is that of another operation. Check the values in %s.", op.source.Path)
	}
	req := &destination.Request{
		Call: in.call, Method: op.source.Method, Path: path, Template: op.source.Path,
		Query: string(b.query), Header: b.header, Write: op.offered.Write != nil,
	}
	if in.fullBody.Exists() {
		var contentType string
		if req.Body, contentType, err = op.body.Encode(in.fullBody); err != nil {
			return nil, invalid(err)
		}
		req.Header.Set("Content-Type", contentType)
	}
	return req, nil
}

func (op *operation) addParameters(b *builder, in *input, at position) error {
	link, linked := at.link()
	if linked {
		b.query = append(b.query[:0], link...)
	}
	for i, a := range op.arguments {
		if !in.values[i].Exists() || linked && a.In == spec.InQuery || a.Parameter == op.pager.parameter {
			continue
		}
		if err := b.add(a.Parameter, in.values[i]); err != nil {
			return mcp.Errorf(mcp.InvalidArguments, "The argument %s: %v.", a.name, err)
		}
	}
	if value := op.pager.value(op, in, at); value != "" && !linked {
		if err := b.add(op.pager.parameter, textValue(value)); err != nil {
			return mcp.Errorf(mcp.BackendError, "The position of the next page cannot be sent: %v.", err)
		}
	}
	return addPinned(b, in.call, op.pinned)
}

func addPinned(b *builder, call *mcp.Call, pinned []pinnedParameter) error {
	for _, p := range pinned {
		value, err := p.value(call)
		if err != nil {
			return err
		}
		if err := b.add(p.Parameter, textValue(value)); err != nil {
			return mcp.Errorf(mcp.Forbidden, "The value that the gateway sets for %s cannot be sent: %v.", p.Name, err)
		}
	}
	return nil
}

// rivalsOf returns the routes that a server would prefer to op's for some values
// of its path parameters, as it prefers /items/export to /items/{id}.
func (s *service) rivalsOf(op *spec.Operation) func() []*spec.Matcher {
	return sync.OnceValue(func() (rivals []*spec.Matcher) {
		own, segments := op.Matcher(), strings.Split(op.Path, "/")
		for _, other := range s.doc.Operations {
			if other == op || other.Method != op.Method || !slices.EqualFunc(segments, strings.Split(other.Path, "/"), mayCoincide) {
				continue
			}
			if m := other.Matcher(); m != nil && m.Fixed > own.Fixed {
				rivals = append(rivals, m)
			}
		}
		return rivals
	})
}

func mayCoincide(a, b string) bool {
	a, _, aOpen := strings.Cut(strings.ToLower(a), "{")
	b, _, bOpen := strings.Cut(strings.ToLower(b), "{")
	return a == b || aOpen && strings.HasPrefix(b, a) || bOpen && strings.HasPrefix(a, b)
}
