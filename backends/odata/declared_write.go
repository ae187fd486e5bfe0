package odata

import (
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/address"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// maxPreviewText is the longest string that a preview shows whole.
const maxPreviewText = 1000

// A declaredWrite is the [effect] of a write to a service without $metadata.
// Its body is sent as the caller wrote it.
type declaredWrite struct {
	*endpoint
	*declaredRequest
	call *mcp.Call
	body gjson.Result
	// expected is the ETag that the caller gave, if any.
	expected string
	// current and etag are what observe has found, if it could be read.
	current gjson.Result
	etag    string
}

func (e *endpoint) prepare(_ context.Context, call *mcp.Call) (mcp.Change, error) {
	r, err := e.request(call)
	if err != nil {
		return nil, err
	}
	w := &declaredWrite{endpoint: e, declaredRequest: r, call: call, body: call.Args.Get("body")}
	if !w.body.Exists() && (e.Name == "update" || e.Name == "create" && !r.deep) {
		return nil, mcp.Errorf(mcp.InvalidArguments, `Give the properties to write in "body".`)
	}
	if err := e.set.checkBody(call.Rights, e.access, w.body); err != nil {
		return nil, err
	}
	if w.expected, err = etagArgument(call); err != nil {
		return nil, err
	}
	if w.expected != "" && r.header.Get("If-Match") != "" {
		return nil, mcp.Errorf(mcp.InvalidArguments, `The ETag is given twice, in "etag" and in "headers". Leave out one.`)
	}
	if r.key != nil || r.deep {
		call.Note(func(t *mcp.Trail) { t.Key = r.Path() })
	}
	v := viewer{service: &service{connection: e.set.service.connection}, call: call}
	return prepared(&change{viewer: v, effect: w, observe: w.observe}, nil)
}

// shown returns the address of what the write would change, if the caller may read it.
func (w *declaredWrite) shown() (address.Address, bool) {
	if w.Shows != "" {
		a, err := w.fill(w.Shows, w.key)
		// What an action acts on belongs to another set, which has its own grant.
		return a, err == nil && (!w.set.IsAction() || w.mayRead(a))
	}
	a := address.Address{Segments: w.Segments, Options: w.set.base.Options}
	return a, w.method != http.MethodPost && w.set.grants(w.call, policy.Read) && w.set.checkOwner(w.call, policy.Read, a) == nil
}

func (w *declaredWrite) mayRead(a address.Address) bool {
	return slices.ContainsFunc(w.set.service.owners(a), func(set *declaredSet) bool { return set.grants(w.call, policy.Read) })
}

// observe returns no version for what cannot be read.
func (w *declaredWrite) observe(ctx context.Context) (version string, _ error) {
	a, ok := w.shown()
	if !ok {
		return "", nil
	}
	answer, err := w.set.service.send(ctx, &destination.Request{
		Call: w.call, Method: http.MethodGet, Path: a.Path(), Query: a.Query(), Template: cmp.Or(w.Shows, w.template),
	})
	switch statusOf(err) {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return "", nil // not all that can be written can be read
	}
	if err != nil {
		return "", err
	}
	defer answer.Release()
	if w.current = gjson.ParseBytes(w.whole(w.call, answer).Data); !w.current.Exists() {
		return "", nil
	}
	// The ETag of something else, such as the subject of an action, guards nothing.
	if w.Shows == "" {
		w.etag = cmp.Or(answer.Header.Get("Etag"), snapshot{w.current}.etag())
	}
	sum := sha256.Sum256([]byte(cmp.Or(w.etag, w.current.Raw)))
	return string(sum[:12]), nil
}

// check has nothing to refuse, since rows need $metadata.
func (*declaredWrite) check(context.Context) error { return nil }

func (w *declaredWrite) preview(dst []byte) []byte {
	dst = jsonx.AppendString(jsonx.AppendKey(dst, "request"), w.method+" "+w.String())
	if w.body.Exists() {
		dst = mcp.AppendShortened(jsonx.AppendKey(dst, "body"), w.body, maxPreviewText)
	}
	if w.current.Exists() {
		dst = mcp.AppendShortened(jsonx.AppendKey(dst, "current"), w.current, maxPreviewText)
	} else if w.Name != "create" {
		dst = jsonx.AppendString(jsonx.AppendKey(dst, "note"), "The present state could not be read; it may not exist.")
	}
	if w.method != http.MethodPut || w.Shows != "" {
		return dst
	}
	dst = jsonx.AppendString(jsonx.AppendKey(dst, "warning"), "PUT replaces the whole entity, so the service may reset each property that the body lacks.")
	dst = append(jsonx.AppendKey(dst, "not_in_body"), '[')
	given := membersOf(w.body)
	for name, value := range w.current.ForEach {
		isKey := slices.ContainsFunc(w.keys, func(k DeclaredKey) bool { return k.Name == name.Str })
		if w.current.IsObject() && value.Type != gjson.Null && !isKey && !isControl(name.Str) && !given.Get(name.Str).Exists() {
			dst = append(jsonx.AppendComma(dst), name.Raw...)
		}
	}
	return append(dst, ']')
}

func (w *declaredWrite) request() (*destination.Request, error) {
	req := w.set.service.writeRequest(w.method, w.Path(), w.template)
	req.Query, req.Body = w.Query(), jsonx.Bytes(w.body.Raw)
	if maps.Copy(req.Header, w.header); w.body.Exists() {
		req.Header.Set("Content-Type", "application/json")
	}
	return ifMatch(req, cmp.Or(w.expected, w.header.Get("If-Match"), w.etag)), nil
}

func (w *declaredWrite) outcome(_ context.Context, answer *reply) *mcp.Result {
	answer.warnings = answer.done().Warnings
	result := w.whole(w.call, answer)
	// The answer to an upload can repeat the file, and the new key must not be lost with it.
	if len(result.Data) > w.call.Room(nil, result.Warnings) {
		result.Data = mcp.AppendShortened(nil, gjson.Parse(jsonx.Freeze(result.Data)), maxPreviewText)
		warn(result, "The write was made. Long texts in its answer are cut short.")
	}
	return result
}
