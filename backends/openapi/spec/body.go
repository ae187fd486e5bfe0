package spec

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/base64x"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
	bytesType     = "application/octet-stream"
)

// A Body is a request's body, in the one media type that is sent.
type Body struct {
	Description string
	Required    bool
	// Schema describes the JSON that a caller gives for the body. Text in
	// another format is a string there, and a file is an object.
	Schema *Schema
	// Declared is the document's own schema.
	Declared *Schema

	mediaType string
	encode    func(*Body, gjson.Result) (data []byte, contentType string, err error)
	// fields says how those members of a form are sent that differ from the default.
	fields map[string]*Parameter
}

// file is how a caller gives bytes. It mirrors how results carry them.
var file = &Schema{
	Rules: Typed(Object, "A file.").Rules, Required: []string{"data"},
	Properties: []Property{
		{"data", Typed(String, "The content, in base64.")},
		{"filename", Typed(String, "")},
		{"contentType", Typed(String, "")},
	},
}

func baseType(mediaType string) string {
	base, _, _ := strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(base))
}

// IsJSON reports whether a Content-Type is JSON.
func IsJSON(mediaType string) bool {
	base := baseType(mediaType)
	return strings.HasSuffix(base, "/json") || strings.HasSuffix(base, "+json")
}

// preferred returns the media type that serves a model best.
func preferred(types []string) string {
	rank := func(t string) int {
		base := baseType(t)
		return slices.Index([]bool{base == jsonType, IsJSON(t), base == "*/*", base == multipartType, base == formType, true}, true)
	}
	if len(types) == 0 {
		return jsonType
	}
	return slices.MinFunc(types, func(a, b string) int { return rank(a) - rank(b) })
}

func isBinary(s *Schema) bool { return s.Flat().Rules.Format == "binary" }

func newBody(mediaType string, schema *Schema, fields map[string]*Parameter) *Body {
	b := &Body{Schema: schema, Declared: schema, mediaType: mediaType, fields: fields}
	switch base := baseType(mediaType); {
	case base == formType:
		b.Schema, b.encode = both(Typed(Object, ""), schema), (*Body).encodeForm
	case base == multipartType:
		b.Schema, b.encode = withFiles(schema), (*Body).encodeMultipart
	case IsJSON(base):
		b.encode = (*Body).encodeText
	case isBinary(schema) || base == bytesType:
		b.Schema, b.encode = file, (*Body).encodeFile
	case base == "*/*":
		b.mediaType, b.encode = jsonType, (*Body).encodeText
	default:
		b.Schema, b.encode = Typed(String, "Text of type "+mediaType+"."), (*Body).encodeText
	}
	return b
}

// formBody makes a body of Swagger's formData parameters.
func formBody(form []*Parameter, consumes []string) *Body {
	schema, fields, mediaType := Typed(Object, ""), map[string]*Parameter{}, formType
	for _, p := range form {
		p.In, fields[p.Name] = InQuery, p
		schema.Properties = append(schema.Properties, Property{p.Name, p.Schema})
		if p.Required {
			schema.Required = append(schema.Required, p.Name)
		}
		if isBinary(p.Schema) || slices.Contains(consumes, multipartType) {
			mediaType = multipartType
		}
	}
	b := newBody(mediaType, schema, fields)
	b.Required = len(schema.Required) > 0
	return b
}

// withFiles returns a form's schema with file objects in place of binary strings.
func withFiles(schema *Schema) *Schema {
	form := *schema.Flat()
	form.AnyOf, form.Rules.Type, form.flaw = nil, file.Rules.Type, schema.Flaw()
	for i, p := range form.Properties {
		if flat := p.Flat(); isBinary(flat) {
			form.Properties[i].Schema = file
		} else if flat.Items != nil && isBinary(flat.Items) {
			form.Properties[i].Schema = &Schema{Rules: flat.Rules, Items: file}
		}
	}
	return &form
}

// Opaque reports whether the body is text or bytes whose fields cannot be seen.
func (b *Body) Opaque() bool { return !IsJSON(b.mediaType) && !b.IsForm() }

// IsForm reports whether the body is fields that servers read like a query's.
func (b *Body) IsForm() bool {
	base := baseType(b.mediaType)
	return base == formType || base == multipartType
}

