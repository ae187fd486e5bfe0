package odata

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A connection sends requests to one service. It needs no $metadata.
type connection struct {
	dest    *destination.Destination
	version edm.Version
	// withoutCSRF sends writes without a token.
	withoutCSRF bool
}

// A reply is a successful answer. Release it when its body has been used.
type reply struct {
	*destination.Response
	// warnings are the service's messages, as far as the caller may see them.
	warnings []string
}

var (
	acceptJSON = http.Header{"Accept": {"application/json"}}
	// acceptExact has V4 send decimals and Int64 as strings, as V2 does, so that
	// no client rounds them.
	acceptExact = http.Header{"Accept": {"application/json;IEEE754Compatible=true"}}
	acceptAny   = http.Header{"Accept": {"*/*"}}
)

// accept returns the headers of a read. They are shared: clone them to add more.
func (c connection) accept() http.Header {
	if c.version == edm.V4 {
		return acceptExact
	}
	return acceptJSON
}

// send makes a request. An answer that is no success becomes an [*mcp.Error].
func (c connection) send(ctx context.Context, req *destination.Request) (*reply, error) {
	if req.Header == nil {
		req.Header = c.accept()
	}
	resp, err := c.dest.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	if resp.Status < 200 || resp.Status > 299 {
		defer resp.Release()
		return nil, failure(req.Call, req.Write, resp.Status, resp.Header, resp.Body)
	}
	answer := &reply{resp, warningsOf(req.Call, resp.Header)}
	// Some .NET services start JSON with a BOM. A file keeps its own.
	if rest, ok := bytes.CutPrefix(resp.Body, []byte("\ufeff")); ok && answer.isJSON() && strings.HasPrefix(req.Header.Get("Accept"), "application/json") {
		resp.Body = rest
	}
	return answer, nil
}

// media returns the reply's body as a result.
func (r *reply) media(call *mcp.Call) *mcp.Result {
	r.KeepFor(call)
	return &mcp.Result{
		Media:  &mcp.Media{ContentType: r.Header.Get("Content-Type"), Bytes: r.Body},
		Status: r.Status, Warnings: r.warnings,
	}
}
