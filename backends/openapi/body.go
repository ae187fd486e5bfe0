package openapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A body is an operation's request body, as far as it is the caller's to give.
type body struct {
	*spec.Body
	// schema is the body's own, with the configured limits.
	schema *spec.Schema
	// settings are the members that the configuration gives.
	settings []bodySetting
	// withheld are the paths that the caller may not give, in any case.
	withheld []string
	// reserved are the top-level names that the caller may not give, in any style.
	reserved []string
}

// A bodyPin is a "body POINTER VALUE" of the configuration.
type bodyPin struct {
	path  []string
	value valueFunc
}

type bodySetting struct {
	path []string
	// json returns the member's value.
	json func(*mcp.Call) ([]byte, error)
	// creates is true if missing objects on the way are made. An array is not.
	creates bool
	// yields is true for a default, which gives way to the caller's value.
	yields bool
}

// reach returns the schemas along a path into s, through any arrays, or nil if
// s cannot have the path.
func reach(s *spec.Schema, path []string) (steps []*spec.Schema) {
	for _, name := range path {
		flat := element(s)
		if s = flat.Property(name); s == nil {
			if kind := flat.Type(); !flat.Open() || kind != "" && kind != spec.Object {
				return nil
			}
			s = &spec.Schema{}
		}
		steps = append(steps, s.Flat())
	}
	return steps
}

// respell returns path with each name as s spells it, since the operations of
// one API differ in that.
func respell(s *spec.Schema, path []string) []string {
	path = slices.Clone(path)
	for i, name := range path {
		flat := element(s)
		if at := slices.IndexFunc(flat.Properties, func(p spec.Property) bool { return alike(p.Name, name) }); at >= 0 && flat.Property(name) == nil {
			path[i] = flat.Properties[at].Name
		}
		if s = flat.Property(path[i]); s == nil {
			break
		}
	}
	return path
}

// element returns s flattened, or that of its items if it is an array.
func element(s *spec.Schema) *spec.Schema {
	flat := s.Flat()
	for depth := 0; flat.Items != nil && len(flat.Properties) == 0 && depth < jsonx.MaxDepth; depth++ {
		flat = flat.Items.Flat()
	}
	return flat
}

func (op *operation) bindBody() error {
	declared, t := op.request.Body, op.tool
	if declared == nil {
		return nil
	}
	members := element(declared.Schema).Properties
	narrowed := !t.allows(bodyArgument) && slices.ContainsFunc(members, func(p spec.Property) bool { return t.lists(p.Name) })
	if !t.allows(bodyArgument) && !narrowed && !declared.Required {
		return nil
	}
	b := &body{Body: declared, schema: declared.Schema}
	op.body = b
	if declared.Opaque() {
		return op.checkOpaque()
	}
	op.pinBody()
	for _, p := range members {
		var err error
		reserved := op.service.reserved(p.Name)
		if declared.IsForm() {
			reserved = op.reservation(p.Name)
		}
		switch {
		case b.withholds(p.Name) && b.sets(p.Name):
		case reserved != nil:
			err = op.pinMember(p, reserved)
		case narrowed && !t.lists(p.Name):
			b.withheld = append(b.withheld, p.Name)
			if slices.Contains(element(declared.Schema).Required, p.Name) && !p.Flat().Rules.ReadOnly {
				err = fmt.Errorf("the body needs %s: add it to allowed_parameters, or pin it with `body /%[1]s VALUE`", p.Name)
			}
		default:
			err = b.configure(t, p)
		}
		if err != nil {
			return err
		}
	}
	if err := declared.Schema.Flaw(); err != nil && !narrowed {
		return flaw{fmt.Errorf("body: %w", err)}
	}
	return nil
}

// checkOpaque refuses a body that passes unread, if it has a field that the
// model must not choose.
func (op *operation) checkOpaque() error {
	for _, p := range element(op.body.Declared).Properties {
		pins := func(pin bodyPin) bool { return alike(pin.path[0], p.Name) }
		if op.service.reserved(p.Name) != nil || slices.ContainsFunc(op.service.bodyPins, pins) {
			return flaw{fmt.Errorf("the body field %s cannot be pinned, since the body is neither JSON nor a form", p.Name)}
		}
	}
	return nil
}

func (op *operation) pinBody() {
	b := op.body
	for _, pin := range op.service.bodyPins {
		pin.path = respell(b.schema, pin.path)
		if steps := reach(b.schema, pin.path); steps != nil {
			b.pin(pin, steps)
		}
	}
	for _, reserved := range op.service.dialect.Reserved {
		b.reserved = append(b.reserved, reserved.Names...)
	}
}

func (b *body) pin(pin bodyPin, steps []*spec.Schema) {
	kind := steps[len(steps)-1].Type()
	b.withheld = append(b.withheld, strings.Join(pin.path, "."))
	b.settings = append(b.settings, bodySetting{
		path:    pin.path,
		creates: !slices.ContainsFunc(steps[:len(steps)-1], func(s *spec.Schema) bool { return s.Type() == spec.Array }),
		json: func(call *mcp.Call) ([]byte, error) {
			text, err := pin.value(call)
			if v := gjson.Parse(text); (kind == spec.Integer || kind == spec.Number || kind == spec.Boolean) &&
				gjson.Valid(text) && (v.Type == gjson.Number || v.IsBool()) {
				return []byte(v.Raw), err
			}
			return jsonx.AppendString(nil, text), err
		},
	})
}

