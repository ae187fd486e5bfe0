package odata

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// An action is a V4 action, or a V2 function import that is not a GET.
type action struct {
	*routine
	// on is the exposed set of which it acts on one entity, or nil.
	on *entitySet
}

// actionOperation returns nil for the actions that manage drafts: called
// freely, they could take over or discard somebody's draft.
func (s *service) actionOperation(r *routine) *mcp.Operation {
	if s.managesDrafts(r.Operation) {
		return nil
	}
	a := action{r, s.actedOn(r)}
	return &mcp.Operation{
		Access:   policy.Act,
		Confirm:  s.config.Confirm,
		Permits:  func(rights *policy.Rights) bool { return s.permitsAction(a, rights) },
		Describe: func(rights *policy.Rights) mcp.Description { return s.describeAction(a, rights) },
		Write: func(_ context.Context, call *mcp.Call) (mcp.Change, error) {
			return prepared(viewer{service: s, rights: call.Rights, call: call}.act(a))
		},
		Mask: func(call *mcp.Call, data []byte) ([]byte, error) {
			v := viewer{service: s, rights: call.Rights, call: call}
			switch {
			case a.returnsSubject():
				return maskJSON(data, v.of(a.on))
			case !s.showsResult(a, call.Rights):
				return nil, errors.New("the caller may no longer see this result")
			}
			return masked(gjson.ParseBytes(data), v.outline(r).scope), nil
		},
	}
}

// actedOn returns the set of the one entity that a routine acts on, or nil.
func (s *service) actedOn(r *routine) *entitySet {
	if r.set != nil && !r.Binding.Collection {
		return r.set
	}
	if r.ActionFor == nil || len(r.ActionFor.Key) == 0 {
		return nil
	}
	takesKey := !slices.ContainsFunc(r.ActionFor.Key, func(p *edm.Property) bool { return !slices.Contains(names(r.Parameters), p.Name) })
	if sets := s.setsOf(r.ActionFor); takesKey && len(sets) == 1 && !sets[0].Singleton && !sets[0].isView() {
		return sets[0]
	}
	return nil
}

// permitsAction reports whether the caller's hidden fields and row filters can be
// kept. An action that is not on one entity may change any row.
func (s *service) permitsAction(a action, rights *policy.Rights) bool {
	switch _, callable := s.parametersFor(a.routine, rights); {
	case !callable || !rights.RestrictsAny():
		return callable
	case a.on != nil:
		// Only a grant on the set says which role's filter applies to a V2 import.
		return rights.Allows(a.on.Name, policy.Act) && a.on.reachesByKey(rights)
	case a.set != nil:
		return rights.AllowsFreely(a.set.Name, policy.Act)
	}
	return rights.AllowsFreely(a.Name, policy.Act)
}

// showsResult reports whether the caller may see what the service answers.
func (s *service) showsResult(a action, rights *policy.Rights) bool {
	return s.permits(a.routine, rights) && !slices.ContainsFunc(a.homes, func(set *entitySet) bool { return !rights.Allows(set.Name, policy.Read) })
}

// returnsSubject reports whether the result is one entity of the set that is acted on.
func (a action) returnsSubject() bool {
	return a.on != nil && len(a.homes) == 1 && a.homes[0] == a.on && !a.Returns.Collection
}

// An act is one call of an action.
type act struct {
	action
	viewer
	parameters gjson.Result
	// entity is nil if the action is not on one, or the caller may not read it.
	entity *subject
	etag   string
}

func (v viewer) act(a action) (c *change, err error) {
	w := &act{action: a, viewer: v, parameters: v.call.Args.Get("parameters")}
	if w.etag, err = etagArgument(v.call); err != nil {
		return nil, err
	}
	switch {
	case a.on == nil || !v.rights.Allows(a.on.Name, policy.Read):
	case a.set != nil:
		w.entity, err = v.of(a.on).subject(policy.Act)
	default:
		key := keyIn(w.parameters, a.on.Type.Key)
		if key == nil {
			return nil, mcp.Errorf(mcp.InvalidArguments, "parameters must hold a valid key of %s.", a.on.Name)
		}
		w.entity, err = v.of(a.on).subjectWith(key, policy.Act)
	}
	if err != nil {
		return nil, err
	}
	return &change{viewer: v, subject: w.entity, effect: w}, nil
}

// check takes a parameter that is named like a property for its new value.
// What else an action does, the metadata does not tell.
func (w *act) check(ctx context.Context) error {
	if w.entity == nil {
		return nil
	}
	rows := w.entity.rowFilter(policy.Act)
	given := []byte{'{'}
	for name, value := range jsonx.Each(w.parameters) {
		for _, p := range w.entity.typ.Properties {
			if strings.EqualFold(name, p.Name) && !w.entity.typ.IsKey(p) {
				given = append(jsonx.AppendKey(given, p.Name), value.Raw...)
			}
		}
	}
	after := &futureRow{scope: w.entity.scope, given: gjson.ParseBytes(append(given, '}')), kept: w.entity.found.Result, relatives: newRelatives(ctx)}
	if len(given) == len("{") || !slices.ContainsFunc(rows.Members(), after.touches) {
		return nil
	}
	return after.judge(rows)
}

