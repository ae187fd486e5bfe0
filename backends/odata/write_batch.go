package odata

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/changeset"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// maxBatch is the most changes in one batch.
const maxBatch = 100

// offerBatch adds <backend>_batch if there is any write for it.
func (s *service) offerBatch(api *mcp.API) {
	var members []*mcp.Operation
	for _, target := range api.Targets {
		for _, op := range target.Operations {
			if op.Write != nil {
				members = append(members, op)
			}
		}
	}
	if len(members) == 0 {
		return
	}
	target := &mcp.Target{
		Name: s.config.Name + "_batch", Label: "Several changes as one", Category: s.config.Category,
		Description: "Creates, updates, deletes and actions that all succeed or all fail.",
		CanHide:     func(string) (bool, error) { return false, nil }, // its members' sets have the fields
	}
	target.Operations = []*mcp.Operation{{
		Name: "batch", Tool: target.Name, Target: target, Access: policy.Act, Composite: true, Confirm: s.config.Confirm,
		Permits: func(rights *policy.Rights) bool {
			return slices.ContainsFunc(members, func(op *mcp.Operation) bool { return isOffered(op, rights) })
		},
		Describe: func(*policy.Rights) mcp.Description { return describeBatch() },
		Write:    s.batch,
		Mask:     func(call *mcp.Call, data []byte) ([]byte, error) { return maskBatch(call, data, members), nil },
	}}
	api.Targets = append(api.Targets, target)
}

func isOffered(op *mcp.Operation, rights *policy.Rights) bool {
	return rights.Allows(op.Target.Name, op.Access) && (op.Permits == nil || op.Permits(rights))
}

// A batch is several changes that the service applies in one transaction.
type batch struct {
	*service
	call    *mcp.Call
	changes []*change
}

func (s *service) batch(ctx context.Context, call *mcp.Call) (mcp.Change, error) {
	items := jsonx.Items(call.Args.Get("changes"))
	if len(items) == 0 {
		return nil, mcp.Errorf(mcp.InvalidArguments, "changes is empty. Give at least one.")
	}
	if len(items) > maxBatch {
		return nil, mcp.Errorf(mcp.TooLarge, "There are %d changes and the limit for a batch is %d. Nothing was changed.", len(items), maxBatch)
	}
	b := &batch{service: s, call: call}
	for i, item := range items {
		prepared, _, err := call.Prepare(ctx, mcp.Request{
			API: call.API, EntitySet: member(item, "entitySet").Str, Operation: member(item, "operation").Str,
			Navigation: member(item, "navProperty").Str, Args: mcp.Args(member(item, "arguments").Raw),
		})
		if err != nil {
			return nil, inChange(i, err)
		}
		c := prepared.(*change) // every write of this API is one
		if _, isUpload := c.effect.(*upload); isUpload || c.viaDraft != nil {
			return nil, inChange(i, mcp.Errorf(mcp.InvalidArguments, "An upload, or a write that goes through a draft, cannot be part of a batch. Call it by itself."))
		}
		b.changes = append(b.changes, c)
	}
	b.note()
	return b, nil
}

// note gives the audit line the keys of all changes, as far as they are known.
func (b *batch) note() {
	var keys []string
	for _, c := range b.changes {
		c.call.Note(func(t *mcp.Trail) {
			if t.Key != "" {
				keys = append(keys, t.Key)
			}
		})
	}
	b.call.Note(func(t *mcp.Trail) { t.Method, t.Path, t.Key = http.MethodPost, "$batch", strings.Join(keys, " ") })
}

// inChange says which change an error is about.
func inChange(i int, err error) error {
	e := *mcp.AsError(err)
	e.Message = fmt.Sprintf("changes[%d]: %s", i, e.Message)
	return e.With("change", i)
}

// checkDistinct refuses two changes to one entity. Each has been checked against
// the entity as it is now, not as the other would leave it.
func (b *batch) checkDistinct() error {
	first := map[string]int{}
	for i, c := range b.changes {
		e := c.subject
		if e == nil || !e.guarded {
			continue
		}
		key := e.key
		if stored := e.found.key(e.scope); stored != nil { // with any leading zeros
			key = stored
		}
		path, _ := e.addressOf(key)
		if j, seen := first[path]; seen {
			return inChange(i, mcp.Errorf(mcp.InvalidArguments, "changes[%d] is about the same entity. Make one change of the two, or send two batches. Nothing was changed.", j))
		}
		first[path] = i
	}
	return nil
}

func (b *batch) Preview(ctx context.Context) (mcp.Preview, error) {
	data := []byte(`{"operation":"batch","changes":[`)
	for i, c := range b.changes {
		preview, err := c.Preview(ctx)
		if err != nil {
			return mcp.Preview{}, inChange(i, err)
		}
		data = append(jsonx.AppendComma(data), preview.Data...)
	}
	return mcp.Preview{Data: append(data, "]}"...), Version: versionOf(b.changes...)}, b.checkDistinct()
}

