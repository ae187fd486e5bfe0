package odata

import (
	"cmp"
	"context"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A creation adds an entity, with any children that its body holds.
type creation struct {
	*body
	path, template string
	// parent and via are set if it is added below an existing entity.
	parent *subject
	via    *edm.Navigation
}

func (sc *scope) create() (*change, error) {
	w := &creation{body: sc.body(policy.Create), path: sc.owner.path, template: sc.owner.Name}
	c := &change{viewer: sc.viewer, effect: w}
	if sc.set.Draft != nil {
		c.viaDraft = func(ctx context.Context) (*mcp.Result, error) { return w.createAndActivate(ctx, c) }
	}
	return c, nil
}

// createBelow adds an entity to the collection n of an existing one.
func (sc *scope) createBelow(n *edm.Navigation) (*change, error) {
	parent, err := sc.subject(policy.Update)
	if err != nil {
		return nil, err
	}
	parent.guarded = false
	w := &creation{body: sc.insertable(n).body(policy.Create), parent: parent, via: n}
	w.inherited = n
	w.path, w.template = (&request{source: sc, key: parent.key, navigation: n}).address()
	c := &change{viewer: sc.viewer, subject: parent, effect: w}
	switch {
	case w.set.Draft == nil || n.Contained:
	case editedInDraft(sc.set) && editedInDraft(w.set):
		c.viaDraft = w.throughDraft
	default:
		c.viaDraft = func(ctx context.Context) (*mcp.Result, error) { return w.createAndActivate(ctx, c) }
	}
	return c, nil
}

func (w *creation) check(ctx context.Context) error {
	entity := &futureRow{scope: w.scope, given: w.given, relatives: newRelatives(ctx)}
	if w.parent != nil {
		entity.parent, entity.via = &futureRow{scope: w.parent.scope, kept: w.parent.found.Result, relatives: entity.relatives}, w.via
	}
	if err := entity.checkCreate(); err != nil {
		return err
	}
	return w.checkLinks(ctx)
}

func (w *creation) preview(dst []byte) []byte {
	name, value := "entitySet", w.owner.Name
	if w.via != nil {
		name, value = "navigation", w.via.Name
	}
	dst = jsonx.AppendString(jsonx.AppendKey(dst, name), value)
	return append(jsonx.AppendKey(dst, "values"), w.given.Raw...)
}

func (w *creation) request() (*destination.Request, error) {
	return w.attach(w.service.writeRequest(http.MethodPost, w.path, w.template))
}

func (w *creation) outcome(ctx context.Context, answer *reply) *mcp.Result {
	created, _ := w.capture(answer, "") // an answer that cannot be read is reported as none
	if key := keyIn(w.given, w.typ.Key); !created.Exists() && key != nil && w.prefix == "" {
		created, _ = w.fetch(ctx, key)
	}
	return w.report(ctx, answer, written{now: created, asked: w.given})
}

// An update changes the properties that its body names.
type update struct {
	*body
	entity *subject
}

// updateMethod returns the configured method, or the version's own for a partial update.
func (s *service) updateMethod() string {
	if s.version == edm.V2 {
		return cmp.Or(s.config.UpdateMethod, "MERGE")
	}
	return cmp.Or(s.config.UpdateMethod, http.MethodPatch)
}

// replaces reports whether an update resets the properties that it does not name.
func (s *service) replaces() bool { return s.config.UpdateMethod == http.MethodPut }

func (sc *scope) update() (*change, error) {
	entity, err := sc.subject(policy.Update)
	if err != nil {
		return nil, err
	}
	w := &update{sc.body(policy.Update), entity}
	w.key = entity.key
	c := &change{viewer: sc.viewer, subject: entity, effect: w}
	if editedInDraft(sc.set) {
		c.viaDraft = w.throughDraft
	}
	return c, nil
}

func (w *update) check(ctx context.Context) error {
	after := &futureRow{scope: w.scope, given: w.given, relatives: newRelatives(ctx)}
	if w.current = w.entity.found.Result; !w.service.replaces() {
		after.kept = w.current
	}
	if err := after.checkUpdate(); err != nil {
		return err
	}
	if w.unread = !w.current.Exists(); w.unread {
		if _, err := w.request(); err != nil { // so that the preview refuses it already
			return invalid(err)
		}
	}
	return w.checkLinks(ctx)
}

func (w *update) preview(dst []byte) []byte {
	old := &jsonx.Object{Text: jsonx.Freeze(w.entity.shown())}
	dst = append(jsonx.AppendKey(dst, "changes"), '{')
	for name, value := range jsonx.Each(w.given) {
		if w.key.Get(name).IsNull() && name != "@etag" {
			dst = appendChange(dst, name, old.Get(name), value)
		}
	}
	if dst = append(dst, '}'); !w.service.replaces() {
		return dst
	}
	dst = jsonx.AppendString(jsonx.AppendKey(dst, "warning"), "This update replaces the whole entity. The values under reset are lost.")
	return w.appendReset(jsonx.AppendKey(dst, "reset"), w.scope, old, membersOf(w.given))
}

// appendReset appends the values of now that a PUT of given would lose.
func (w *update) appendReset(dst []byte, sc *scope, now, given *jsonx.Object) []byte {
	dst = append(dst, '{')
	for _, p := range sc.properties() {
		switch old, next := now.Get(p.Name), given.Get(p.Name); {
		case old.Type == gjson.Null || old.Raw == `""` || !sc.writable(p, policy.Update):
		case !next.Exists():
			dst = append(jsonx.AppendKey(dst, p.Name), old.Raw...)
		case next.IsObject() && p.Type.Struct != nil:
			dst = w.appendReset(jsonx.AppendKey(dst, p.Name), sc.below(p.Name), membersOf(old), membersOf(next))
		}
	}
	return append(dst, '}')
}

func (w *update) request() (*destination.Request, error) { return w.requestTo(w.entity.key) }

// requestTo addresses the update to the entity or to its draft.
func (w *update) requestTo(key expr.Key) (*destination.Request, error) {
	path, template := w.addressOf(key)
	w.target = key
	return w.attach(w.service.writeRequest(w.service.updateMethod(), path, template))
}

// outcome reads the entity back, since the service may have adjusted it.
func (w *update) outcome(ctx context.Context, answer *reply) *mcp.Result {
	now, _ := w.fetch(ctx, w.entity.key) // a failed read is reported as none
	return w.report(ctx, answer, written{key: w.entity.key, before: w.entity.found, now: now, asked: w.given})
}

// A deletion removes an entity.
type deletion struct{ *subject }

func (sc *scope) delete() (*change, error) {
	entity, err := sc.subject(policy.Delete)
	w := deletion{entity}
	c := &change{viewer: sc.viewer, subject: entity, effect: w}
	if editedInDraft(sc.set) && !sc.set.Draft.Root {
		c.viaDraft = w.throughDraft
	}
	return c, err
}

func (w deletion) check(ctx context.Context) error {
	if !w.rights.RestrictsAny() {
		return nil
	}
	return w.checkCascade(ctx, w.key, maxCascadeDepth)
}

func (w deletion) preview(dst []byte) []byte {
	return append(jsonx.AppendKey(dst, "entity"), w.shown()...)
}

func (w deletion) request() (*destination.Request, error) { return w.deleteRequest(w.key), nil }

func (sc *scope) deleteRequest(key expr.Key) *destination.Request {
	path, template := sc.addressOf(key)
	return sc.service.writeRequest(http.MethodDelete, path, template)
}

func (w deletion) outcome(_ context.Context, answer *reply) *mcp.Result { return answer.done() }
