package spec

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"testing"

	"github.com/tidwall/gjson"
)

// The cases follow the style examples of the OpenAPI specification.
func TestStyles(t *testing.T) {
	const text, list, object = `"blue"`, `["blue","black"]`, `{"R":100,"G":200}`
	for _, tc := range []struct{ declaration, value, want, problem string }{
		{"in: path", text, "blue", ""},
		{"in: path", list, "blue,black", ""},
		{"in: path", object, "R,100,G,200", ""},
		{"in: path, explode: true", list, "blue,black", ""},
		{"in: path, explode: true", object, "R=100,G=200", ""},
		{"in: path, style: label", list, ".blue,black", ""},
		{"in: path, style: label, explode: true", list, ".blue.black", ""},
		{"in: path, style: label, explode: true", object, ".R=100.G=200", ""},
		{"in: path, style: matrix", text, ";c=blue", ""},
		{"in: path, style: matrix", object, ";c=R,100,G,200", ""},
		{"in: path, style: matrix, explode: true", list, ";c=blue;c=black", ""},
		{"in: path, style: matrix, explode: true", object, ";R=100;G=200", ""},
		{"in: query", list, "c=blue&c=black", ""},
		{"in: query", object, "R=100&G=200", ""},
		{"in: query, explode: false", object, "c=R,100,G,200", ""},
		{"in: query, style: spaceDelimited", list, "c=blue%20black", ""},
		{"in: query, style: pipeDelimited", object, "c=R%7C100%7CG%7C200", ""},
		{"in: query, style: deepObject", `{"R":1,"n":{"x":2}}`, "c%5BR%5D=1&c%5Bn%5D%5Bx%5D=2", ""},
		{"in: query, content: {application/json: {}}", `{"a":"b c"}`, "c=%7B%22a%22%3A%22b%20c%22%7D", ""},
		{"in: header", list, "blue,black", ""},
		{"in: header, explode: true", object, "R=100,G=200", ""},
		{"in: query", `"a b+c&d=é"`, "c=a%20b%2Bc%26d%3D%C3%A9", ""},
		{"in: query", `9007199254740993`, "c=9007199254740993", ""},
		{"in: query", `[]`, "", "empty"},
		{"in: query, explode: false", `["a,b"]`, "", "start of the next"},
		{"in: header", `"a\r\nX: y"`, "", "line breaks"},
	} {
		p := mustRequest(t, `{openapi: 3.0.4, paths: {"/{c}": {get: {parameters: [{name: c, `+tc.declaration+`}]}}}}`).Parameters[0]
		got, err := p.Append(nil, gjson.Parse(tc.value))
		if wantError(t, err, tc.problem); err == nil && string(got) != tc.want {
			t.Errorf("%s, %s: got %s, want %s", tc.declaration, tc.value, got, tc.want)
		}
	}
}

func TestCollectionFormats(t *testing.T) {
	for format, want := range map[string]string{"null": "c=a,b", "csv": "c=a,b", "ssv": "c=a%20b", "tsv": "c=a%09b", "pipes": "c=a%7Cb", "multi": "c=a&c=b"} {
		p := mustRequest(t, `{swagger: 2, paths: {/a: {get: {parameters: [{name: c, in: query, type: array, collectionFormat: `+format+`}]}}}}`).Parameters[0]
		if got, err := p.Append(nil, gjson.Parse(`["a","b"]`)); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v", format, got, err)
		}
	}
}

func TestAPathParameterStaysOneSegment(t *testing.T) {
	for _, tc := range []struct{ template, value, want string }{
		{"/a/{id}/b", "/X/1?y#z", "/a/%2FX%2F1%3Fy%23z/b"},
		{"/a b/{id}", "%2e", "/a%20b/%252e"},
		{"/Set('{id}')", "1',B='2", "/Set('1%27%27%2CB%3D%27%272')"},
		{"/a/{id}", "", ""},
		{"/a/{id}", "..", ""},
		{"/a/{id}", "x/../../y", ""},
		{"/a/{id}", `..\y`, ""},
		{"/a/{id}", "..;y", ""},
	} {
		op := &Operation{Path: tc.template}
		m := op.Matcher()
		got, err := m.template.Expand(func(string) string { return string(AppendEscaped(nil, tc.value)) })
		if got != tc.want || (err == nil) != (tc.want != "") {
			t.Errorf("%s with %q: got %q, %v", tc.template, tc.value, got, err)
		}
		if err == nil && (!m.Matches(got) || m.Values(got)["id"] != tc.value) {
			t.Errorf("%s does not give back %q", got, tc.value)
		}
	}
}

func encode(t *testing.T, operation, value string) (data []byte, contentType string) {
	t.Helper()
	body := mustRequest(t, operation).Body
	err := body.Schema.Check("body", gjson.Parse(value), nil)
	if err == nil {
		data, contentType, err = body.Encode(gjson.Parse(value))
	}
	if err != nil {
		t.Fatal(err)
	}
	return data, contentType
}

func TestBodies(t *testing.T) {
	for _, tc := range []struct{ content, value, want, wantType string }{
		{`application/xml: {}, application/json: {}`, `[9007199254740993]`, `[9007199254740993]`, jsonType},
		{`application/merge-patch+json: {}`, `{"a":null}`, `{"a":null}`, "application/merge-patch+json"},
		{formType + `: {encoding: {l: {explode: false}}}`, `{"a":"x y&z","l":[1,2],"m":[3,4]}`, "a=x%20y%26z&l=1,2&m=3&m=4", formType},
		{`application/xml: {schema: {type: object}}`, `"<a/>"`, "<a/>", "application/xml"},
		{`image/png: {schema: {type: string, format: binary}}`, `{"data":"AP8="}`, "\x00\xff", "image/png"},
	} {
		got, contentType := encode(t, `{openapi: 3.0.0, paths: {/a: {post: {requestBody: {content: {`+tc.content+`}}}}}}`, tc.value)
		if string(got) != tc.want || contentType != tc.wantType {
			t.Errorf("%s: got %q as %s", tc.content, got, contentType)
		}
	}
}

func TestMultipart(t *testing.T) {
	data, contentType := encode(t,
		`{swagger: 2, paths: {/a: {post: {parameters: [{name: note, in: formData, type: string}, {name: scan, in: formData, type: file}]}}}}`,
		`{"note":"é","scan":{"data":"AP8=","filename":"a\"\r\n.png","contentType":"image/png"}}`)
	_, parameters, err := mime.ParseMediaType(contentType)
	if err != nil {
		t.Fatal(err)
	}
	form, err := multipart.NewReader(bytes.NewReader(data), parameters["boundary"]).ReadForm(1 << 20)
	if err != nil {
		t.Fatal(err)
	}
	scan := form.File["scan"][0]
	file, err := scan.Open()
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(file)
	if err != nil || form.Value["note"][0] != "é" || string(content) != "\x00\xff" ||
		scan.Filename != "a%22%0D%0A.png" || scan.Header.Get("Content-Type") != "image/png" {
		t.Errorf("got %q, %v", data, err)
	}
}
