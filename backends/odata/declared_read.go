package odata

import (
	"context"
	"mime"
	"net/http"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/address"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// restPosition starts a position within an answer that is not OData. No
// [position] starts with it.
const restPosition = 0xff

const asTextWarning = "The answer is too large for one result and has no list to cut, so its JSON comes as text, page by page."

func (e *endpoint) read(ctx context.Context, call *mcp.Call) (*mcp.Result, error) {
	r, err := e.request(call)
	if err != nil {
		return nil, err
	}
	return e.set.service.read(ctx, call, r)
}

var pathInput = &mcp.Schema{Type: mcp.Object, Properties: []mcp.Property{{Name: "path", Required: true, Schema: &mcp.Schema{Type: mcp.String}}}}

func pathArgs(a address.Address) mcp.Args {
	return mcp.Args(append(jsonx.AppendString([]byte(`{"path":`), a.String()), '}'))
}

// pathRead returns the operation that reads a whole path within set, which is
// nil for the paths outside all sets.
func (s *declaredService) pathRead(target *mcp.Target, set *declaredSet) *mcp.Operation {
	read := func(ctx context.Context, call *mcp.Call) (*mcp.Result, error) {
		a, err := address.Parse(call.Args.Get("path").Str)
		if err != nil {
			return nil, badPath(err)
		}
		if set != nil {
			if !set.holds(a) {
				return nil, set.outOfReach()
			}
			n := len(set.base.Segments)
			if err := set.checkReach(call.Rights, policy.Read, a.Segments[n-1].Key != nil, a.Segments[n:], a.Options); err != nil {
				return nil, err
			}
		}
		return s.read(ctx, call, &declaredRequest{Address: a, template: target.Name + "{path}", header: acceptFor(a)})
	}
	return &mcp.Operation{
		Tool: s.Name + "_path", Name: "path", Target: target, Paged: true, Read: read,
		Describe: func(*policy.Rights) mcp.Description { return mcp.Description{Input: pathInput} },
	}
}

func (s *declaredService) read(ctx context.Context, call *mcp.Call, r *declaredRequest) (result *mcp.Result, err error) {
	l := listing{
		connection: s.connection, path: r.Path(), query: r.Query(), template: r.template, header: r.header, plain: true,
		table:   call.Args.Get("format").Str == "table",
		foreign: func(answer *reply) bool { return isRawValue(r.Address) || !answer.isOData() },
		other:   func(answer *reply) (*mcp.Result, error) { return r.single(call, answer) },
		noted:   r.warnings,
	}
	if !call.Verbatim && (call.Position == nil || call.Position[0] != restPosition) {
		return l.page(ctx, call)
	}
	answer, err := s.send(ctx, &destination.Request{Call: call, Method: http.MethodGet, Path: l.path, Query: l.query, Template: l.template, Header: l.header})
	if err != nil {
		return nil, err
	}
	defer answer.Release()
	return r.single(call, answer)
}

// isOData tells OData's JSON from a REST service's, which is passed on unchanged.
func (r *reply) isOData() bool {
	sh := shaper{Scanner: jsonx.NewScanner(r.Body)}
	first := sh.firstName()
	return first == "d" || first == "@context" && r.Header.Get("Odata-Version") != "" ||
		strings.HasPrefix(strings.TrimPrefix(first, "@"), "odata.")
}

func (r *reply) isJSON() bool {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return mediaType == "application/json" || strings.HasSuffix(mediaType, "+json")
}

// whole returns an answer in one piece: JSON as Data, and anything else, or what
// only claims to be JSON, as Media.
func (r *declaredRequest) whole(call *mcp.Call, answer *reply) *mcp.Result {
	answer.warnings = addWarnings(answer.warnings, r.warnings...)
	result := &mcp.Result{Status: answer.Status, Warnings: answer.warnings}
	if len(answer.Body) == 0 && (answer.Status == http.StatusNoContent || !isRawValue(r.Address)) {
		return result
	}
	if answer.isJSON() {
		var err error
		if buffer := call.Buffer(len(answer.Body)); call.Verbatim || isRawValue(r.Address) || !answer.isOData() {
			result.Data, err = jsonx.Compact(buffer.B, answer.Body)
		} else {
			result.Data, err = shapeEntity(buffer.B, answer.Body, nil)
		}
		if err == nil {
			return result
		}
	}
	result = answer.media(call)
	result.Media.Inline = true
	return result
}

// single returns an answer that is no OData collection, cut to the call's budget.
func (r *declaredRequest) single(call *mcp.Call, answer *reply) (*mcp.Result, error) {
	result := r.whole(call, answer)
	switch {
	case result.Media != nil && answer.isJSON() && !isRawValue(r.Address):
		return nil, mcp.Errorf(mcp.BackendError, "The backend's answer is not valid JSON, though it says so. If this goes on, tell its administrator.")
	case result.Media != nil, call.Position == nil && len(result.Data) <= call.Room(nil, result.Warnings):
		return result, nil
	case isRawValue(r.Address):
		return answer.media(call), nil
	}

	var from jsoncut.Mark
	if call.Position != nil {
		from, _, _ = jsoncut.ParseMark(call.Position[1:]) // sealed, so it is what Append wrote
	}
	items, err := jsoncut.Shape{}.Apply(result.Data) // it is compact, so it does not change
	if err != nil {
		return nil, unreadable(err)
	}
	part, err := items.Cut(from, call.Room(make([]byte, 1+jsoncut.MaxMarkSize), append([]string{shiftedWarning}, result.Warnings...)))
	switch {
	case err != nil && call.Position != nil:
		return nil, mcp.Errorf(mcp.TooLarge, "The next item does not fit a result: %v. Ask for less of each item.", err)
	case err != nil:
		result.Media, result.Data = &mcp.Media{Bytes: result.Data}, nil
		result.Warnings = append(result.Warnings, asTextWarning)
		return result, nil
	}
	result.Data, result.Page = part.Data, &mcp.Page{}
	if !part.Next.IsZero() {
		result.Page.Next = part.Next.Append([]byte{restPosition})
	}
	if part.Shifted {
		result.Warnings = append(result.Warnings, shiftedWarning)
	}
	return result, nil
}
