package odata

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// A change is a write whose arguments have been checked. It implements [mcp.Change].
type change struct {
	viewer
	// subject is the existing entity that the write is about, or nil.
	subject *subject
	effect  effect
	// observe, if set, stands in for a subject that no $metadata describes. It
	// reads what would be changed, for the effect, and returns its version.
	observe func(context.Context) (string, error)
	// viaDraft, if set, makes the write in several requests.
	viaDraft func(context.Context) (*mcp.Result, error)
}

// An effect is what differs between the kinds of write. Its methods are called
// once the subject has been read.
type effect interface {
	// check refuses a write that would reach outside the caller's rows.
	check(ctx context.Context) error
	// preview appends the members that show the write to a JSON object.
	preview(dst []byte) []byte
	// request returns the write as one request, without If-Match.
	request() (*destination.Request, error)
	// outcome reports a write that has been made, and so cannot fail.
	outcome(ctx context.Context, answer *reply) *mcp.Result
}

// prepared notes a change for the audit line that precedes its sending.
func prepared(c *change, err error) (mcp.Change, error) {
	var req *destination.Request
	if err == nil {
		req, err = c.effect.request()
	}
	if err != nil {
		return nil, invalid(err)
	}
	c.call.Note(func(t *mcp.Trail) {
		if t.Method, t.Path = req.Method, req.Template; c.subject != nil {
			t.Key = c.subject.String()
		}
	})
	return c, nil
}

// inspect reads the subject and makes the checks that need the service.
func (c *change) inspect(ctx context.Context) error {
	if c.subject != nil {
		if err := c.subject.load(ctx); err != nil {
			return err
		}
	}
	return c.effect.check(ctx)
}

// version inspects the change and identifies the state that it starts from.
func (c *change) version(ctx context.Context, needed bool) (string, error) {
	if c.observe != nil && needed {
		return c.observe(ctx)
	}
	if err := c.inspect(ctx); err != nil || !needed {
		return "", err
	}
	return versionOf(c), nil
}

func (c *change) Preview(ctx context.Context) (mcp.Preview, error) {
	version, err := c.version(ctx, true)
	if err != nil {
		return mcp.Preview{}, err
	}
	data := jsonx.AppendString([]byte(`{"operation":`), c.call.Operation.Name)
	if c.subject != nil {
		data = jsonx.AppendString(jsonx.AppendKey(data, "entitySet"), c.subject.owner.Name)
		data = c.subject.key.AppendJSON(jsonx.AppendKey(data, "key"))
		if !c.subject.found.Exists() {
			data = jsonx.AppendString(jsonx.AppendKey(data, "note"), "The service does not let this entity be read first.")
		}
	}
	return mcp.Preview{Data: append(c.effect.preview(data), '}'), Version: version}, nil
}

// versionOf identifies the state of the entities that changes have inspected:
// by their ETags, or by what the caller sees of those that have none. It covers
// the method too, since a reload may have turned a previewed merge into a PUT.
func versionOf(changes ...*change) string {
	hash := sha256.New()
	for _, c := range changes {
		if e := c.subject; e != nil {
			state := []byte(e.found.etag())
			if len(state) == 0 {
				state = e.shown()
			}
			hash.Write(append(state, " "+c.service.updateMethod()+"\n"...))
		}
	}
	return string(hash.Sum(nil)[:12])
}

func errChangedSincePreview() error {
	return mcp.Errorf(mcp.Conflict, "The data has changed since the preview. Nothing was written. Call again without the confirmation for a new preview.")
}

func (c *change) Commit(ctx context.Context, version string) (*mcp.Result, error) {
	now, err := c.version(ctx, version != "")
	if err != nil {
		return nil, mcp.AsError(err)
	}
	if now != version {
		return nil, errChangedSincePreview()
	}
	if c.viaDraft != nil {
		return c.viaDraft(ctx)
	}
	req, err := c.request()
	if err != nil {
		return nil, err
	}
	answer, err := c.service.post(ctx, c.call, req)
	if err != nil {
		return nil, err
	}
	defer answer.Release()
	return c.effect.outcome(ctx, answer), nil
}

// request returns the write, on condition that the subject is still as it was inspected.
func (c *change) request() (*destination.Request, error) {
	req, err := c.effect.request()
	if err != nil {
		return nil, invalid(err)
	}
	if c.subject != nil && c.subject.guarded {
		ifMatch(req, c.subject.etag())
	}
	return req, nil
}

func ifMatch(req *destination.Request, etag string) *destination.Request {
	if etag != "" {
		req.Header.Set("If-Match", etag)
	}
	return req
}

// writeRequest returns a request with headers of its own, and no body yet.
func (c connection) writeRequest(method, path, template string) *destination.Request {
	return &destination.Request{Method: method, Path: path, Template: template, Header: c.accept().Clone()}
}

// post sends a write, once.
func (c connection) post(ctx context.Context, call *mcp.Call, req *destination.Request) (*reply, error) {
	req.Call, req.Write, req.CSRF = call, true, !c.withoutCSRF
	return c.send(ctx, req)
}

func outcomeUnknown(why string) *mcp.Error {
	return mcp.Errorf(mcp.OutcomeUnknown, "%s %s", why, destination.InDoubtAdvice)
}

