package openapi

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A Client sends a backend's requests to one base URL, and turns its refusals
// into errors.
type Client struct {
	backend     *Backend
	destination *destination.Destination
}

// At returns a client for another base URL with the same logon.
func (c *Client) At(url string) (*Client, error) {
	sibling, err := c.destination.Sibling(url)
	return &Client{c.backend, sibling}, err
}

// Do sends a request that no spec describes, with the reserved values added.
// Any status but a success is an error.
func (c *Client) Do(ctx context.Context, req *destination.Request) (*destination.Response, error) {
	b := builder{header: http.Header{"Accept": {"application/json"}}, query: []byte(req.Query)}
	maps.Copy(b.header, req.Header)
	if err := addPinned(&b, req.Call, c.backend.undeclaredPins(nil)); err != nil {
		return nil, err
	}
	full := *req
	full.Header, full.Query = b.header, string(b.query)
	return c.send(ctx, &full)
}

func (c *Client) send(ctx context.Context, req *destination.Request) (*destination.Response, error) {
	resp, err := c.destination.Do(ctx, req)
	if err == nil && resp.Status >= http.StatusBadRequest {
		err = c.refusal(req, resp)
		resp.Release()
	}
	if err != nil {
		return nil, c.recode(err)
	}
	return resp, nil
}

// recode gives an error of the backend the dialect's code.
func (c *Client) recode(err error) error {
	if e, ok := err.(*mcp.Error); ok && e.Code == mcp.BackendError && c.backend.dialect.ErrorCode != "" {
		e.Code = c.backend.dialect.ErrorCode
	}
	return err
}

func (c *Client) refusal(req *destination.Request, resp *destination.Response) *mcp.Error {
	code, advice := mcp.BackendError, "refused the request. Correct the arguments before you try again."
	switch status := resp.Status; {
	case status == http.StatusForbidden:
		code, advice = mcp.Forbidden, "does not allow this. Ask the administrator if it should."
	case status == http.StatusNotFound || status == http.StatusGone:
		code, advice = mcp.NotFound, "has no such record. Check the id."
	case status == http.StatusConflict || status == http.StatusPreconditionFailed || status == http.StatusPreconditionRequired:
		code, advice = mcp.Conflict, "refused, because of the record's current state. Read it again first."
	case req.Write && destination.InDoubt(status):
		code, advice = mcp.OutcomeUnknown, "failed during the write. "+destination.InDoubtAdvice
	case status >= http.StatusInternalServerError:
		advice = "failed. If it does so again, give the correlation id to the administrator."
	}
	e := mcp.Errorf(code, "The backend (HTTP %d) %s", resp.Status, advice).With("http_status", resp.Status)
	// A backend's message can quote any field.
	if req.Call == nil || req.Call.Rights.HidesAny() {
		return e
	}
	if message := messageIn(resp.Body); message != nil {
		return e.With("backend", message)
	}
	return e
}

const maxBackendMessage = 2000

var authorization = regexp.MustCompile(`\b(Basic|[Bb]earer) [A-Za-z0-9+/=._~-]{16,}`)

// messageIn returns an error body as JSON or text, or nil if it is of no use to a
// model. The destination has taken out our secrets, but not the backend's own.
func messageIn(body []byte) any {
	text := strings.TrimSpace(string(body[:min(len(body), 16*maxBackendMessage)]))
	if text == "" || isWebPage(body) || len(body) == len(text) && !utf8.ValidString(text) {
		return nil
	}
	text = authorization.ReplaceAllString(text, "$1 …")
	if compact, err := jsonx.Compact(nil, []byte(text)); err == nil && len(compact) <= maxBackendMessage {
		return json.RawMessage(compact)
	}
	return excerpt.Of(text, maxBackendMessage)
}