// pinMember settles a member that the model must not choose.
func (op *operation) pinMember(p spec.Property, reserved *reservation) error {
	op.body.withheld = append(op.body.withheld, p.Name)
	value := op.reservedValue(p.Name, reserved)
	if value != nil {
		op.body.pin(bodyPin{[]string{p.Name}, value}, []*spec.Schema{p.Flat()})
	} else if reserved.Actor || slices.Contains(element(op.body.schema).Required, p.Name) {
		return reserved.unpinned("body field "+p.Name, "body /"+p.Name)
	}
	return nil
}

// configure applies a tools file's limits and default to a member.
func (b *body) configure(t *tool, p spec.Property) error {
	if err := p.Flaw(); err != nil {
		return flaw{fmt.Errorf("body field %s: %w", p.Name, err)}
	}
	schema, err := t.limited(p.Name, p.Schema)
	if err != nil {
		return err
	}
	if schema != p.Schema {
		limit := &spec.Schema{Properties: []spec.Property{{Name: p.Name, Schema: schema}}}
		if b.Schema.Flat().Type() == spec.Array {
			limit = &spec.Schema{Items: &spec.Schema{AllOf: []*spec.Schema{b.Schema.Flat().Items, limit}}}
		}
		b.schema = &spec.Schema{AllOf: []*spec.Schema{b.schema, limit}}
	}
	value, err := t.fallback(p.Name, schema)
	if value != nil {
		b.settings = append(b.settings, bodySetting{
			path: []string{p.Name}, yields: true, json: func(*mcp.Call) ([]byte, error) { return value, nil },
		})
	}
	return err
}

// withholds ignores case, as many servers do when they read a body.
func (b *body) withholds(path string) bool {
	return containsFold(b.withheld, path) || containsAlike(b.reserved, path)
}

func (b *body) sets(path string) bool {
	return slices.ContainsFunc(b.settings, func(s bodySetting) bool { return strings.Join(s.path, ".") == path })
}

// unwrap returns the object or array that a model sent as a string. The engine
// does that only where the schema has one type.
func (b *body) unwrap(value gjson.Result) gjson.Result {
	if value.Type == gjson.String && !b.Opaque() && b.schema.Flat().Type() == "" {
		if inner, err := jsonx.Compact(nil, jsonx.Bytes(value.Str)); err == nil && isContainer(inner) {
			return jsonx.Value(inner)
		}
	}
	return value
}

// complete checks the caller's value, which may not exist, and returns it with
// the configured members.
func (b *body) complete(call *mcp.Call, value gjson.Result, hidden []string) (gjson.Result, error) {
	if b.Opaque() && len(hidden) > 0 && value.Exists() {
		return value, mcp.Errorf(mcp.Forbidden, "Your roles hide fields of this operation, so you cannot send a body that is not JSON.")
	}
	if !value.Exists() {
		if len(b.settings) == 0 || b.schema.Flat().Type() != spec.Object {
			return value, nil
		}
		value = gjson.Parse("{}")
	}
	mask := jsoncut.NewMask(lower(hidden)...)
	absent := func(path string) bool { return b.withholds(path) || mask.Hides(strings.ToLower(path)) }
	if len(hidden) > 0 || len(b.withheld)+len(b.reserved) > 0 {
		if path := findPath(value, "", absent); path != "" {
			return value, mcp.Errorf(mcp.InvalidArguments, "The body cannot have %q. Leave it out.", suggest.Clip(path))
		}
	}
	for _, setting := range b.settings {
		member, err := setting.json(call)
		if err != nil {
			return value, err
		}
		value = jsonx.Value(setting.apply(nil, value, setting.path, member))
	}
	return value, invalid(b.schema.Check(bodyArgument, value, absent))
}

func lower(texts []string) (lowered []string) {
	for _, text := range texts {
		lowered = append(lowered, strings.ToLower(text))
	}
	return lowered
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// findPath returns the first path within value that match takes, or "".
func findPath(value gjson.Result, path string, match func(string) bool) string {
	if value.Type != gjson.JSON {
		return ""
	}
	object := value.IsObject()
	for name, member := range jsonx.Each(value) {
		inner := path
		if object {
			if inner = join(path, name); match(inner) {
				return inner
			}
		}
		if found := findPath(member, inner, match); found != "" {
			return found
		}
	}
	return ""
}

// apply appends value with member at path, in each item of any array on the way.
func (s bodySetting) apply(dst []byte, value gjson.Result, path []string, member []byte) []byte {
	switch {
	case len(path) == 0 && (!s.yields || !value.Exists()):
		return append(dst, member...)
	case len(path) == 0 || value.Type != gjson.JSON && value.Type != gjson.Null:
		return append(dst, value.Raw...)
	case value.IsArray():
		dst = append(dst, '[')
		for _, item := range jsonx.Each(value) {
			dst = s.apply(jsonx.AppendComma(dst), item, path, member)
		}
		return append(dst, ']')
	}
	dst = append(dst, '{')
	var inner gjson.Result
	if value.IsObject() {
		for name, v := range jsonx.Each(value) {
			if name == path[0] {
				inner = v
			} else {
				dst = append(jsonx.AppendKey(dst, name), v.Raw...)
			}
		}
	}
	if len(path) == 1 || inner.Type != gjson.Null || s.creates {
		dst = s.apply(jsonx.AppendKey(dst, path[0]), inner, path[1:], member)
	}
	return append(dst, '}')
}