// A subject is an existing entity that a write changes or acts on.
type subject struct {
	*scope
	key    expr.Key
	access policy.Access
	// guarded is true if the request is addressed to the entity, and so takes its ETag.
	guarded bool
	// expected is the ETag that the caller gave, if any.
	expected string
	// found is the entity as it is now. It is empty if the service cannot read it.
	found snapshot
}

// subject reads the "key" and "etag" arguments.
func (sc *scope) subject(access policy.Access) (*subject, error) {
	if sc.owner.Singleton {
		return sc.subjectWith(nil, access)
	}
	key, err := sc.key(sc.call.Args.Get("key"))
	if err != nil {
		return nil, err
	}
	return sc.subjectWith(key, access)
}

func (sc *scope) subjectWith(key expr.Key, access policy.Access) (*subject, error) {
	etag, err := etagArgument(sc.call)
	if err != nil {
		return nil, err
	}
	if sc.set.Draft != nil && key.Get(isActiveEntity).Equal(expr.Bool(false)) {
		return nil, mcp.Errorf(mcp.InvalidArguments, "This key names a draft, which may be somebody's unfinished work. Give the key of the active entity, with IsActiveEntity true.")
	}
	return &subject{scope: sc, key: key, access: access, guarded: true, expected: etag}, nil
}

func etagArgument(call *mcp.Call) (string, error) {
	const maxETag = 2048
	etag := strings.TrimSpace(call.Args.Get("etag").Str)
	if etag == "*" || len(etag) > maxETag || !httpguts.ValidHeaderFieldValue(etag) {
		return "", mcp.Errorf(mcp.InvalidArguments, "etag must be the entity's @etag, exactly as a read gave it. Leave it out to change the entity as it is now.")
	}
	return etag, nil
}

func (e *subject) String() string { return e.owner.Name + clip(e.key.Text(e.service.version)) }

// etag returns the value for If-Match.
func (e *subject) etag() string { return cmp.Or(e.expected, e.found.etag()) }

// shown returns what the caller may see of the entity.
func (e *subject) shown() []byte { return masked(e.found.Result, e.scope) }

// load reads the entity and checks that the write may touch it. The row filter
// is asked second, so that the ETag also covers the time since that answer.
func (e *subject) load(ctx context.Context) error {
	found, err := e.fetch(ctx, e.key)
	switch statusOf(err) {
	case http.StatusNotFound, http.StatusGone: // and a PATCH might create it
		return notFound(e.owner, e.key, e.service.version)
	case http.StatusMethodNotAllowed, http.StatusNotImplemented:
		err = nil
	}
	if err := cmp.Or(e.service.requireRow(ctx, e.scope, e.key, e.access), err); err != nil {
		return err
	}
	e.found = found
	if current := found.etag(); e.expected != "" && current != "" && current != e.expected {
		return mcp.Errorf(mcp.Conflict, "%s has changed since it had that etag. Nothing was written. Read the entity again, and use its current @etag.", e)
	}
	if e.set.Draft != nil && e.access != policy.Act && found.member(hasDraftEntity).Bool() {
		return e.errInDraft()
	}
	return nil
}

func (e *subject) errInDraft() error {
	return mcp.Errorf(mcp.Conflict, "%s is being edited in a draft, which is left as it is. Nothing was written. Try again once that draft has been saved or discarded.", e)
}

// A snapshot is an answer in the shape that callers get, but with nothing hidden.
// Only appendMasked may pass it on.
type snapshot struct{ gjson.Result }

func (s snapshot) member(name string) gjson.Result { return member(s.Result, name) }

func (s snapshot) etag() string { return s.member("@etag").Str }

// key returns the entity's key, or nil if a part of it is missing.
func (s snapshot) key(sc *scope) expr.Key { return keyIn(s.Result, sc.typ.Key) }

// member returns the member of an object that has exactly this name.
func member(object gjson.Result, name string) gjson.Result { return jsonx.Member(object.Raw, name) }

// membersOf is member for many names.
func membersOf(object gjson.Result) *jsonx.Object { return &jsonx.Object{Text: object.Raw} }

// addressOf returns the path of an entity, and its form for the audit line.
func (sc *scope) addressOf(key expr.Key) (path, template string) {
	return (&request{source: sc, key: key}).address()
}

// fetch reads an entity whole, whatever the caller may see of it.
func (sc *scope) fetch(ctx context.Context, key expr.Key) (snapshot, error) {
	if sc.owner.NoKeyAccess {
		return snapshot{}, nil
	}
	path, template := sc.addressOf(key)
	return sc.fetchAt(ctx, path, template)
}

func (sc *scope) fetchAt(ctx context.Context, path, template string) (snapshot, error) {
	answer, err := sc.service.send(ctx, &destination.Request{Call: sc.call, Method: http.MethodGet, Path: path, Template: template})
	if err != nil {
		return snapshot{}, err
	}
	defer answer.Release()
	return sc.capture(answer, "")
}

// capture reads the entity in an answer. function is the name that V2 may wrap it in.
func (sc *scope) capture(answer *reply, function string) (snapshot, error) {
	whole := viewer{service: sc.service, call: sc.call, admin: true}.at(nil, sc.set, sc.prefix, sc.typ, nil)
	result, err := answer.result(sc.call, outline{scope: whole, function: function})
	if err != nil || len(result.Data) == 0 || result.Data[0] != '{' {
		return snapshot{}, err
	}
	return snapshot{gjson.ParseBytes(result.Data)}, nil
}
