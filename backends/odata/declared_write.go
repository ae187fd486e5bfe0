package odata

import (
	"cmp"
	"context"
	"crypto/sha256"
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

// A declaredChange is a write to a service without $metadata. Its body is sent
// as the caller wrote it.
type declaredChange struct {
	*endpoint
	*declaredRequest
	call *mcp.Call
	body gjson.Result
	req  *destination.Request
}

func (e *endpoint) prepare(_ context.Context, call *mcp.Call) (mcp.Change, error) {
	r, err := e.request(call)
	if err != nil {
		return nil, err
	}
	c := &declaredChange{endpoint: e, declaredRequest: r, call: call, body: call.Args.Get("body")}
	if !c.body.Exists() && (e.Name == "update" || e.Name == "create" && !r.deep) {
		return nil, mcp.Errorf(mcp.InvalidArguments, `Give the properties to write in "body".`)
	}
	if err := e.set.checkBody(call.Rights, e.access, c.body); err != nil {
		return nil, err
	}
	c.req = &destination.Request{
		Call: call, Method: e.method, Path: r.Path(), Query: r.Query(), Template: r.template,
		Header: r.header.Clone(), Body: jsonx.Bytes(c.body.Raw), Write: true, CSRF: e.set.service.CSRF,
	}
	if c.body.Exists() {
		c.req.Header.Set("Content-Type", "application/json")
	}
	etag, err := etagArgument(call)
	if err != nil {
		return nil, err
	}
	if etag != "" && r.header.Get("If-Match") != "" {
		return nil, mcp.Errorf(mcp.InvalidArguments, `The ETag is given twice, in "etag" and in "headers". Leave out one.`)
	}
	ifMatch(c.req, etag)
	call.Note(func(t *mcp.Trail) {
		if t.Method, t.Path = e.method, r.template; r.key != nil || r.deep {
			t.Key = r.Path()
		}
	})
	return c, nil
}

// shown returns the address of what the write would change, if the caller may read it.
func (c *declaredChange) shown() (address.Address, bool) {
	if c.Shows != "" {
		a, err := c.fill(c.Shows, c.key)
		// What an action acts on belongs to another set, which has its own grant.
		return a, err == nil && (!c.set.IsAction() || c.mayRead(a))
	}
	a := address.Address{Segments: c.Segments, Options: c.set.base.Options}
	return a, c.method != http.MethodPost && c.set.grants(c.call, policy.Read) && c.set.checkOwner(c.call, policy.Read, a) == nil
}

func (c *declaredChange) mayRead(a address.Address) bool {
	return slices.ContainsFunc(c.set.service.owners(a), func(set *declaredSet) bool { return set.grants(c.call, policy.Read) })
}

// A state is what a write would change. It has no data if that cannot be read.
type state struct {
	data []byte
	etag string
}

func (s state) version() string {
	if s.data == nil {
		return ""
	}
	sum := sha256.Sum256([]byte(cmp.Or(s.etag, string(s.data))))
	return string(sum[:12])
}

func (c *declaredChange) current(ctx context.Context) (state, error) {
	a, ok := c.shown()
	if !ok {
		return state{}, nil
	}
	answer, err := c.set.service.send(ctx, &destination.Request{
		Call: c.call, Method: http.MethodGet, Path: a.Path(), Query: a.Query(), Template: cmp.Or(c.Shows, c.template),
	})
	switch statusOf(err) {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return state{}, nil // not all that can be written can be read
	}
	if err != nil {
		return state{}, err
	}
	defer answer.Release()
	s := state{data: c.whole(c.call, answer).Data}
	// The ETag of something else, such as the subject of an action, guards nothing.
	if c.Shows == "" {
		s.etag = cmp.Or(answer.Header.Get("Etag"), gjson.GetBytes(s.data, `\@etag`).Str)
	}
	return s, nil
}

func (c *declaredChange) Preview(ctx context.Context) (mcp.Preview, error) {
	now, err := c.current(ctx)
	if err != nil {
		return mcp.Preview{}, err
	}
	out := jsonx.AppendString([]byte(`{"request":`), c.method+" "+c.String())
	if c.body.Exists() {
		out = mcp.AppendShortened(jsonx.AppendKey(out, "body"), c.body, maxPreviewText)
	}
	current := gjson.ParseBytes(now.data)
	if now.data != nil {
		out = mcp.AppendShortened(jsonx.AppendKey(out, "current"), current, maxPreviewText)
	} else if c.Name != "create" {
		out = jsonx.AppendString(jsonx.AppendKey(out, "note"), "The present state could not be read; it may not exist.")
	}
	if c.method == http.MethodPut && c.Shows == "" {
		out = jsonx.AppendString(jsonx.AppendKey(out, "warning"), "PUT replaces the whole entity, so the service may reset each property that the body lacks.")
		out = append(jsonx.AppendKey(out, "not_in_body"), '[')
		for name, value := range current.ForEach {
			isKey := slices.ContainsFunc(c.keys, func(k DeclaredKey) bool { return k.Name == name.Str })
			if current.IsObject() && value.Type != gjson.Null && !isKey && !isControl(name.Str) && !mcp.Args(c.body.Raw).Get(name.Str).Exists() {
				out = append(jsonx.AppendComma(out), name.Raw...)
			}
		}
		out = append(out, ']')
	}
	return mcp.Preview{Data: append(out, '}'), Version: now.version()}, nil
}

func (c *declaredChange) Commit(ctx context.Context, version string) (*mcp.Result, error) {
	if version != "" {
		now, err := c.current(ctx)
		if err != nil {
			return nil, mcp.AsError(err) // which says that nothing was written
		}
		if now.version() != version {
			return nil, errChangedSincePreview()
		}
		ifMatch(c.req, cmp.Or(c.req.Header.Get("If-Match"), now.etag))
	}
	answer, err := c.set.service.send(ctx, c.req)
	if err != nil {
		return nil, err
	}
	defer answer.Release()
	answer.warnings = answer.done().Warnings
	result := c.whole(c.call, answer)
	// The answer to an upload can repeat the file, and the new key must not be lost with it.
	if len(result.Data) > c.call.Room(nil, result.Warnings) {
		result.Data = mcp.AppendShortened(nil, gjson.Parse(jsonx.Freeze(result.Data)), maxPreviewText)
		warn(result, "The write was made. Long texts in its answer are cut short.")
	}
	return result, nil
}
