package expr

import (
	"bytes"
	"cmp"
	"net/url"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
)

// A rule runs one of the OASIS test cases. Those of expressions have no model,
// so only their syntax is checked.
type rule func(input string) error

// inURL decodes its input first, as a server would.
func inURL(r rule) rule {
	return func(input string) error {
		decoded, err := url.PathUnescape(input)
		return cmp.Or(err, r(decoded))
	}
}

// option takes the option's name off its input.
func option(r rule) rule {
	return inURL(func(input string) error {
		_, value, _ := strings.Cut(input, "=")
		return r(value)
	})
}

func valueOf(t edm.Type) rule {
	return func(input string) error {
		_, err := ParseValue(input, t)
		return err
	}
}

func literalOf(t edm.Type) rule {
	return inURL(func(input string) error {
		_, err := ParseKey(input, []*edm.Property{{Name: "P", Type: t}}, edm.V4)
		return err
	})
}

func abnfRules() map[string]rule {
	expression := func(input string) error {
		_, err := parseAll(parser{src: input}, (*parser).expression)
		return err
	}
	rules := map[string]rule{
		"filter": option(expression),
		"orderby": option(func(input string) error {
			_, err := Context{}.OrderBy(input)
			return err
		}),
		"select": option(func(input string) error {
			_, err := Context{}.Projection([]string{input}, nil)
			return err
		}),
		"expand": option(func(input string) error {
			_, err := Context{}.Projection(nil, []string{input})
			return err
		}),
		"anyexpr":                  inURL(func(input string) error { return expression("Items/" + input) }),
		"stringinurl":              inURL(func(input string) error { return expression("Name in [" + input + "]") }),
		"date":                     literalOf(edm.Type{Kind: edm.Date}),
		"guid":                     literalOf(edm.Type{Kind: edm.Guid}),
		"boolean":                  literalOf(edm.Type{Kind: edm.Boolean}),
		"datetimeoffsetvalueinurl": literalOf(edm.Type{Kind: edm.DateTimeOffset}),
	}
	for _, name := range []string{"commonexpr", "boolcommonexpr", "firstmemberexpr", "propertypathexpr", "isofexpr", "notexpr", "primitiveliteral", "null"} {
		rules[name] = inURL(expression)
	}
	pattern := &edm.EnumType{Namespace: "Sales", Name: "Pattern", Members: []string{"Solid", "Yellow"}, Flags: true}
	for kind := edm.String; kind <= edm.Enum; kind++ {
		t, name := edm.Type{Kind: kind}, strings.ToLower(kind.String())
		if kind == edm.Enum {
			t.Enum = pattern
		}
		rules[name+"value"], rules[name+"literal"] = valueOf(t), literalOf(t)
	}
	// The grammar knows no ranges, and its one case is +128.
	rules["sbyteliteral"] = rules["int16literal"]
	for _, shape := range []string{"point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "collection"} {
		rules["geography"+shape], rules["geometry"+shape] = inURL(expression), inURL(expression)
	}
	return rules
}

func TestOASISTestCases(t *testing.T) {
	var file struct {
		TestCases []struct {
			Name   string `yaml:"Name"`
			Rule   string `yaml:"Rule"`
			Input  string `yaml:"Input"`
			FailAt *int   `yaml:"FailAt"`
		} `yaml:"TestCases"`
	}
	// YAML reads a bare null as no input at all.
	text := bytes.ReplaceAll(corpus.Read(t, "abnf/odata-abnf-testcases.yaml"), []byte("Input: null"), []byte(`Input: "null"`))
	if err := yaml.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	rules := abnfRules()
	var parsed, unsupported, refused int
	for _, c := range file.TestCases {
		run := rules[strings.ToLower(c.Rule)]
		// Two cases are about spaces around the = of an option, which a caller never writes.
		if run == nil || c.Input == "$filter =true" || c.Input == "$filter= true" {
			continue
		}
		switch err := run(c.Input); {
		case c.FailAt != nil && err != nil:
			refused++
		case c.FailAt != nil:
			t.Errorf("%s: %s is invalid but was accepted", c.Name, c.Input)
		case err == nil:
			parsed++
		case refusedAs(err, Unsupported) && strings.Contains(err.Error(), " is not supported"):
			unsupported++
		default:
			t.Errorf("%s: %s is valid: %v", c.Name, c.Input, err)
		}
	}
	if got, want := [3]int{parsed, unsupported, refused}, [3]int{221, 148, 39}; got != want {
		t.Errorf("parsed, unsupported and refused: got %v, want %v", got, want)
	}
}
