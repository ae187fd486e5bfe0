package spec

import (
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

const components = `
components:
  schemas:
    Node: {type: object, properties: {name: {type: string}, children: {type: array, items: {$ref: "#/components/schemas/Node"}}}}
    Pet: {type: object, required: [kind], discriminator: {propertyName: kind}, properties: {kind: {type: string}}}
    Cat: {allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {lives: {type: integer}}}]}
    Dog: {allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {bark: {type: boolean}}}]}
    Loop: {allOf: [{$ref: "#/components/schemas/Loop"}], type: string}
    Twice:
      anyOf:
        - {properties: {a: {$ref: "#/components/schemas/Twice"}}}
        - {properties: {a: {$ref: "#/components/schemas/Twice"}, b: {}}}
`

func bodySchema(t *testing.T, schema string) *Schema {
	t.Helper()
	schema = strings.ReplaceAll(schema, "@", "#/components/schemas/")
	return mustRequest(t, "openapi: 3.1.0\npaths: {/a: {post: {requestBody: {content: {application/json: {schema: "+schema+"}}}}}}"+components).Body.Schema
}

func TestCheck(t *testing.T) {
	type cases = map[string]string // a value, and a part of its error
	for schema, values := range map[string]cases{
		`{}`:                                {`{"any":[null]}`: "", `null`: ""},
		`{type: object}`:                    {`{"any":1}`: "", `[]`: "must be of type object"},
		`{properties: {a: {type: string}}}`: {`{"b":1}`: `has no field "b". Valid: a`, `{"a":null}`: "body.a must not be null"},
		`{properties: {a: {}}, additionalProperties: {type: integer}}`:   {`{"b":1}`: "", `{"b":"x"}`: "body.b"},
		`{required: [id, a], properties: {id: {readOnly: true}, a: {}}}`: {`{"a":1}`: "", `{"a":1,"id":2}`: "read-only", `{}`: "body.a is required"},
		`{properties: {a: {type: string, required: true}}}`:              {`{}`: ""},
		`{allOf: [{properties: {a: {}}}, {properties: {b: {}}}]}`:        {`{"a":1,"b":2}`: "", `{"c":1}`: "Valid: a, b"},
		`{allOf: [{type: string}, {maxLength: 2}]}`:                      {`"ab"`: "", `"abc"`: "maximum string length is 2"},
		`{oneOf: [{properties: {a: {}}}, {properties: {b: {}}}]}`:        {`{"b":1}`: "", `{"a":1,"b":2}`: "exactly one", `{"c":1}`: "exactly one"},
		`{anyOf: [{type: integer}, {type: array, minItems: 1}]}`:         {`1`: "", `[1]`: "", `[]`: "at least 1 items"},
		`{$ref: "@Node"}`: {`{"children":[{"children":[{"name":"x"}]}]}`: "", `{"children":[{"children":[{"nme":1}]}]}`: "body.children[0].children[0] has no field"},
		`{$ref: "@Pet"}`:  {`{"kind":"Cat","lives":9}`: "", `{"kind":"Cat","bark":true}`: `no field "bark"`, `{"kind":"Cow"}`: `"Dog"`},
		`{$ref: "@Cat"}`:  {`{"kind":"Cat","lives":9}`: "", `{"kind":"Dog","bark":true}`: `no field "bark"`},
		`{oneOf: [{$ref: "@Cat"}, {$ref: "@Dog"}], discriminator: {propertyName: kind, mapping: {c: "@Cat"}}}`: {
			`{"kind":"c"}`: "", `{"kind":"Dog","bark":true}`: "", `{"kind":"c","lives":"x"}`: "body.lives", `{}`: "body.kind is required",
		},
		`{$ref: "@Loop"}`:                                               {`"x"`: "", `1`: "must be a string"},
		`{$ref: "@Twice"}`:                                              {strings.Repeat(`{"a":`, 60) + "{}" + strings.Repeat("}", 60): "too many alternatives"},
		`{type: string, nullable: true}`:                                {`null`: ""},
		`{type: [string, "null"]}`:                                      {`null`: "", `1`: "must be"},
		`{anyOf: [{type: string}, {type: "null"}]}`:                     {`null`: "", `1`: "none of the allowed forms"},
		`{type: string, pattern: "^a+$"}`:                               {`"aa"`: "", `"b"`: "regular expression"},
		`{type: string, pattern: "^(?!x)"}`:                             {`"a"`: ""},
		`{type: string, format: date}`:                                  {`"2026-01-31"`: "", `"31.01.2026"`: "date"},
		`{type: string, enum: [1, 2]}`:                                  {`"1"`: "", `"3"`: "allowed values"},
		`{const: 5}`:                                                    {`5`: "", `6`: "allowed values"},
		`{type: integer, format: int64}`:                                {`9223372036854775807`: "", `1.5`: "integer"},
		`{type: number, multipleOf: 0.01}`:                              {`0.07`: "", `0.075`: "multiple", `1e999999999`: "multiple"},
		`{exclusiveMinimum: 0}`:                                         {`0.1`: "", `0`: "more than 0"},
		`{maximum: 1, exclusiveMaximum: true}`:                          {`0`: "", `1`: "less than 1"},
		`{not: {required: [a, b]}}`:                                     {`{"a":1}`: "", `{"a":1,"b":2}`: "excludes"},
		`{if: {required: [a]}, then: {required: [b]}}`:                  {`{}`: "", `{"a":1}`: "body.b is required"},
		`{dependentRequired: {a: [b]}}`:                                 {`{"b":1}`: "", `{"a":1}`: "body.b is required"},
		`{prefixItems: [{type: string}], items: false}`:                 {`["a"]`: "", `["a",1]`: "body[1] is not allowed"},
		`{uniqueItems: true, contains: {type: string}}`:                 {`[1,"a"]`: "", `["a","a"]`: "repeats", `[1]`: "at least 1"},
		`{patternProperties: {"^x-": {}}, additionalProperties: false}`: {`{"x-a":1}`: "", `{"a":1}`: "no field"},
	} {
		s := bodySchema(t, schema)
		for value, want := range values {
			t.Run(schema, func(t *testing.T) { wantError(t, s.Check("body", gjson.Parse(value), nil), want) })
		}
	}
}

func TestFlatJoinsTheSchemasOfOneName(t *testing.T) {
	flat := ParseSchema([]byte(`{"allOf":[{"properties":{"a":{"type":"string"},"a":{"maxLength":3}}},{"properties":{"a":{"minLength":1}}}]}`)).Flat()
	if a := flat.Property("a").Flat(); len(flat.Properties) != 1 || a.Type() != String || a.Rules.MinLength != 1 || a.Rules.MaxLength == nil {
		t.Errorf("got %d properties, and %+v", len(flat.Properties), a.Rules)
	}
}

func TestErrorsNameNoHiddenField(t *testing.T) {
	s := bodySchema(t, `{required: [iban], properties: {iban: {}, name: {}}}`)
	for _, value := range []string{`{}`, `{"iban":1,"ibn":1}`} {
		err := s.Check("body", gjson.Parse(value), func(path string) bool { return path == "iban" })
		if err == nil || strings.Contains(err.Error(), "iban") {
			t.Errorf("%s: %v", value, err)
		}
	}
}

func TestTheByteFormatAcceptsWhatKinOpenAPIDoes(t *testing.T) {
	ours, theirs := bodySchema(t, `{type: string, format: byte}`), openapi3.NewBytesSchema()
	texts := []string{"", "=", "QQ==", "QQ===", "Q=Q", "=QQ", "QUJD\n", "QQ==\n"}
	for c := range rune(256) {
		texts = append(texts, "QU"+string(c)+"D")
	}
	for _, text := range texts {
		got, want := ours.Check("body", jsonx.Value(jsonx.AppendString(nil, text)), nil), theirs.VisitJSON(text)
		if (got == nil) != (want == nil) {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}
