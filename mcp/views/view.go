package views

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

const (
	// MCP Apps hosts fetch the template and accept only appType. Classic mcp-ui
	// hosts show the page in the tool's result and accept only embeddedType.
	appType      = "text/html;profile=mcp-app"
	embeddedType = "text/html"

	frameSizeKey = "mcpui.dev/ui-preferred-frame-size"

	// maxRead holds all answers that a view reads to the limit of a single one,
	// since each stays in memory until the view is sent.
	maxRead = 64 << 20
	// maxData bounds what is kept of them, as it stands in the page.
	maxData = 16 << 20
)

// ReadFile returns the text of a template or partial that a Config names.
type ReadFile func(name string) ([]byte, error)

type view struct {
	tool, uri string
	page      *page
	sources   []*source
	meta      map[string]any
}

// Add checks a view, reads its files, and adds its tool and its template
// resource to offer. An error starts with the place within config.
func Add(offer *mcp.Offer, config *Config, read ReadFile) error {
	if err := config.check(); err != nil {
		return err
	}
	input, err := inputSchema(config.Inputs)
	if err != nil {
		return err
	}
	v, err := compile(config, read)
	if err != nil {
		return err
	}
	needs, err := v.needs(config.Inputs)
	if err != nil {
		return err
	}
	description := mcp.Description{Text: cmp.Or(config.Description, "Shows the interactive view "+v.tool+"."), Input: input}
	tool := &mcp.Operation{
		Tool: v.tool, KeepName: true, Name: v.tool, Needs: needs,
		Meta:     map[string]any{"ui": map[string]any{"resourceUri": v.uri}, "ui/resourceUri": v.uri},
		Describe: func(*policy.Rights) mcp.Description { return description },
		Read: func(ctx context.Context, call *mcp.Call) (*mcp.Result, error) {
			return v.show(ctx, call, values{args: call.Args, now: time.Now()})
		},
	}
	if config.RequiredScope != "" {
		tool.Scopes = []string{config.RequiredScope}
	}
	bare := v.page.render([]byte("null"))
	offer.Tools = append(offer.Tools, tool)
	offer.Resources = append(offer.Resources, &mcp.Resource{
		URI: v.uri, Name: v.tool, MIMEType: appType, Meta: v.meta,
		Description: "The page of the view " + v.tool + ", without data.",
		Read:        func(context.Context, *mcp.Call) (string, error) { return bare, nil },
	})
	return nil
}

func compile(config *Config, read ReadFile) (*view, error) {
	v := &view{tool: config.Tool, uri: config.URI, meta: map[string]any{frameSizeKey: []string{"100%", "760px"}}}
	if config.FrameSize != nil {
		v.meta[frameSizeKey] = config.FrameSize
	}
	for _, name := range slices.Sorted(maps.Keys(config.Data)) {
		s, err := compileSource(name, config.Data[name], config.Inputs)
		if err != nil {
			return nil, fmt.Errorf("data.%s.%w", name, err)
		}
		v.sources = append(v.sources, s)
	}
	var err error
	v.page, err = assemble(config, read)
	return v, err
}

// needs returns the reads that the view cannot do without. Inputs that have no
// default get a value that fits any placeholder.
func (v *view) needs(inputs map[string]Input) ([]mcp.Request, error) {
	args := []byte{'{'}
	for name, in := range inputs {
		args = append(jsonx.AppendKey(args, name), cmp.Or(string(in.Default), "1")...)
	}
	sample := values{args: mcp.Args(append(args, '}')), now: time.Now(), pageSize: 1}
	var needs []mcp.Request
	for _, s := range v.sources {
		request, err := s.request(sample)
		if err != nil {
			return nil, fmt.Errorf("data.%s: a default does not fit: %s", s.name, err.Error())
		}
		if !s.Optional {
			needs = append(needs, request)
		}
	}
	return needs, nil
}

// A reader is the [mcp.Call] that a view is shown for.
type reader interface {
	Invoke(context.Context, mcp.Request) (*mcp.Result, error)
	Hold(ctx context.Context, size int64) error
	Buffer(size int) *bufpool.Buffer
}

// counting returns call's Invoke, with the answers' bytes added up in read.
func counting(call reader, read *atomic.Int64) invoke {
	return func(ctx context.Context, request mcp.Request) (*mcp.Result, error) {
		result, err := call.Invoke(ctx, request)
		if err != nil {
			return nil, err
		}
		size := len(result.Data)
		if result.Media != nil {
			size = len(result.Media.Bytes)
		}
		if read.Add(int64(size)) > maxRead {
			return nil, mcp.Errorf(mcp.TooLarge, "The answers exceed a view's limit of %d MiB. Ask for less.", maxRead>>20)
		}
		return result, call.Hold(ctx, read.Load())
	}
}

func (v *view) fetch(ctx context.Context, run invoke, with values) ([]fetched, error) {
	parts := make([]fetched, len(v.sources))
	group, ctx := errgroup.WithContext(ctx)
	for i, s := range v.sources {
		fetch := func() (err error) {
			if parts[i], err = s.fetch(ctx, run, with); err == nil {
				return nil
			}
			failure := *mcp.AsError(err)
			if s.Optional {
				parts[i] = fetched{[]byte("null"), "unavailable (" + string(failure.Code) + ")"}
				return nil
			}
			failure.Message = fmt.Sprintf("The view's data %q could not be read. %s", s.name, failure.Message)
			return &failure
		}
		if len(parts) == 1 { // a new goroutine's stack costs a tenth of a small view
			return parts, fetch()
		}
		group.Go(fetch)
	}
	return parts, group.Wait()
}

func (v *view) show(ctx context.Context, call reader, with values) (*mcp.Result, error) {
	var read atomic.Int64
	parts, err := v.fetch(ctx, counting(call, &read), with)
	if err != nil {
		return nil, err
	}
	size := len(with.args)
	for _, part := range parts {
		size += escapedSize(part.json)
	}
	if size > maxData {
		return nil, mcp.Errorf(mcp.TooLarge, "The data exceeds a view's limit of %d MiB. Ask for less, or have the administrator set the view's select.", maxData>>20)
	}
	// The data is copied into the result, into the page, and into both on their way out.
	if err := call.Hold(ctx, read.Load()+2*int64(size)); err != nil {
		return nil, err
	}

	payload := jsonx.AppendString(append(call.Buffer(size+256).B, `{"view":`...), v.tool)
	payload = append(payload, `,"params":`+cmp.Or(string(with.args), "{}")+`,"data":{`...)
	var counts []string
	for i, s := range v.sources {
		payload = append(jsonx.AppendKey(payload, s.name), parts[i].json...)
		counts = append(counts, s.name+": "+parts[i].summary)
	}
	payload = append(payload, "}}"...)

	summary := "The view " + v.tool + " is shown to the user"
	if counts != nil {
		summary += ", with " + strings.Join(counts, ", ")
	}
	return &mcp.Result{Data: payload, View: &mcp.View{
		Summary: summary + ".", URI: v.uri, MIMEType: embeddedType, HTML: v.page.render(payload), Meta: v.meta,
	}}, nil
}
