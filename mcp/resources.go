package mcp

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
)

const (
	// overviewURI keeps the name that users of odata-mcp-proxy know.
	overviewURI  = "odata-mcp-proxy://api/overview"
	schemaPrefix = "odata://"
	// resourcePage is how many resources one resources/list returns.
	resourcePage = 500
)

func schemaURI(t *target) string {
	return schemaPrefix + url.PathEscape(t.api.Name) + "/" + url.PathEscape(t.Name)
}

func listResourceTemplates() *sdk.ListResourceTemplatesResult {
	return &sdk.ListResourceTemplatesResult{Cacheable: listCaching, ResourceTemplates: []*sdk.ResourceTemplate{{
		URITemplate: schemaPrefix + "{api}/{entitySet}", Name: "entity-set", MIMEType: "application/json",
		Description: "The fields and operations of an entity set.",
	}}}
}

// showsResource reports whether the caller may read one of the backends' resources.
// One that a tool's _meta names, as a view's does, goes with that tool.
func (o *outlook) showsResource(r *Resource) bool {
	if o.rights == nil {
		return true
	}
	return len(o.held) > 0 && !slices.ContainsFunc(o.entries, func(en *entry) bool {
		return en.op.Meta["ui/resourceUri"] == r.URI && !o.permits(en)
	})
}

func (o *outlook) listResources(params *sdk.ListResourcesParams) (*sdk.ListResourcesResult, error) {
	all := []*sdk.Resource{{URI: overviewURI, Name: "overview", MIMEType: "text/markdown", Description: "Every entity set and operation."}}
	for _, r := range o.resources {
		if o.showsResource(r) {
			all = append(all, &sdk.Resource{URI: r.URI, Name: r.Name, Description: r.Description, MIMEType: r.MIMEType, Meta: r.Meta})
		}
	}
	for _, t := range o.targets {
		if t.EntitySet && o.shows(t) {
			all = append(all, &sdk.Resource{URI: schemaURI(t), Name: t.Name, Description: t.Label, MIMEType: "application/json"})
		}
	}
	start, err := strconv.Atoi(cmp.Or(cmp.Or(params, &sdk.ListResourcesParams{}).Cursor, "0"))
	if err != nil || start < 0 || start > len(all) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "Invalid cursor. List again without it."}
	}
	result := &sdk.ListResourcesResult{Resources: all[start:], Cacheable: listCaching}
	if len(result.Resources) > resourcePage {
		result.Resources, result.NextCursor = result.Resources[:resourcePage], strconv.Itoa(start+resourcePage)
	}
	return result, nil
}

func (e *Engine) readResource(ctx context.Context, x *exchange, uri string) (*sdk.ReadResourceResult, error) {
	ctx, cancel := context.WithTimeout(ctx, e.opts.CallTimeout)
	defer cancel()
	o := x.newOrigin(e)
	defer o.release()
	call := &Call{ID: o.id, Caller: x.caller, Tool: "resources/read", origin: o, limit: e.opts.MaxResult, started: time.Now()}
	contents, err := o.outlook.contents(ctx, call, uri)
	e.finish(call, nil, err)
	if err != nil {
		failure := AsError(err)
		code := int64(jsonrpc.CodeInternalError)
		if failure.Code == NotFound || failure.Code == Forbidden {
			code = jsonrpc.CodeInvalidParams
		}
		return nil, &jsonrpc.Error{Code: code, Message: failure.Message, Data: mustMarshal(map[string]string{"uri": uri, "correlation_id": o.id})}
	}
	if contents.URI = uri; contents.Blob != nil {
		contents.Blob = x.bypass.park(literal(`"`), part{contents.Blob, inBase64}, literal(`"`))
	}
	return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{contents}}, nil
}

func (o *outlook) contents(ctx context.Context, call *Call, uri string) (*sdk.ResourceContents, error) {
	if uri == overviewURI {
		return &sdk.ResourceContents{MIMEType: "text/markdown", Text: o.overview()}, nil
	}
	if token, ok := strings.CutPrefix(uri, linkPrefix); ok {
		media, err := follow(ctx, call, token)
		if err != nil {
			return nil, err
		}
		return &sdk.ResourceContents{MIMEType: media.ContentType, Blob: media.Bytes}, nil
	}
	for _, r := range o.resources {
		if r.URI == uri && o.showsResource(r) {
			text, err := r.Read(ctx, call)
			return &sdk.ResourceContents{MIMEType: r.MIMEType, Text: text, Meta: r.Meta}, err
		}
	}
	for _, t := range o.targets {
		if schemaURI(t) == uri && o.shows(t) {
			return &sdk.ResourceContents{MIMEType: "application/json", Text: string(o.full(t, unlimited/2, true))}, nil
		}
	}
	return nil, Errorf(NotFound, "Resource not found")
}

// overview lists what the caller may use, as Markdown.
func (o *outlook) overview() string {
	var page strings.Builder
	fmt.Fprintf(&page, "# Overview\n\nRead %s{api}/{entitySet} for the keys, fields and arguments of an entity set.\n", schemaPrefix)
	var api *service
	for _, t := range o.targets {
		if !o.shows(t) {
			continue
		}
		if t.api != api {
			api = t.api
			fmt.Fprintf(&page, "\n## %s\n\n", api.Name)
			if api.Description != "" {
				fmt.Fprintf(&page, "%s\n\n", oneLine(api.Description))
			}
		}
		var operations []string
		for _, en := range t.entries {
			if o.permits(en) {
				operations = append(operations, strings.TrimSpace(en.op.Name+" "+en.op.Navigation))
			}
		}
		fmt.Fprintf(&page, "- `%s` (%s)", t.Name, strings.Join(operations, ", "))
		if about := cmp.Or(t.Label, t.Description); about != "" {
			fmt.Fprintf(&page, ": %s", oneLine(about))
		}
		page.WriteByte('\n')
		if t.Outline != "" {
			fmt.Fprintf(&page, "  %s\n", oneLine(t.Outline))
		}
	}
	return page.String()
}

// oneLine keeps a backend's text from starting a heading or a list of its own.
func oneLine(text string) string {
	return excerpt.Of(strings.Join(strings.Fields(text), " "), briefText)
}
