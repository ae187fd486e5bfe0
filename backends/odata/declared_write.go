package odata

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/address"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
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
	r.header = r.header.Clone()
	if c.body.Exists() {
		r.header.Set("Content-Type", "application/json")
	}
	if etag := call.Args.Get("etag").Str; etag != "" {
		if r.header.Get("If-Match") != "" {
			return nil, mcp.Errorf(mcp.InvalidArguments, `The ETag is given twice, in "etag" and in "headers". Leave out one.`)
		}
		if err := r.setHeader("If-Match", etag); err != nil {
			return nil, err
		}
	}
	if r.key != nil || r.deep {
		call.Note(func(t *mcp.Trail) { t.Key = r.Path() })
	}
	return c, nil
}

// shown returns the address of what the write would change, if the caller may read it.
func (c *declaredChange) shown() (address.Address, bool) {
	if c.Shows != "" {
		a, err := c.fill(c.Shows, c.key)
		return a, err == nil
	}
	caller := c.call.Caller
	readable := slices.ContainsFunc(c.set.Operations, func(o DeclaredOperation) bool {
		return !o.Writes() && o.Navigation == "" && (o.Scopes == nil || caller.Anonymous() || slices.ContainsFunc(o.Scopes, caller.HasScope))
	})
	return address.Address{Segments: c.Segments, Options: c.set.base.Options}, readable && c.method != http.MethodPost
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
		out = appendAbridged(jsonx.AppendKey(out, "body"), c.body)
	}
	current := gjson.ParseBytes(now.data)
	if now.data != nil {
		out = appendAbridged(jsonx.AppendKey(out, "current"), current)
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

// appendAbridged appends value with its long strings, such as files, cut short.
func appendAbridged(dst []byte, value gjson.Result) []byte {
	switch {
	case len(value.Str) > maxPreviewText:
		return jsonx.AppendString(dst, fmt.Sprintf("%s (%d bytes in all)", shorten(value.Str, maxPreviewText), len(value.Str)))
	case value.Type != gjson.JSON:
		return append(dst, value.Raw...)
	}
	dst = append(dst, value.Raw[0])
	for name, member := range value.ForEach {
		if dst = jsonx.AppendComma(dst); value.IsObject() {
			dst = append(append(dst, name.Raw...), ':')
		}
		dst = appendAbridged(dst, member)
	}
	return append(dst, value.Raw[len(value.Raw)-1])
}

func (c *declaredChange) Commit(ctx context.Context, version string) (*mcp.Result, error) {
	if version != "" {
		now, err := c.current(ctx)
		if err != nil {
			return nil, err
		}
		if now.version() != version {
			return nil, mcp.Errorf(mcp.Conflict, "The data has changed since the preview. Nothing was written. Call again without the confirmation.")
		}
		if now.etag != "" && c.header.Get("If-Match") == "" {
			c.header.Set("If-Match", now.etag)
		}
	}
	service := c.set.service
	answer, err := service.send(ctx, &destination.Request{
		Call: c.call, Method: c.method, Path: c.Path(), Query: c.Query(), Template: c.template,
		Header: c.header, Body: jsonx.Bytes(c.body.Raw), Write: true, CSRF: service.CSRF,
	})
	if err != nil {
		return nil, err
	}
	defer answer.Release()
	return c.whole(c.call, answer), nil
}
