package odata

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

const (
	isActiveEntity = "IsActiveEntity"
	hasDraftEntity = "HasDraftEntity"

	// discardTimeout is granted even after the call's own time is up.
	discardTimeout = 10 * time.Second
)

var draftControls = []string{
	isActiveEntity, hasDraftEntity, "HasActiveEntity", "DraftUUID", "ParentDraftUUID", "DraftMessages", "SiblingEntity",
	"DraftEntityCreationDateTime", "DraftEntityLastChangeDateTime", "DraftAdministrativeData", "DraftAdministrativeData_DraftUUID",
}

// isDraftControl reports whether a member belongs to the draft protocol and not to the business object.
func isDraftControl(sc *scope, name string) bool {
	return sc.set.Draft != nil && slices.Contains(draftControls, name)
}

// managesDrafts reports whether op is one of the draft actions of any set.
func (s *service) managesDrafts(op *edm.Operation) bool {
	return slices.ContainsFunc(s.model.Sets, func(set *edm.Set) bool {
		d := set.Draft
		if d == nil {
			return false
		}
		resumes := op.Binding != nil && op.Binding.Struct == set.Type && op.Name == "Resume"
		return resumes || slices.Contains([]*edm.Operation{d.Edit, d.Prepare, d.Activate, d.Discard}, op)
	})
}

// A draft is one that we have made, and must activate or discard.
type draft struct {
	*scope
	key      expr.Key
	etag     string
	warnings []string
}

// createAndActivate creates the entity, and activates it if the service has made it a draft.
func (w *creation) createAndActivate(ctx context.Context, c *change) (*mcp.Result, error) {
	req, err := c.request()
	if err != nil {
		return nil, err
	}
	answer, err := w.service.post(ctx, w.call, req)
	if err != nil {
		return nil, mayLeaveDraft(err)
	}
	defer answer.Release()
	created, _ := w.capture(answer, "") // openDraft refuses an answer that cannot be read
	if created.member(isActiveEntity).Bool() {
		return w.report(ctx, answer, written{now: created, asked: w.given}), nil
	}
	d, err := w.openDraft(created, answer)
	if err != nil {
		return nil, err
	}
	if w.set.Draft.Activate == nil {
		return nil, d.abandon(ctx, mcp.Errorf(mcp.BackendError, "The service made a draft, and %s has no action to activate it. Create it in the body of its parent.", w.owner.Name))
	}
	activated, err := d.activate(ctx)
	if err != nil {
		return nil, err
	}
	defer activated.Release()
	active, _ := w.capture(activated, w.set.Draft.Activate.Name) // an answer that cannot be read is reported as none
	return w.report(ctx, activated, written{now: active, asked: w.given}), nil
}

func (sc *scope) openDraft(made snapshot, answer *reply) (*draft, error) {
	key := made.key(sc)
	if !key.Get(isActiveEntity).Equal(expr.Bool(false)) {
		return nil, mayLeaveDraft(outcomeUnknown("The service's answer does not name the draft that it should have made."))
	}
	return &draft{sc, key, made.etag(), answer.warnings}, nil
}

// draftAction calls one of the set's draft actions on the entity with that key.
func (sc *scope) draftAction(ctx context.Context, op *edm.Operation, key expr.Key, etag string) (*reply, error) {
	r := &routine{Operation: op}
	if op.Binding != nil {
		r.set = sc.owner
	}
	req, err := sc.invocation(r, key, gjson.Parse(`{"PreserveChanges":true,"SideEffectsQualifier":""}`))
	if err != nil {
		return nil, err
	}
	return sc.service.post(ctx, sc.call, ifMatch(req, etag))
}

// step makes one change to the draft, and learns its new ETag.
func (d *draft) step(ctx context.Context, send func() (*reply, error)) error {
	answer, err := send()
	if err != nil {
		return err
	}
	d.warnings = addWarnings(d.warnings, answer.warnings...)
	answer.Release()
	return d.refresh(ctx)
}

func (d *draft) refresh(ctx context.Context) error {
	if d.etag == "" {
		return nil
	}
	now, err := d.fetch(ctx, d.key)
	if err == nil {
		d.etag = now.etag()
	}
	return err
}