// UndeclaredNames returns the names in the form for a value that are not those
// of its declared fields. It returns none for any other body.
func (b *Body) UndeclaredNames(value gjson.Result) (names []string) {
	if !value.IsObject() || !b.IsForm() {
		return nil
	}
	declared := b.Schema.Flat()
	for name, member := range jsonx.Each(value) {
		if declared.Property(name) == nil {
			names = append(names, name)
		}
		if baseType(b.mediaType) == formType {
			names = append(names, b.field(name).MemberNames(member)...)
		}
	}
	return names
}

// Encode returns the bytes to send for a value that conforms to b.Schema.
func (b *Body) Encode(value gjson.Result) (data []byte, contentType string, err error) {
	return b.encode(b, value)
}

func (b *Body) encodeText(value gjson.Result) ([]byte, string, error) {
	if IsJSON(b.mediaType) {
		return jsonx.Bytes(value.Raw), strings.Replace(b.mediaType, "*+", "", 1), nil
	}
	return jsonx.Bytes(value.Str), b.mediaType, nil
}

func (b *Body) encodeFile(value gjson.Result) ([]byte, string, error) {
	return readFile("body", value, b.mediaType)
}

func readFile(name string, value gjson.Result, declared string) (data []byte, contentType string, err error) {
	data, ok := base64x.Decode(jsonx.Member(value.Raw, "data").Str)
	if !ok {
		return nil, "", fmt.Errorf("%s.data is not base64; use the standard alphabet, with padding", name)
	}
	if strings.Contains(declared, "*") {
		declared = ""
	}
	base, parameters, err := mime.ParseMediaType(cmp.Or(jsonx.Member(value.Raw, "contentType").Str, declared, bytesType))
	if err != nil {
		return nil, "", fmt.Errorf("%s.contentType is not a media type such as application/pdf", name)
	}
	return data, mime.FormatMediaType(base, parameters), nil
}

func (b *Body) field(name string) *Parameter {
	return cmp.Or(b.fields[name], NewParameter(InQuery, name))
}

func (b *Body) encodeForm(value gjson.Result) (data []byte, _ string, err error) {
	for key, member := range value.ForEach {
		if member.Type == gjson.Null {
			continue
		}
		if len(data) > 0 {
			data = append(data, '&')
		}
		field := b.field(key.Str)
		if member.IsObject() && field.Spreads() {
			// Spread members could pose as other fields of the form.
			for inner := range member.ForEach {
				if value.Get(gjson.Escape(inner.Str)).Exists() {
					return nil, "", fmt.Errorf("body.%s repeats another field of the form", key.Str)
				}
			}
		}
		if data, err = field.Append(data, member); err != nil {
			return nil, "", fmt.Errorf("body.%s: %w", key.Str, err)
		}
	}
	return data, formType, nil
}

func (b *Body) encodeMultipart(value gjson.Result) ([]byte, string, error) {
	const headers = 4 << 10
	out := bytes.NewBuffer(make([]byte, 0, len(value.Raw)/4*3+headers)) // mostly base64, if it is large
	form := multipart.NewWriter(out)
	for name, member := range jsonx.Each(value) {
		schema := b.Schema.Property(name)
		isFile := schema != nil && (schema == file || schema.Items == file)
		for _, item := range jsonx.Items(member) {
			if err := b.writePart(form, name, item, isFile); err != nil {
				return nil, "", err
			}
		}
	}
	err := form.Close()
	return out.Bytes(), form.FormDataContentType(), err
}

func (b *Body) writePart(form *multipart.Writer, name string, value gjson.Result, isFile bool) (err error) {
	disposition := `form-data; name="` + partNames.Replace(name) + `"`
	data, contentType := jsonx.Bytes(plain(value)), b.field(name).contentType
	if isFile {
		disposition += `; filename="` + partNames.Replace(cmp.Or(jsonx.Member(value.Raw, "filename").Str, name)) + `"`
		if data, contentType, err = readFile("body."+name, value, contentType); err != nil {
			return err
		}
	} else if value.Type == gjson.JSON {
		contentType = cmp.Or(contentType, jsonType)
	}
	header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	part, err := form.CreatePart(header)
	if err == nil {
		_, err = part.Write(data)
	}
	return err
}

// partNames escapes names as browsers do, which is what servers expect.
var partNames = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A", `\`, "%5C")
