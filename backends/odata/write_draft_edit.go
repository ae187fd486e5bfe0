package odata

import (
	"context"
	"slices"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// maxDraftDepth bounds the way from a child up to its root.
const maxDraftDepth = 6

// wayToRoot returns the navigations from a draft-enabled set up to the root that
// can be edited and activated. It is not ok unless there is exactly one shortest way.
func wayToRoot(set *edm.Set, depth int) (way []*edm.Navigation, root *edm.Set, ok bool) {
	switch d := set.Draft; {
	case d == nil:
		return nil, nil, false
	case d.Root:
		return nil, set, d.Edit != nil && d.Activate != nil
	case depth == 0:
		return nil, nil, false
	}
	for _, n := range set.Type.Navigations {
		parent := set.Target(n)
		if n.Collection || parent == nil || parent == set ||
			!slices.ContainsFunc(parent.Type.Navigations, func(down *edm.Navigation) bool { return parent.Target(down) == set }) {
			continue
		}
		switch above, top, found := wayToRoot(parent, depth-1); {
		case !found:
		case way == nil || len(above)+1 < len(way):
			way, root, ok = append([]*edm.Navigation{n}, above...), top, true
		case len(above)+1 == len(way):
			ok = false
		}
	}
	return way, root, ok
}

// editedInDraft reports whether the entities of a set are changed by editing a
// draft of their root. Those of other sets are written directly.
func editedInDraft(set *edm.Set) bool {
	_, _, ok := wayToRoot(set, maxDraftDepth)
	// The draft of a child must have a key that can be told from the active one's.
	return ok && (set.Draft.Root || !slices.Contains(names(set.Type.Key), "DraftUUID"))
}

// withActive returns the key of an entity's draft, or of a draft's active entity.
func withActive(key expr.Key, active bool) expr.Key {
	key = slices.Clone(key)
	for i, part := range key {
		if part.Name == isActiveEntity {
			key[i].Value = expr.Bool(active)
		}
	}
	return key
}

// root returns the root of the entity's business object. That need not be
// exposed: it is only edited and activated, and nothing of it is shown.
func (e *subject) root(ctx context.Context) (*subject, error) {
	way, set, _ := wayToRoot(e.set, maxDraftDepth)
	if len(way) == 0 {
		return e, nil
	}
	path, template := e.addressOf(e.key)
	for _, n := range way {
		path, template = path+"/"+expr.EscapePath(n.Name), template+"/"+n.Name
	}
	sc := e.whole(set)
	found, err := sc.fetchAt(ctx, path, template)
	switch {
	case err != nil:
		return nil, mcp.AsError(err)
	case found.key(sc) == nil:
		return nil, mcp.Errorf(mcp.BackendError, "The service does not say what %s belongs to, so no draft can be made of it. Nothing was changed.", e)
	case found.member(hasDraftEntity).Bool():
		return nil, e.errInDraft()
	}
	return &subject{scope: sc, key: found.key(sc), found: found}, nil
}

// edit makes a draft of the entity's root, sends one request about the entity's
// own draft, and activates it. PreserveChanges makes the service refuse if
// somebody else's draft has appeared meanwhile. seen, if not nil, gets the
// answer to the request; the answer to the activation is returned.
func (e *subject) edit(ctx context.Context, request func(draft expr.Key) (*destination.Request, error), seen func(*reply)) (*reply, error) {
	root, err := e.root(ctx)
	if err != nil {
		return nil, err
	}
	action := root.set.Draft.Edit
	answer, err := root.draftAction(ctx, action, root.key, root.etag())
	if err != nil {
		return nil, mayLeaveDraft(err)
	}
	defer answer.Release()
	copied, _ := root.capture(answer, action.Name) // openDraft refuses an answer that cannot be read
	d, err := root.openDraft(copied, answer)
	if err != nil {
		return nil, err
	}

	own := d
	if root != e {
		own = &draft{scope: e.scope, key: withActive(e.key, false), etag: e.found.etag()}
	}
	err = d.step(ctx, func() (*reply, error) {
		req, err := request(own.key)
		if err == nil && own != d {
			err = own.refresh(ctx)
		}
		if err != nil {
			return nil, err
		}
		if e.guarded {
			ifMatch(req, own.etag)
		}
		answer, err := e.service.post(ctx, e.call, req)
		if err == nil && seen != nil {
			seen(answer)
		}
		return answer, err
	})
	if err != nil {
		return nil, d.abandon(ctx, err)
	}
	return d.activate(ctx)
}

func (w *update) throughDraft(ctx context.Context) (*mcp.Result, error) {
	activated, err := w.entity.edit(ctx, w.requestTo, nil)
	if err != nil {
		return nil, err
	}
	defer activated.Release()
	return w.outcome(ctx, activated), nil
}

func (w deletion) throughDraft(ctx context.Context) (*mcp.Result, error) {
	activated, err := w.edit(ctx, func(draft expr.Key) (*destination.Request, error) { return w.deleteRequest(draft), nil }, nil)
	if err != nil {
		return nil, err
	}
	defer activated.Release()
	return activated.done(), nil
}

func (w *creation) throughDraft(ctx context.Context) (*mcp.Result, error) {
	var created, active snapshot // what cannot be read is reported as none
	activated, err := w.parent.edit(ctx, func(draft expr.Key) (*destination.Request, error) {
		w.path, _ = (&request{source: w.parent.scope, key: draft, navigation: w.via}).address()
		return w.request()
	}, func(answer *reply) { created, _ = w.capture(answer, "") })
	if err != nil {
		return nil, err
	}
	defer activated.Release()
	if key := created.key(w.scope); key != nil {
		active, _ = w.fetch(ctx, withActive(key, true))
	}
	return w.report(ctx, activated, written{now: active, asked: w.given}), nil
}