// activate returns the service's answer, with the warnings of every step. If it
// fails, the draft has been dealt with.
func (d *draft) activate(ctx context.Context) (*reply, error) {
	actions := d.set.Draft
	if actions.Prepare != nil {
		if err := d.step(ctx, func() (*reply, error) { return d.draftAction(ctx, actions.Prepare, d.key, d.etag) }); err != nil {
			return nil, d.abandon(ctx, err)
		}
	}
	answer, err := d.draftAction(ctx, actions.Activate, d.key, d.etag)
	if err == nil && !d.isStillDraft(ctx, answer) {
		answer.warnings = addWarnings(d.warnings, answer.warnings...)
		return answer, nil
	}
	if err == nil {
		defer answer.Release()
		err = mcp.Errorf(mcp.BackendError, "The service did not activate the draft.").With("warnings", answer.warnings)
	} else if doubt := d.mayBeActive(ctx, mcp.AsError(err)); doubt != nil {
		return nil, doubt
	}
	return nil, d.abandon(ctx, err)
}

// isStillDraft reports whether an activation that was answered as a success has
// returned the draft and left it in place.
func (d *draft) isStillDraft(ctx context.Context, answer *reply) bool {
	returned, _ := d.capture(answer, d.set.Draft.Activate.Name) // what cannot be read says nothing against the status
	if returned.member(isActiveEntity).Type != gjson.False {
		return false
	}
	_, err := d.fetch(ctx, d.key)
	return statusOf(err) != http.StatusNotFound
}

// mayBeActive returns the error for a failed activation that may have been made
// after all, or nil. The draft must then be left alone, since one with this key
// could by now be somebody else's.
func (d *draft) mayBeActive(ctx context.Context, failure *mcp.Error) error {
	status, unknown := statusOf(failure), failure.Code == mcp.OutcomeUnknown
	// Once the service itself has answered, the draft tells: activation removes it.
	if status >= http.StatusBadRequest && status <= http.StatusInternalServerError {
		now, err := d.fetch(ctx, d.key)
		if statusOf(err) == http.StatusNotFound {
			gone := outcomeUnknown(withoutAdvice(failure) + " But the draft is gone, as if it had been activated.")
			gone.Details = failure.Details
			return gone
		}
		unknown = unknown && (!now.Exists() || now.etag() != d.etag)
	}
	if !unknown {
		return nil
	}
	return mcp.AsError(mayLeaveDraft(failure)).With("draft", json.RawMessage(d.key.AppendJSON(nil)))
}

// withoutAdvice returns the message of a failure, less any doubt about its outcome.
func withoutAdvice(failure *mcp.Error) string {
	return strings.TrimSuffix(failure.Message, " "+destination.InDoubtAdvice)
}

// abandon discards the draft after a step has failed, and says what is left.
func (d *draft) abandon(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	failure := *mcp.AsError(cause)
	if failure.Code == mcp.OutcomeUnknown { // of a change to the draft, which is not live
		failure.Code, failure.Message = mcp.BackendError, withoutAdvice(&failure)
		if statusOf(cause) != http.StatusInternalServerError {
			failure.Code, failure.Retryable = mcp.BackendUnavailable, true
		}
	}
	if d.discard(ctx) == nil {
		failure.Message += " Nothing was changed, and the draft that was made for it has been discarded."
		return &failure
	}
	// This code keeps the write recorded, so that a retry does not leave another draft.
	failure.Code, failure.Retryable = mcp.BackendError, false
	failure.Message += " The active data is unchanged, but the draft in details.draft could not be discarded. Ask the user to discard it in the application."
	return failure.With("draft", json.RawMessage(d.key.AppendJSON(nil)))
}

func (d *draft) discard(ctx context.Context) error {
	var answer *reply
	err := d.refresh(ctx) // the failed step may have changed it
	switch action := d.set.Draft.Discard; {
	case err != nil:
	case action != nil:
		answer, err = d.draftAction(ctx, action, d.key, d.etag)
	default:
		answer, err = d.service.post(ctx, d.call, ifMatch(d.deleteRequest(d.key), d.etag))
	}
	if err == nil {
		answer.Release()
	}
	return err
}

// mayLeaveDraft adds to a lost answer that a draft may have stayed behind.
func mayLeaveDraft(err error) error {
	failure := *mcp.AsError(err)
	if failure.Code == mcp.OutcomeUnknown {
		failure.Message += " A draft may be left: list the set with the filter IsActiveEntity eq false."
	}
	return &failure
}