func (b *batch) Commit(ctx context.Context, version string) (*mcp.Result, error) {
	requests := make([]changeset.Request, len(b.changes))
	for i, c := range b.changes {
		if err := c.inspect(ctx); err != nil {
			return nil, inChange(i, err)
		}
		req, err := c.request()
		if err != nil {
			return nil, inChange(i, err)
		}
		requests[i] = changeset.Request{Method: req.Method, Path: req.Path, Query: req.Query, Header: req.Header, Body: req.Body}
	}
	if err := b.checkDistinct(); err != nil {
		return nil, err
	}
	if version != "" && version != versionOf(b.changes...) {
		return nil, errChangedSincePreview()
	}

	req := &destination.Request{Method: http.MethodPost, Path: "$batch", Template: "$batch", Header: http.Header{"Accept": {"multipart/mixed"}}}
	contentType, body := changeset.Encode(requests)
	req.Body = body
	req.Header.Set("Content-Type", contentType)
	answer, err := b.post(ctx, b.call, req)
	if err != nil {
		return nil, err
	}
	defer answer.Release()

	responses, refusal, err := changeset.Decode(answer.Header.Get("Content-Type"), answer.Body, len(requests))
	switch {
	case err != nil:
		return nil, outcomeUnknown("The backend's answer to the batch is not that of an atomic change set: " + err.Error() + ".")
	case refusal != nil:
		return nil, b.refused(refusal)
	}
	defer b.note() // with those of new entities
	return b.outcome(ctx, answer, responses), nil
}

func (b *batch) refused(r *changeset.Response) error {
	err := failure(b.call, true, r.Status, r.Header, r.Body)
	if err.Code != mcp.OutcomeUnknown {
		err.Message += " None of the changes was made."
	}
	if r.Index < 0 {
		return err
	}
	return inChange(r.Index, err)
}

// outcome reports each change. If that is too much, only what the caller could
// not know otherwise is kept, and failing that nothing.
func (b *batch) outcome(ctx context.Context, answer *reply, responses []changeset.Response) *mcp.Result {
	result := &mcp.Result{Status: answer.Status, Warnings: answer.warnings}
	whole, brief := []byte{'['}, []byte{'['}
	for i, c := range b.changes {
		r := responses[i]
		one := c.effect.outcome(ctx, &reply{&destination.Response{Status: r.Status, Header: r.Header, Body: r.Body}, warningsOf(c.call, r.Header)})
		for _, warning := range one.Warnings {
			result.Warnings = addWarnings(result.Warnings, fmt.Sprintf("changes[%d]: %s", i, warning))
		}
		var key []byte
		if created, ok := c.effect.(*creation); ok {
			key = keyIn(gjson.ParseBytes(one.Data), created.typ.Key).AppendJSON(nil)
		}
		whole, brief = appendMemberResult(whole, c.call.Operation, one.Data), appendMemberResult(brief, c.call.Operation, key)
	}
	if result.Data = append(whole, ']'); len(result.Data) > b.call.Room(nil, result.Warnings) {
		warn(result, "All changes were made. Their results are too large to show in full; read the entities.")
		if result.Data = append(brief, ']'); len(result.Data) > b.call.Room(nil, result.Warnings) {
			result.Data = nil
		}
	}
	return result
}

func appendMemberResult(dst []byte, op *mcp.Operation, data []byte) []byte {
	dst = append(jsonx.AppendComma(dst), '{')
	if op.Target.EntitySet {
		dst = jsonx.AppendString(jsonx.AppendKey(dst, "entitySet"), op.Target.Name)
	}
	if op.Navigation != "" {
		dst = jsonx.AppendString(jsonx.AppendKey(dst, "navProperty"), op.Navigation)
	}
	if dst = jsonx.AppendString(jsonx.AppendKey(dst, "operation"), op.Name); len(data) > 0 {
		dst = append(jsonx.AppendKey(dst, "data"), data...)
	}
	return append(dst, '}')
}

// maskBatch masks each recorded result as its own operation does.
func maskBatch(call *mcp.Call, data []byte, members []*mcp.Operation) []byte {
	out := []byte{'['}
	for _, item := range gjson.ParseBytes(data).ForEach {
		i := slices.IndexFunc(members, func(op *mcp.Operation) bool {
			set := member(item, "entitySet")
			return op.Name == member(item, "operation").Str && op.Navigation == member(item, "navProperty").Str &&
				op.Target.EntitySet == set.Exists() && (!set.Exists() || op.Target.Name == set.Str)
		})
		if i < 0 {
			out = append(jsonx.AppendComma(out), "null"...)
			continue
		}
		var masked []byte
		if recorded := member(item, "data"); recorded.Exists() && isOffered(members[i], call.Rights) {
			masked, _ = members[i].Mask(call, []byte(recorded.Raw)) // what cannot be masked is left out
		}
		out = appendMemberResult(out, members[i], masked)
	}
	return append(out, ']')
}
