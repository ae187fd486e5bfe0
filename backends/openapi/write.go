package openapi

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A change is a write that has been checked and encoded.
type change struct {
	op  *operation
	in  input
	req *destination.Request
}

func (op *operation) write(_ context.Context, call *mcp.Call) (mcp.Change, error) {
	in, err := op.readInput(call)
	if err != nil {
		return nil, err
	}
	req, err := op.build(&in, "")
	if err != nil {
		return nil, err
	}
	var key []string
	for i, a := range op.arguments {
		if a.In == spec.InPath {
			key = append(key, a.Name+"="+in.values[i].String())
		}
	}
	call.Note(func(t *mcp.Trail) { t.Method, t.Path, t.Key = req.Method, req.Template, strings.Join(key, ",") })
	return &change{op, in, req}, nil
}

// Preview shows the caller's part of the request, since a configured value may
// be a secret, and the result of the paired read.
func (c *change) Preview(ctx context.Context) (mcp.Preview, error) {
	out := jsonx.AppendString(jsonx.AppendKey([]byte(`{"request":{`), "method"), c.req.Method)
	out = jsonx.AppendString(jsonx.AppendKey(out, "path"), c.op.source.Path)
	out = append(jsonx.AppendKey(out, "parameters"), '{')
	for i, a := range c.op.arguments {
		if c.in.values[i].Exists() {
			out = append(jsonx.AppendKey(out, a.name), c.in.values[i].Raw...)
		}
	}
	out = append(out, '}')
	room := c.in.call.Room(nil, nil) - previewFrame
	if body := c.in.body.Raw; len(body) > room*2/3 {
		out = fmt.Appendf(out, `,"body_not_shown":{"size":%d,"sha256":"%x"}`, len(body), sha256.Sum256(jsonx.Bytes(body)))
	} else if body != "" {
		out = append(jsonx.AppendKey(out, bodyArgument), body...)
	}
	out = append(out, '}')
	if c.op.preview == nil {
		return mcp.Preview{Data: append(out, '}')}, nil
	}

	current, version, err := c.op.preview.read(ctx, &c.in)
	if err != nil {
		return mcp.Preview{}, err
	}
	part, err := current.Cut(jsoncut.Mark{}, room-len(out))
	if err != nil {
		return mcp.Preview{}, mcp.Errorf(mcp.TooLarge, "Nothing was changed. The record is too large to preview: %v. "+
			"Ask the administrator to set `fields` for %s.", err, c.op.preview.op.offered.Name)
	}
	if out = append(jsonx.AppendKey(out, "current"), part.Data...); !part.Next.IsZero() {
		out = append(out, `,"current_is_cut":true`...)
	}
	return mcp.Preview{Data: append(out, '}'), Version: version}, nil
}

// previewFrame is room for the message and the token around a preview.
const previewFrame = 600

func (c *change) Commit(ctx context.Context, version string) (*mcp.Result, error) {
	if version != "" && c.op.preview != nil {
		_, now, err := c.op.preview.read(ctx, &c.in)
		if err != nil {
			return nil, err
		}
		if now != version {
			return nil, mcp.Errorf(mcp.Conflict, "Nothing was changed, because the record has changed since the preview. "+
				"Call again without the confirmation for a new one.")
		}
	}
	resp, err := c.op.service.client.send(ctx, c.req)
	if err != nil {
		return nil, err
	}
	defer resp.Release()

	page, err := c.op.decode(&c.in, resp, c.in.call.Buffer(len(resp.Body)).B, nil)
	if err != nil && mcp.AsError(err).Code == mcp.BackendAuth {
		return nil, mcp.Errorf(mcp.OutcomeUnknown, "The backend answered with a web page, so the change may or may not have been made. "+
			"Read the record before you try again.")
	}
	// The change is made, so whatever goes wrong from here on is only a warning.
	result := &mcp.Result{Status: resp.Status}
	if err != nil {
		result.Warnings = []string{"The change was made. " + err.Error()}
		return result, nil
	}
	const cutWarning = "The change was made, but its answer is too large to show in full. Read the record for the rest."
	room := c.in.call.Room(nil, []string{cutWarning})
	if page.Media != nil {
		// Base64 is a third larger than the bytes.
		if size := len(page.Media.Bytes); size > room*2/3 || len(jsonx.AppendString(nil, page.Media.Bytes)) > room {
			result.Warnings = []string{cutWarning}
		} else {
			result.Media = page.Media
		}
		return result, nil
	}
	if page.Text != nil {
		page.Trim(c.op.fields, nil)
	}
	part, err := page.Cut(jsoncut.Mark{}, room)
	if result.Data = part.Data; err != nil || !part.Next.IsZero() {
		result.Warnings = []string{cutWarning}
	}
	return result, nil
}
