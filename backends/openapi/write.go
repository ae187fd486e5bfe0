package openapi

import (
	"context"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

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

// Preview shows the request and the result of the paired read. Of a pinned
// member of the body it shows only the place, since the value may be a secret.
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
	body, pinned := c.op.body.shown(&c.in)
	if len(body.Raw) > room/2 {
		out = mcp.AppendShortened(jsonx.AppendKey(out, bodyArgument), body, maxText)
	} else if body.Exists() {
		out = append(jsonx.AppendKey(out, bodyArgument), body.Raw...)
	}
	if len(pinned) > 0 {
		out = append(jsonx.AppendKey(out, "set_by_gateway"), '[')
		for _, pointer := range pinned {
			out = jsonx.AppendString(jsonx.AppendComma(out), pointer)
		}
		out = append(out, ']')
	}
	if out = append(out, '}'); c.req.Method == http.MethodPut {
		out = jsonx.AppendString(jsonx.AppendKey(out, "warning"), "PUT replaces the whole record, so the backend may reset each field that the body lacks.")
	}
	if len(out) > room {
		return mcp.Preview{}, mcp.Errorf(mcp.TooLarge, "Nothing was changed. The request is too large to preview; send it in smaller parts.")
	}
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

// shown returns the caller's body with its defaults, and where the configuration
// pins a member. b may be nil.
func (b *body) shown(in *input) (value gjson.Result, pinned []string) {
	if value = in.body; b == nil || !in.fullBody.Exists() {
		return value, nil
	}
	if !value.Exists() {
		value = gjson.Parse("{}")
	}
	mask := jsoncut.NewMask(lower(in.hidden)...)
	for _, s := range b.settings {
		switch {
		case mask.Hides(strings.ToLower(strings.Join(s.path, "."))):
		case s.yields:
			member, _ := s.json(in.call) // a default is fixed
			value = jsonx.Value(s.apply(nil, value, s.path, member))
		default:
			pinned = append(pinned, "/"+strings.Join(s.path, "/"))
		}
	}
	return value, pinned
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
	page, err := c.op.decode(&c.in, resp, nil)
	if err != nil && mcp.AsError(err).Code == mcp.BackendAuth {
		return nil, mcp.Errorf(mcp.OutcomeUnknown, "The backend answered with a web page. %s", destination.InDoubtAdvice)
	}
	// The change is made, so whatever goes wrong from here on is only a warning.
	result := &mcp.Result{Status: resp.Status, Warnings: destination.Caveats(resp.Status)}
	if err != nil {
		result.Warnings = append(result.Warnings, "The change was made. "+err.Error())
		return result, nil
	}
	const cutWarning = "The change was made, but its answer is too large to show in full. Read the record for the rest."
	room := c.in.call.Room(nil, append(result.Warnings, cutWarning))
	if page.Media != nil {
		// Base64 is a third larger than the bytes.
		if size := len(page.Media.Bytes); size > room*2/3 || len(jsonx.AppendString(nil, page.Media.Bytes)) > room {
			result.Warnings = append(result.Warnings, cutWarning)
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
		result.Warnings = append(result.Warnings, cutWarning)
	}
	return result, nil
}
