package odata

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// attachJSON encodes the argument of that name as the body of req.
func (c connection) attachJSON(req *destination.Request, argument string, encode func(*encoder) error) error {
	e := encoder{format: expr.Format{Version: c.version}}
	err := encode(&e)
	req.Header.Set("Content-Type", "application/json")
	if err == nil && e.needsQuotes && c.version == edm.V4 {
		// Plain numbers suit more services, but some would round these.
		e = encoder{format: expr.Format{Version: c.version, QuoteNumbers: true}}
		err = encode(&e)
		req.Header.Set("Content-Type", "application/json;IEEE754Compatible=true")
	}
	req.Body = e.out
	return explained(at(argument, err))
}

// explained turns a valueError into the caller's error.
func explained(err error) error {
	if e, ok := errors.AsType[*valueError](err); ok {
		return mcp.Errorf(e.code, "%s: %s. Nothing was changed.", e.path, strings.TrimSuffix(e.reason, "."))
	}
	return err
}

// A valueError says what is wrong at one place in an argument.
type valueError struct {
	code         mcp.Code
	path, reason string
}

func (e *valueError) Error() string { return e.reason }

func refuseValue(format string, args ...any) error {
	return &valueError{code: mcp.InvalidArguments, reason: fmt.Sprintf(format, args...)}
}

func forbidValue(format string, args ...any) error {
	return &valueError{code: mcp.Forbidden, reason: fmt.Sprintf(format, args...)}
}

// at puts a name, or an index in brackets, before the place of an error.
func at(name string, err error) error {
	if err == nil {
		return nil
	}
	e, ok := errors.AsType[*valueError](err)
	if !ok {
		e = &valueError{code: mcp.InvalidArguments, reason: err.Error()}
	}
	if e.path != "" && e.path[0] != '[' {
		name += "."
	}
	e.path = name + e.path
	return e
}

// An encoder checks a caller's JSON against a scope and converts it by declared type.
type encoder struct {
	format expr.Format
	// access is Create, Update, or Act for the parameters of an action.
	access policy.Access
	body   *body

	out         []byte
	written     int // members of the outermost object
	links       []link
	needsQuotes bool
	// varies is true if out holds what was read from the service, or a draft's key.
	varies bool
	// required saves working that out again for each item of a list.
	required struct {
		of         *scope
		properties []*edm.Property
	}
}

// structure encodes an entity or a complex value. current is its present value in
// an update, and via the navigation from the parent of a new entity.
func (e *encoder) structure(sc *scope, given, current gjson.Result, via *edm.Navigation, outermost bool) error {
	if !given.IsObject() {
		return refuseValue("must be an object")
	}
	e.out = append(slices.Grow(e.out, len(given.Raw)+len(given.Raw)/4), '{') // dates and numbers get longer
	present := membersOf(current)
	for name, value := range jsonx.Members(given.Raw) {
		before := len(e.out)
		if err := e.member(sc, name, jsonx.Value(value), present, outermost); err != nil {
			return at(suggest.Clip(name), err)
		}
		if outermost && len(e.out) > before {
			e.written++
		}
	}
	var err error
	switch {
	case e.access == policy.Create:
		err = e.checkRequired(sc, given, via)
	case e.access != policy.Update:
	case sc.service.replaces():
		e.varies, err = true, e.repeatKey(outermost)
	case !outermost && sc.service.version == edm.V2:
		e.varies, err = true, e.keepUnmentioned(sc, membersOf(given), present)
	}
	e.out = append(e.out, '}')
	return err
}

func (e *encoder) member(sc *scope, name string, value gjson.Result, current *jsonx.Object, outermost bool) error {
	navigation, binds := strings.CutSuffix(name, bindSuffix)
	i, declared := sc.layout.index[navigation]
	switch {
	case name == "@etag": // from a read that the caller has edited
		return e.checkEchoedETag(value, outermost)
	case !declared && !binds && sc.isDynamic(name) && expr.IsName(name) && !isControl(name) && value.Type != gjson.JSON:
		e.out = append(jsonx.AppendKey(e.out, name), value.Raw...)
		return nil
	case !declared || i >= sc.layout.own || !sc.reaches(i) || binds && sc.layout.fields[i].navigation == nil:
		return refuseValue("there is no such property. %s", suggest.Choices(name, sc.writableNames(e.access)))
	case binds:
		return e.bind(sc, sc.layout.fields[i].navigation, value)
	case sc.layout.fields[i].navigation != nil:
		return e.children(sc, sc.layout.fields[i].navigation, value)
	}

	p := sc.layout.fields[i].property
	switch {
	case outermost && e.access == policy.Update && sc.typ.IsKey(p):
		if v, err := expr.FromJSON(value, p.Type); err != nil || !v.Equal(e.body.key.Get(name)) {
			return refuseValue("it is part of the key, which cannot be changed")
		}
		return nil
	case e.access == policy.Create && sc.set.Draft != nil && name == isActiveEntity && value.Type == gjson.True:
		return nil // it is active in the end
	case p.Type.Kind == edm.Stream:
		return refuseValue("it holds a stream; use the upload operation")
	case !sc.writable(p, e.access):
		return refuseValue("it is read-only on %s; leave it out", e.access)
	}
	e.out = append(jsonx.AppendComma(e.out), sc.layout.fields[i].key...)
	if p.Type.Struct == nil {
		return e.property(nil, p, value, gjson.Result{})
	}
	return e.property(sc.child(i), p, value, current.Get(name))
}

