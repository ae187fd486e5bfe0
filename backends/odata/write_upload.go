package odata

import (
	"context"
	"crypto/sha256"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/expr"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/base64x"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// streams returns the properties of a type whose content is uploaded apart.
func streams(typ *edm.Struct) []string {
	return names(slices.DeleteFunc(slices.Clone(typ.Properties), func(p *edm.Property) bool { return p.Type.Kind != edm.Stream || p.NotUpdatable }))
}

// uploadAccess returns what a role must grant for the set's upload, if it has
// one. Where either an update or a create will do, the operation decides.
func (set *entitySet) uploadAccess(can func(policy.Access) bool) (policy.Access, bool) {
	replaces := can(policy.Update) && (set.Type.HasStream || len(streams(set.Type)) > 0)
	switch creates := can(policy.Create) && set.Type.HasStream; {
	case set.Draft != nil:
		return 0, false
	case creates && replaces:
		return policy.Read, true
	case creates:
		return policy.Create, true
	}
	return policy.Update, replaces
}

// mayReplaceContent is false where fields are hidden, since content cannot be checked for them.
func (sc *scope) mayReplaceContent() bool {
	return len(sc.hidden) == 0 && sc.mayWrite(policy.Update) && sc.owner.supports(policy.Update) && sc.owner.reachesByKey(sc.rights)
}

// mayCreateFromContent is false under a row filter, since the service alone decides what the new row holds.
func (sc *scope) mayCreateFromContent() bool {
	_, restricted := sc.rights.Rows(sc.owner.Name, policy.Create)
	return sc.typ.HasStream && len(sc.hidden) == 0 && !restricted && sc.mayWrite(policy.Create) && sc.owner.supports(policy.Create)
}

// An upload replaces the content of an entity, or creates a media entity from content.
type upload struct {
	*scope
	entity *subject // nil if it is created
	// property is empty for a media entity's own content.
	property          string
	content           []byte
	contentType, slug string
}

func (sc *scope) upload() (c *change, err error) {
	args := map[string]gjson.Result{} // read once, since each look passes the content
	for name, value := range jsonx.Members(string(sc.call.Args)) {
		args[name] = jsonx.Value(value)
	}
	w := &upload{scope: sc, property: args["property"].Str, slug: args["slug"].Str}
	if w.content, err = contentOf(args["text"], args["base64"]); err != nil {
		return nil, err
	}
	mediaType, parameters, err := mime.ParseMediaType(args["content_type"].Str)
	if w.contentType = mime.FormatMediaType(mediaType, parameters); err != nil || !strings.Contains(mediaType, "/") {
		return nil, mcp.Errorf(mcp.InvalidArguments, "content_type must be a media type, such as application/pdf.")
	}
	if w.property == "" && !sc.typ.HasStream {
		w.property = streams(sc.typ)[0] // the schema requires it if there are several
	}

	switch creates := !args["key"].Exists() && !sc.owner.Singleton; {
	case creates && (w.property != "" || !sc.mayCreateFromContent()):
		return nil, mcp.Errorf(mcp.InvalidArguments, "Give the key of the entity whose content is to be replaced.")
	case creates && (strings.HasSuffix(mediaType, "json") || mediaType == "application/atom+xml" || mediaType == "application/xml"):
		return nil, mcp.Errorf(mcp.InvalidArguments, "A service may take %s for the new entity's properties. Upload it as application/octet-stream, or use create.", mediaType)
	case !creates:
		w.entity, err = sc.subject(policy.Update)
	}
	return &change{viewer: sc.viewer, subject: w.entity, effect: w}, err
}

func contentOf(text, encoded gjson.Result) ([]byte, error) {
	if text.Exists() == encoded.Exists() {
		return nil, mcp.Errorf(mcp.InvalidArguments, "Give the content either as text or as base64.")
	}
	if text.Exists() {
		return jsonx.Bytes(text.Str), nil
	}
	content, ok := base64x.Decode(encoded.Str)
	if !ok {
		return nil, mcp.Errorf(mcp.InvalidArguments, "base64 cannot be decoded. Use the standard alphabet, with padding.")
	}
	return content, nil
}

func (*upload) check(context.Context) error { return nil }

func (w *upload) preview(dst []byte) []byte {
	if w.entity == nil {
		dst = jsonx.AppendString(jsonx.AppendKey(dst, "entitySet"), w.owner.Name)
	}
	for _, item := range [][2]string{{"property", w.property}, {"slug", w.slug}, {"content_type", w.contentType}} {
		if item[1] != "" {
			dst = jsonx.AppendString(jsonx.AppendKey(dst, item[0]), item[1])
		}
	}
	dst = fmt.Appendf(dst, `,"size":%d,"sha256":"%x"`, len(w.content), sha256.Sum256(w.content))
	if w.entity != nil {
		dst = append(jsonx.AppendKey(dst, "entity"), w.entity.shown()...)
	}
	return dst
}

func (w *upload) request() (*destination.Request, error) {
	req := w.service.writeRequest(http.MethodPost, w.owner.path, w.owner.Name)
	if w.entity != nil {
		segment := "/$value"
		if w.property != "" {
			segment = "/" + expr.EscapePath(w.property)
		}
		path, template := w.addressOf(w.entity.key)
		req.Method, req.Path, req.Template = http.MethodPut, path+segment, template+segment
	}
	req.Body = w.content
	req.Header.Set("Content-Type", w.contentType)
	if w.slug != "" {
		req.Header.Set("Slug", encodeSlug(w.slug))
	}
	return req, nil
}

// encodeSlug percent-encodes only what a header cannot hold (RFC 5023, 9.7.1),
// since many services take the rest as it comes.
func encodeSlug(slug string) string {
	var b strings.Builder
	for _, r := range slug {
		if r < ' ' || r > '~' || r == '%' {
			b.WriteString(url.PathEscape(string(r)))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func (w *upload) outcome(ctx context.Context, answer *reply) *mcp.Result {
	var after written // what cannot be read is reported as none
	if w.entity == nil {
		after.now, _ = w.capture(answer, "")
	} else {
		after.key = w.entity.key
		after.now, _ = w.fetch(ctx, w.entity.key)
	}
	return w.report(ctx, answer, after)
}
