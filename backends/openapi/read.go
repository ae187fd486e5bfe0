package openapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

func (op *operation) read(ctx context.Context, call *mcp.Call) (*mcp.Result, error) {
	in, err := op.readInput(call)
	if err != nil {
		return nil, err
	}
	return op.service.client.Read(call, func(at string) (*Page, error) { return op.fetch(ctx, &in, position(at)) })
}

func (op *operation) fetch(ctx context.Context, in *input, at position) (*Page, error) {
	req, err := op.build(in, at)
	if err != nil {
		return nil, err
	}
	resp, err := op.service.client.send(ctx, req)
	if err != nil {
		return nil, err
	}
	page, err := op.page(in, at, req.Path, resp)
	if err == nil && page.Text != nil {
		page.Trim(op.fields, in.fields)
	}
	return page, op.service.client.recode(err)
}

// page shapes the answer to a request for path, and finds its place in the list.
func (op *operation) page(in *input, at position, path string, resp *destination.Response) (*Page, error) {
	signs := signs{pager: &op.pager, verbatim: in.call.Verbatim, total: -1, count: -1}
	page, err := op.decode(in, resp, signs.read)
	if err != nil || page.Text == nil {
		return page, err
	}
	signs.readHeader(resp.Header)
	if _, isList := page.Items(); isList || signs.token+signs.echo != "" {
		next, err := op.next(&signs, in, at, path, &page.Answer)
		if err != nil && !in.call.Verbatim {
			return nil, err
		}
		page.Next, page.Total = string(next), signs.total
		// Without a way to page, a total above the items means that some are missing.
		items, _ := page.Items()
		if next == "" && (signs.more || signs.Style == "" && at == "" && signs.total > int64(items)) && !in.call.Verbatim {
			page.Warnings = append(page.Warnings, incompleteWarning)
		}
		page.Listed = op.pager.declared || op.pager.list != "" || page.Text[0] == '['
	}
	if etag := resp.Header.Get("Etag"); op.service.usesETags && etag != "" {
		page.Warnings = append(page.Warnings, "To change this, give If-Match: "+excerpt.Of(etag, maxNestedText))
	}
	return page, nil
}

const incompleteWarning = "The backend has more results than these, but the gateway cannot tell how to ask for them. " +
	"Narrow the request, page by its own arguments, or ask the administrator to configure its paging."

var byteOrderMark = []byte("\uFEFF")

// decode returns a successful answer without its hidden fields. The page takes
// the place of resp's body, and lasts as long as the call.
func (op *operation) decode(in *input, resp *destination.Response, envelope func(path, value []byte) bool) (*Page, error) {
	resp.KeepFor(in.call)
	page := &Page{Status: resp.Status, Total: -1}
	if len(resp.Body) == 0 {
		return page, nil
	}
	contentType := resp.Header.Get("Content-Type")
	declared := spec.IsJSON(contentType)
	// Some servers label JSON as text.
	if declared || contentType == "" || op.expectsJSON() && strings.HasPrefix(contentType, "text/") {
		var err error
		// Shaping overwrites, and other text is needed as it is.
		if text := bytes.TrimPrefix(resp.Body, byteOrderMark); declared || isContainer(text) {
			shape := jsoncut.Shape{List: op.pager.list, Hidden: in.hidden, Envelope: envelope}
			if op.pager.declared {
				shape.Usual = listNames
			}
			page.Answer, err = shape.Apply(text)
		}
		if page.Text != nil {
			if len(in.hidden) > 0 && page.Text[0] == '"' {
				return nil, errWithheld()
			}
			return page, nil
		}
		if op.expectsJSON() && isWebPage(resp.Body) {
			return nil, mcp.Errorf(mcp.BackendAuth, "The backend answered with a web page, probably for logging on. Ask the administrator to check its URL and credentials.")
		}
		if declared {
			return nil, mcp.Errorf(mcp.BackendError, "The backend's answer cannot be read: %v.", err).With("http_status", resp.Status)
		}
	}
	if len(in.hidden) > 0 {
		return nil, errWithheld()
	}
	page.Media = &mcp.Media{ContentType: contentType, Bytes: resp.Body}
	return page, nil
}

func isWebPage(body []byte) bool {
	_, err := textfile.Decode(body[:min(len(body), 1024)])
	return errors.Is(err, textfile.ErrWebPage)
}

// isContainer reports whether text is a valid JSON object or array.
func isContainer(text []byte) bool {
	s := jsonx.NewScanner(text)
	first := s.Peek()
	s.Skip()
	return (first == '{' || first == '[') && s.End() == nil
}

func errWithheld() error {
	return mcp.Errorf(mcp.Forbidden, "The answer is text or a file, from which the fields that your roles hide cannot be removed.")
}

// expectsJSON is false if the spec names only other types for the answer.
func (op *operation) expectsJSON() bool {
	first, _, _ := strings.Cut(op.request.Accept, ",")
	return spec.IsJSON(first)
}

// Trim keeps only those fields of each item that both lists have. An empty list
// has all. It warns of requested fields that no item has.
func (p *Page) Trim(configured, requested []string) {
	if len(configured) > 0 {
		p.Answer = p.Answer.Trim(configured)
	}
	if len(requested) == 0 {
		return
	}
	whole := p.Answer
	if p.Answer = whole.Trim(requested); len(p.Unmatched) == 0 {
		return
	}
	sample := whole.Last()
	if !p.Listed {
		sample = whole.Text
	}
	var valid []string
	for key := range gjson.ParseBytes(sample).ForEach {
		valid = append(valid, suggest.Clip(key.Str))
	}
	p.Warnings = append(p.Warnings, fmt.Sprintf("No item here has the field %s. %s",
		excerpt.Of(strings.Join(p.Unmatched, ", "), maxNestedText), suggest.Choices(p.Unmatched[0], valid)))
}
