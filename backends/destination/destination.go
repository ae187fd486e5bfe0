// Package destination sends requests to a backend. A destination is a URL, the
// credentials that log on to it, and what protects it: quotas, a bound on
// concurrent requests, a circuit breaker and a pause on a refused password.
// Every backend call goes through [Destination.Do].
package destination

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/shared"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/logon"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// MaxResponse is the default limit on an answer's size after decompression.
const MaxResponse = 64 << 20

// A Destination is one configuration's view of a backend.
type Destination struct {
	settings
	allowances []*allowance
	release    func() error
	current    atomic.Pointer[route]
}

// settings are what a sibling inherits.
type settings struct {
	link   *link
	host   *mcp.Host
	logger *zap.Logger
	// label names the destination in logs and metrics.
	label, identity string
	// url is nil if BTP gives it. path is escaped, and follows the URL's own.
	url                   *url.URL
	path                  string
	header, query         pins
	credentials, metadata logon.Credentials
	users                 *users
	timeout               time.Duration
}

// A Request is one request to a backend.
type Request struct {
	// Call is the call that the request serves. Nil marks the gateway's own
	// work, such as reading $metadata, which goes without a caller's values.
	Call *mcp.Call
	// Method defaults to GET.
	Method string
	// Path and Query are escaped already. Path is relative to the destination's
	// URL, with or without a leading slash. Parameters that the destination
	// sets replace those in Query.
	Path, Query string
	// Template is Path without argument values, for the audit log.
	Template string
	// Header is not changed. Whatever [Destination.PinsHeader] is left out. An
	// answer in HTML is taken for a logon page if Accept rules HTML out.
	Header http.Header
	Body   []byte
	// Write marks a request that may change something. It is sent again only
	// after the backend has refused its logon or its CSRF token.
	Write bool
	// CSRF fetches a token first. Without it, that happens only on demand.
	CSRF bool
	// MaxBytes limits the answer. Default: [MaxResponse].
	MaxBytes int64
}

// A Response is a backend's own answer. It is never a redirect, a 401, 407 or
// 429, nor the 502, 503 or 504 of something in between: those become errors.
type Response struct {
	Status int
	Header http.Header
	// Body is whole and decompressed, and valid until Release. That of an error
	// lacks the request's secrets.
	Body []byte

	buffer *bufpool.Buffer
}

// Release recycles the body. It may be called twice, and on nil.
func (r *Response) Release() {
	if r != nil && r.buffer != nil {
		r.buffer.Release()
		r.Body, r.buffer = nil, nil
	}
}

// KeepFor stands in for Release. It leaves Body valid until call's answer has
// been sent, so that a result can be made in its place.
func (r *Response) KeepFor(call *mcp.Call) {
	if r.buffer != nil {
		call.Own(r.buffer)
		r.buffer = nil
	}
}

// Do sends a request and reads its answer. Every error is an [*mcp.Error], and
// unless its code is [mcp.OutcomeUnknown] a write was not applied.
func (d *Destination) Do(ctx context.Context, req *Request) (*Response, error) {
	if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) > d.timeout {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.timeout)
		defer cancel()
	}
	x := exchange{Destination: d, req: *req}
	resp, err := x.run(ctx)
	x.note()
	if err != nil {
		// One failed logon is the error of all who waited for it, and each may add to theirs.
		own := *mcp.AsError(err)
		own.Details = maps.Clone(own.Details)
		return nil, &own
	}
	return resp, nil
}

// Identity returns a digest of the URL, the fixed headers and parameters and
// who logs on. It stays the same across restarts and changes of password.
func (d *Destination) Identity() string { return d.identity }

// Sibling returns a destination at another URL with the same logon, headers and
// parameters. It has a quota of its own and no rate limits. It needs no Close.
func (d *Destination) Sibling(address string) (*Destination, error) {
	u, query, err := parseConfiguredURL(address)
	if err != nil {
		return nil, err
	}
	if d.credentials != nil && d.credentials.Traits().NeedsTLS && u.Scheme != "https" {
		return nil, errNeedsTLS
	}
	s := &Destination{settings: d.settings}
	s.url, s.path, s.query = u, "", d.query.with(query)
	s.label, s.identity = u.Host+u.EscapedPath(), shared.Digest(d.identity, u.String())
	return s, nil
}
