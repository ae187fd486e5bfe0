package odata

import (
	"context"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// bindSuffix marks a member that links existing entities, in both versions.
const bindSuffix = "@odata.bind"

// A body is the "body" argument of a create or an update. Encoding it checks it.
type body struct {
	*scope
	access policy.Access
	given  gjson.Result

	// inherited leads from the parent of a new entity, which supplies its foreign keys.
	inherited *edm.Navigation
	// key and current are those of an updated entity. target is the key that the
	// request is addressed to, which is another for a draft.
	key, target expr.Key
	current     gjson.Result
	// unread is true once it is known that the service does not give current.
	unread bool

	links []link // found while encoding
	// checked is the first request, if its body depends on nothing that is read later.
	checked *destination.Request
}

// A link is an existing entity that a body refers to.
type link struct {
	target *scope
	key    expr.Key
}

func (sc *scope) body(access policy.Access) *body {
	return &body{scope: sc, access: access, given: sc.call.Args.Get("body")}
}

// attach makes b the body of req.
func (b *body) attach(req *destination.Request) (*destination.Request, error) {
	if b.checked != nil {
		req.Body, req.Header["Content-Type"] = b.checked.Body, b.checked.Header["Content-Type"]
		return req, nil
	}
	varies := false
	err := b.service.attachJSON(req, "body", func(e *encoder) error {
		if !b.given.IsObject() {
			return refuseValue("must be an object")
		}
		e.access, e.body = b.access, b
		err := e.structure(b.scope, b.given, b.current, b.inherited, true)
		if b.links, varies = e.links, e.varies; err == nil && b.access == policy.Update && e.written == 0 {
			return refuseValue("names no property to change")
		}
		return err
	})
	if err == nil && !varies {
		b.checked = req
	}
	return req, err
}

// checkLinks refuses a link to a row that the caller may not change.
func (b *body) checkLinks(ctx context.Context) error {
	for _, l := range b.links {
		if err := b.service.requireRow(ctx, l.target, l.key, policy.Update); err != nil {
			return err
		}
	}
	return nil
}

// children encodes a deep insert.
func (e *encoder) children(sc *scope, n *edm.Navigation, value gjson.Result) error {
	if e.access != policy.Create {
		return refuseValue("related entities cannot be changed here, since the service would delete those that are left out. Change each by itself, or all in one batch")
	}
	child := sc.insertable(n)
	if child == nil {
		return forbidValue("you may not create these entities")
	}
	e.out = jsonx.AppendKey(e.out, n.Name)
	one := func(entity gjson.Result) error { return e.structure(child, entity, gjson.Result{}, n, false) }
	if !n.Collection {
		return one(value)
	}
	return e.list(childList(value), one)
}

// childList takes the rows out of V2's {"results":[…]}, which callers may know.
func childList(value gjson.Result) gjson.Result {
	wrapper := value
	if value.IsArray() { // the engine may have made a list of it
		wrapper = gjson.Result{}
		for _, item := range jsonx.Each(value) {
			if wrapper.Exists() {
				return value
			}
			wrapper = item
		}
	}
	if rows := member(wrapper, "results"); rows.IsArray() && len(wrapper.Map()) == 1 {
		return rows
	}
	return value
}

// bind encodes links to existing entities, each given as its key or as Set(key).
func (e *encoder) bind(sc *scope, n *edm.Navigation, value gjson.Result) error {
	target := sc.follow(n)
	if e.access == policy.Act || n.Contained || isDraftControl(sc, n.Name) || !target.mayWrite(policy.Update) {
		return forbidValue("you may not link to these entities, since you may not update them")
	}
	// Unless this end holds the foreign key, the link changes the other row in a way that cannot be judged.
	if (n.Collection || len(n.Constraints) == 0) && !target.rowFilter(policy.Update).IsAll() {
		return forbidValue("the link could move a row of %s out of those that you may use", target.owner.Name)
	}
	if n.Collection && e.access == policy.Update {
		return refuseValue("services differ on whether this adds to the links or replaces them. Update each related entity instead")
	}
	one := func(reference gjson.Result) error {
		key, err := target.referenced(reference)
		if err != nil {
			return err
		}
		e.links = append(e.links, link{target, key})
		path, _ := target.addressOf(key)
		if e.format.Version == edm.V4 {
			e.out = jsonx.AppendString(e.out, path)
		} else {
			e.out = append(jsonx.AppendString(append(e.out, `{"__metadata":{"uri":`...), path), "}}"...)
		}
		return nil
	}
	name := n.Name
	if e.format.Version == edm.V4 {
		name += bindSuffix
	}
	if e.out = jsonx.AppendKey(e.out, name); n.Collection {
		return e.list(value, one)
	}
	return one(value)
}

// referenced returns the key in a link.
func (sc *scope) referenced(reference gjson.Result) (expr.Key, error) {
	if reference.IsObject() {
		return expr.KeyFromJSON(reference, sc.typ.Key)
	}
	text, err := url.PathUnescape(strings.TrimPrefix(reference.Str, "/"))
	predicate, named := strings.CutPrefix(text, sc.owner.Name+"(")
	predicate, closed := strings.CutSuffix(predicate, ")")
	if err != nil || !named || !closed || len(sc.typ.Key) == 0 {
		return nil, refuseValue("give the key of a %s as an object with %s", sc.owner.Name, strings.Join(names(sc.typ.Key), ", "))
	}
	return expr.ParseKey(predicate, sc.typ.Key, sc.service.version)
}

// keyIn returns the key that an object holds, or nil if a part of it is missing.
func keyIn(object gjson.Result, properties []*edm.Property) expr.Key {
	var key expr.Key
	for _, p := range properties {
		v, err := expr.FromJSON(member(object, p.Name), p.Type)
		if err != nil || v.IsNull() {
			return nil
		}
		key = append(key, expr.KeyPart{Name: p.Name, Value: v})
	}
	return key
}
