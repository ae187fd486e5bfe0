package mcp

import (
	"cmp"
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"
)

const (
	serverName = "caddy-sap-mcp"
	// listTTL is how many milliseconds a client may keep a list.
	listTTL = 60_000
	// go-sdk knows one tool and one resource, and every request is renamed to
	// them. So the catalog stays ours, while go-sdk still completes results and
	// handles questions to the user.
	funnelTool     = "call"
	funnelResource = "sap-mcp://read"
)

// An exchange is what the code around go-sdk knows about a client's request.
type exchange struct {
	caller *Caller
	bypass *bypass
	// restore is [restore] for the arguments that were lifted.
	restore func(decoded []byte) Request
	// http is nil on stdio.
	http *httpExchange
}

// newOrigin returns an origin whose answer go-sdk will encode after its release.
func (x *exchange) newOrigin(e *Engine) *origin {
	o := e.newOrigin(x.caller)
	if x.http != nil {
		o.sent = x.http.ctx
	}
	return o
}

type (
	exchangeKey struct{}
	// nameKey holds the tool or resource that the client asked for.
	nameKey struct{}
)

// newServer sets up the go-sdk entrance, and returns with it the _meta that it
// gives the results of a 2026 client.
func (e *Engine) newServer() (_ *sdk.Server, resultMeta []byte) {
	info := &sdk.Implementation{Name: serverName, Version: cmp.Or(e.opts.Version, "devel")}
	for _, offer := range slices.Backward(e.catalog.Load().offers) {
		if offer != nil && offer.ServerName != "" {
			info = &sdk.Implementation{Name: offer.ServerName, Version: cmp.Or(offer.ServerVersion, info.Version)}
		}
	}
	server := sdk.NewServer(info, &sdk.ServerOptions{
		Instructions: e.opts.Instructions,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}, Resources: &sdk.ResourceCapabilities{}},
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.CacheScope = "private" },
	})
	server.AddTool(&sdk.Tool{Name: funnelTool, InputSchema: map[string]string{"type": "object"}}, e.callTool)
	server.AddResource(&sdk.Resource{URI: funnelResource}, func(ctx context.Context, _ *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		return e.readResource(ctx, ctx.Value(exchangeKey{}).(*exchange), ctx.Value(nameKey{}).(string))
	})
	server.AddReceivingMiddleware(e.route)
	return server, mustMarshal(map[string]any{sdk.MetaKeyServerInfo: info})
}

// listCaching is private, since every list depends on the caller's roles.
var listCaching = sdk.Cacheable{TTLMs: listTTL, CacheScope: "private"}

// route answers from the catalog what go-sdk would answer from its own lists.
func (e *Engine) route(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (result sdk.Result, err error) {
		var panicked error
		defer func() {
			if panicked != nil {
				e.opts.Logger.Error("request failed", zap.String("method", method), zap.Error(panicked))
				result, err = nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "Internal server error"}
			}
		}()
		defer recoverTo(&panicked)

		x := ctx.Value(exchangeKey{}).(*exchange)
		if x.http != nil {
			// go-sdk ends a 2025 client's calls only with their session, and there is none.
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(x.http.ctx, cancel)()
		}
		switch req := req.(type) {
		case *sdk.ListToolsRequest:
			x.http.admit(req.ClientCapabilities())
			return &sdk.ListToolsResult{Tools: e.catalog.Load().outlookOf(x.caller).listing().tools, Cacheable: listCaching}, nil
		case *sdk.CallToolRequest:
			x.http.admit(req.ClientCapabilities())
			ctx, req.Params.Name = context.WithValue(ctx, nameKey{}, req.Params.Name), funnelTool
		case *sdk.ListResourcesRequest:
			return e.catalog.Load().outlookOf(x.caller).listResources(req.Params)
		case *sdk.ListResourceTemplatesRequest:
			return listResourceTemplates(), nil
		case *sdk.ReadResourceRequest:
			ctx, req.Params.URI = context.WithValue(ctx, nameKey{}, req.Params.URI), funnelResource
		}
		return next(ctx, method, req)
	}
}

func (e *Engine) callTool(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	x := ctx.Value(exchangeKey{}).(*exchange)
	o := x.newOrigin(e)
	defer o.release()
	// Without a session, only a client that retries with the answer can be asked.
	o.canAsk = canElicit(req.ClientCapabilities()) && (x.http == nil || x.http.modern)
	o.reply = replyIn(req.Params.RequestState, req.Params.InputResponses)
	if token := req.Params.GetProgressToken(); token != nil && (x.http == nil || x.http.streams) {
		o.progress = func(done, total int64, message string) {
			_ = req.Session.NotifyProgress(ctx, progressParams(token, done, total, message)) // the result matters, not this
		}
	}

	request := x.restore(req.Params.Arguments)
	request.Tool = ctx.Value(nameKey{}).(string)
	a := o.answer(ctx, request)
	if a.unknownTool() {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: a.failure.Message}
	}
	if x.http != nil {
		x.http.challenge.Store(a.challenge())
	}
	if q := a.question(); q != nil {
		return q.result(), nil
	}
	text := &sdk.TextContent{Text: a.summary}
	if text.Text == "" {
		text.Text = x.bypass.park(a.structured.appendAsText(nil)...).String()
	}
	structured := x.bypass.park(a.structured.appendTo(nil)...)
	result := &sdk.CallToolResult{Content: []sdk.Content{text}, StructuredContent: structured, IsError: a.failure != nil}
	if a.attached != nil {
		result.Content = append(result.Content, a.attached)
	}
	if a.view != nil {
		result.Content = append(result.Content, a.view.content())
	}
	if a.viewData != nil {
		result.Meta = sdk.Meta{viewDataKey: x.bypass.park(part{text: a.viewData})}
	}
	return result, nil
}

func progressParams(token any, done, total int64, message string) *sdk.ProgressNotificationParams {
	return &sdk.ProgressNotificationParams{ProgressToken: token, Progress: float64(done), Total: float64(total), Message: message}
}