// checkEchoedETag lets the @etag of a read stand in a body if it is the one that guards the write.
func (e *encoder) checkEchoedETag(value gjson.Result, outermost bool) error {
	if e.access == policy.Update && outermost && value.Str == e.body.call.Args.Get("etag").Str {
		return nil
	}
	return refuseValue("leave it out; an update takes it as the argument etag")
}

// property encodes the value of a property or a parameter. inner is the scope of a complex one.
func (e *encoder) property(inner *scope, p *edm.Property, value, current gjson.Result) error {
	whole := value.Type == gjson.Null || p.Type.Collection
	switch {
	case whole && e.access == policy.Update && inner != nil && inner.hidesBelow():
		return forbidValue("it cannot be replaced as a whole, since you may not see all of it")
	case value.Type == gjson.Null && (p.NotNull || p.Type.Collection):
		return refuseValue("it cannot be null")
	case p.Type.Collection:
		return e.list(value, func(item gjson.Result) error { return e.single(inner, p.Type, item, gjson.Result{}) })
	}
	return e.single(inner, p.Type, value, current)
}

func (e *encoder) single(inner *scope, t edm.Type, value, current gjson.Result) error {
	switch {
	case value.Type == gjson.Null, t.Kind == edm.Geo, t.Kind == edm.Unknown && value.Type != gjson.JSON:
		e.out = append(e.out, value.Raw...)
		return nil
	case t.Kind == edm.Unknown:
		return refuseValue("its type is not declared, so it can be given only a string, a number or a Boolean")
	case inner != nil:
		return e.structure(inner, value, current, nil, false)
	}
	v, err := fittedValue(value, t)
	if err != nil {
		return err
	}
	return e.value(v)
}

func (e *encoder) value(v expr.Value) (err error) {
	e.needsQuotes = e.needsQuotes || v.NeedsQuotes()
	e.out, err = v.AppendJSON(e.out, e.format)
	return err
}

// fittedValue converts a scalar that the service is to store or act on.
func fittedValue(value gjson.Result, t edm.Type) (expr.Value, error) {
	v, err := expr.FromJSON(value, t)
	if err != nil {
		return v, err
	}
	return v, v.Fits(t)
}

func (e *encoder) list(value gjson.Result, item func(gjson.Result) error) error {
	if !value.IsArray() {
		return refuseValue("must be an array")
	}
	e.out = append(e.out, '[')
	for i, v := range jsonx.Items(value) {
		e.out = jsonx.AppendComma(e.out)
		if err := item(v); err != nil {
			return at("["+strconv.Itoa(i)+"]", err)
		}
	}
	e.out = append(e.out, ']')
	return nil
}

// keepUnmentioned repeats the present values of a complex property, which V2
// replaces as a whole.
func (e *encoder) keepUnmentioned(sc *scope, given, current *jsonx.Object) error {
	whole := viewer{service: sc.service}.at(nil, sc.set, sc.prefix, sc.typ, nil)
	for _, p := range sc.typ.Properties {
		old := current.Get(p.Name)
		if given.Get(p.Name).Exists() || old.Type == gjson.Null && !e.body.unread {
			continue
		}
		e.out = jsonx.AppendKey(e.out, p.Name)
		if e.body.unread || e.repeat(whole.below(p.Name), p.Type, old) != nil { // the error could quote a hidden value
			return refuseValue("give all of its properties, since the present ones cannot be kept")
		}
	}
	return nil
}

// repeat encodes a value that the service itself has sent.
func (e *encoder) repeat(inner *scope, t edm.Type, old gjson.Result) error {
	switch {
	case old.IsArray():
		return e.list(old, func(item gjson.Result) error { return e.repeat(inner, t, item) })
	case inner != nil:
		return e.structure(inner, gjson.Parse("{}"), old, nil, false)
	}
	v, err := expr.FromJSON(old, t)
	if err != nil {
		return err
	}
	return e.value(v)
}

// repeatKey adds the key to the body of a PUT.
func (e *encoder) repeatKey(outermost bool) error {
	if !outermost {
		return nil
	}
	for _, part := range e.body.target {
		e.out = jsonx.AppendKey(e.out, part.Name)
		if err := e.value(part.Value); err != nil {
			return err
		}
	}
	return nil
}