func (w *act) preview(dst []byte) []byte {
	if w.parameters.Exists() {
		dst = append(jsonx.AppendKey(dst, "parameters"), w.parameters.Raw...)
	}
	if w.entity != nil {
		dst = append(jsonx.AppendKey(dst, "entity"), w.entity.shown()...)
	}
	return dst
}

func (w *act) request() (*destination.Request, error) {
	var key expr.Key
	if w.entity != nil {
		key = w.entity.key
	}
	req, err := w.invocation(w.routine, key, w.parameters)
	if err != nil {
		return nil, err
	}
	return ifMatch(req, w.etag), nil
}

// invocation returns the request that calls an action on the entity with that key, if any.
func (v viewer) invocation(r *routine, key expr.Key, given gjson.Result) (*destination.Request, error) {
	s := v.service
	req := s.writeRequest(cmp.Or(r.Method, http.MethodPost), expr.EscapePath(r.Name), r.Name)
	if r.set != nil {
		path, template := v.of(r.set).addressOf(key)
		req.Path, req.Template = path+"/"+expr.EscapePath(r.QualifiedName), template+"/"+r.QualifiedName
	}
	if s.version == edm.V4 {
		return req, s.attachJSON(req, "parameters", func(e *encoder) error { return e.parameters(v, r.Parameters, given) })
	}
	// There is no body, but without this CAP's V2 adapter drops the parameters.
	req.Header.Set("Content-Type", "application/json")
	values := membersOf(given)
	for _, p := range r.Parameters {
		value, err := fittedValue(values.Get(p.Name), p.Type)
		if err == nil && value.IsNull() {
			if value = key.Get(p.Name); value.IsNull() && p.NotNull && !p.HasDefault {
				err = refuseValue("it cannot be null")
			}
		}
		if err != nil {
			return nil, explained(at("parameters", at(p.Name, err)))
		}
		if !value.IsNull() {
			req.Query = withOption(req.Query, expr.EscapeQuery(p.Name), value.Literal(s.version))
		}
	}
	return req, nil
}

func (e *encoder) parameters(v viewer, declared []*edm.Property, given gjson.Result) error {
	e.access, e.out = policy.Act, append(e.out, '{')
	values := membersOf(given)
	for _, p := range declared {
		value := values.Get(p.Name)
		if !value.Exists() {
			continue
		}
		var inner *scope
		if typ := p.Type.Struct; typ != nil {
			var hidden []string
			for _, set := range v.service.setsOf(typ) {
				hidden = append(hidden, v.rights.Hidden(set.Name)...)
			}
			inner = v.at(nil, &edm.Set{Type: typ}, "", typ, hidden)
		}
		e.out = jsonx.AppendKey(e.out, p.Name)
		if err := e.property(inner, p, value, gjson.Result{}); err != nil {
			return at(p.Name, err)
		}
	}
	e.out = append(e.out, '}')
	return nil
}

func (w *act) outcome(ctx context.Context, answer *reply) *mcp.Result {
	if w.returnsSubject() && w.entity != nil {
		returned, _ := w.entity.capture(answer, w.Name) // an answer that cannot be read is reported as none
		after := written{now: returned}
		if key := returned.key(w.entity.scope); key == nil || sameKey(key, w.entity.found.key(w.entity.scope)) {
			after.key, after.before = w.entity.key, w.entity.found
			// A service may answer with the entity as it was, or with a part of it.
			if now, _ := w.entity.fetch(ctx, w.entity.key); now.Exists() {
				after.now = now
			}
		}
		return w.entity.report(ctx, answer, after)
	}

	result := answer.done()
	if w.Returns == nil || len(answer.Body) == 0 {
		return result
	}
	shaped, err := answer.result(w.call, w.outline(w.routine))
	switch {
	case !w.service.showsResult(w.action, w.rights):
		warn(result, "The action was carried out. Its result is withheld, since it could show rows or fields that you may not see.")
	case err != nil:
		warn(result, "The action was carried out, but its result could not be read.")
	case len(shaped.Data) > w.call.Room(nil, result.Warnings):
		warn(result, "The action was carried out, but its result is too large to show.")
	default:
		result.Data = shaped.Data
	}
	return result
}

func sameKey(a, b expr.Key) bool {
	return slices.EqualFunc(a, b, func(x, y expr.KeyPart) bool { return x.Value.Equal(y.Value) })
}
