package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/byname"
)

// A Request is what an operation takes.
type Request struct {
	Path       Template
	Parameters []*Parameter
	// Body is nil if the operation takes none.
	Body *Body
	// Accept is the value for the header of that name.
	Accept string
}

// The places where a parameter can go.
const (
	InPath   = openapi3.ParameterInPath
	InQuery  = openapi3.ParameterInQuery
	InHeader = openapi3.ParameterInHeader
	InCookie = openapi3.ParameterInCookie
)

// Request resolves what the operation takes. Its schemas may have flaws.
func (o *Operation) Request() (*Request, error) {
	d := o.doc
	r := &Request{Accept: o.accept()}
	var form []*Parameter
	declared, err := o.parameters()
	if err != nil {
		return nil, err
	}
	for _, n := range declared {
		switch in := n.text("in"); in {
		case InPath, InQuery, InHeader, InCookie:
			r.Parameters = append(r.Parameters, d.parameter(n))
		case "formData":
			form = append(form, d.parameter(n))
		case "body":
			r.Body = newBody(preferred(o.mediaTypes("consumes")), d.schema(n.get("schema")), nil)
			r.Body.Required, r.Body.Description = n.Get("required").Bool(), n.text("description")
		default:
			return nil, fmt.Errorf("parameter %q is in %q, which is no place for one", n.text("name"), in)
		}
	}
	if len(form) > 0 {
		r.Body = formBody(form, o.mediaTypes("consumes"))
	}
	if n := o.node.get("requestBody"); n.Exists() {
		if r.Body, err = d.requestBody(n); err != nil {
			return nil, err
		}
	}
	if r.Path, err = parseTemplate(o.Path); err != nil {
		return nil, err
	}
	r.matchPath()
	return r, nil
}

// matchPath makes the path parameters those of the template, as files do not
// always have it.
func (r *Request) matchPath() {
	names := r.Path.names
	r.Parameters = slices.DeleteFunc(r.Parameters, func(p *Parameter) bool {
		return p.In == InPath && !slices.Contains(names, p.Name)
	})
	for _, name := range names {
		if !slices.ContainsFunc(r.Parameters, func(p *Parameter) bool { return p.In == InPath && p.Name == name }) {
			r.Parameters = append(r.Parameters, NewParameter(InPath, name))
		}
	}
}

// parameters returns those of the path and of the operation, which override them.
func (o *Operation) parameters() (list []node, err error) {
	for _, owner := range []node{o.item, o.node} {
		for _, n := range owner.get("parameters").members() {
			if n, err = o.doc.refs.follow(n); err != nil {
				return nil, err
			}
			list = append(list, n)
		}
	}
	slices.Reverse(list) // so that the last of a name stays
	list = byname.In(list, func(n node) string { return n.text("in") + " " + n.text("name") }).Distinct()
	slices.Reverse(list)
	return list, nil
}

// separators are those of an unexploded list, by style or collectionFormat.
var separators = map[string]string{
	"ssv": " ", "tsv": "\t", "pipes": "|",
	openapi3.SerializationSpaceDelimited: " ", openapi3.SerializationPipeDelimited: "|",
}

func (d *Document) parameter(n node) *Parameter {
	p := NewParameter(n.text("in"), n.text("name"))
	p.Description, p.Required = n.text("description"), p.Required || n.Get("required").Bool()
	switch {
	case n.get("content").IsObject():
		for mediaType, content := range n.get("content").members() {
			p.Schema, p.json = d.schema(content.get("schema")), IsJSON(mediaType)
		}
	case n.get("schema").Exists():
		p.Schema = d.schema(n.get("schema"))
	default:
		p.Schema = d.schema(n) // Swagger puts the keywords beside the name
	}
	if d.swagger {
		format := n.text("collectionFormat")
		p.explode, p.separator = format == "multi", cmp.Or(separators[format], ",")
		// Swagger has no style for an object: those APIs take JSON text.
		p.json = p.Schema.Flat().Type() == Object
	} else {
		p.readStyle(n)
	}
	return p
}

func (p *Parameter) readStyle(n node) {
	p.style = cmp.Or(n.text("style"), p.style)
	p.explode, p.separator = p.style == openapi3.SerializationForm, cmp.Or(separators[p.style], ",")
	if explode := n.Get("explode"); explode.IsBool() {
		p.explode = explode.Bool()
	}
}

func (d *Document) requestBody(n node) (*Body, error) {
	n, err := d.refs.follow(n)
	if err != nil {
		return nil, err
	}
	contents := map[string]node{}
	var types []string
	for mediaType, content := range n.get("content").members() {
		contents[mediaType], types = content, append(types, mediaType)
	}
	mediaType := preferred(types)
	fields := map[string]*Parameter{}
	for name, encoding := range contents[mediaType].get("encoding").members() {
		field := NewParameter(InQuery, name)
		field.readStyle(encoding)
		field.contentType, _, _ = strings.Cut(encoding.text("contentType"), ",")
		field.json = IsJSON(field.contentType)
		fields[name] = field
	}
	body := newBody(mediaType, d.schema(contents[mediaType].get("schema")), fields)
	if body.Schema == file && !strings.Contains(strings.Join(types, ""), "*") {
		declared := Typed(String, "")
		for _, t := range types {
			declared.Rules.Enum = append(declared.Rules.Enum, t)
		}
		body.Schema = both(file, &Schema{Properties: []Property{{"contentType", declared}}})
	}
	body.Required, body.Description = n.Get("required").Bool(), n.text("description")
	return body, nil
}

// mediaTypes returns Swagger's "consumes" or "produces".
func (o *Operation) mediaTypes(keyword string) []string {
	if types := o.node.texts(keyword); len(types) > 0 {
		return types
	}
	return o.doc.mediaTypes[keyword]
}

// success returns the first response that stands for success and has a body.
func (o *Operation) success() node {
	for status, n := range o.node.get("responses").members() {
		if n, err := o.doc.refs.follow(n); err == nil && strings.HasPrefix(status, "2") &&
			(n.get("schema").Exists() || n.get("content").Exists()) {
			return n
		}
	}
	return node{}
}

func (o *Operation) accept() string {
	types := o.mediaTypes("produces")
	for mediaType := range o.success().get("content").members() {
		types = append(types, mediaType)
	}
	if len(types) == 0 || slices.Contains(types, "*/*") {
		return jsonType + ", */*;q=0.5"
	}
	return preferred(types)
}

// Response returns the schema of a successful JSON answer, or nil if the
// document gives none.
func (o *Operation) Response() *Schema {
	n := o.success()
	for mediaType, content := range n.get("content").members() {
		if IsJSON(mediaType) || mediaType == "*/*" {
			n = content
			break
		}
	}
	if n = n.get("schema"); !n.Exists() {
		return nil
	}
	return o.doc.schema(n)
}
