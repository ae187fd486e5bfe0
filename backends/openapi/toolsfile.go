package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
)

// A tool is one entry of a tools file. An operation that a glob names gets an
// entry with nothing set.
type tool struct {
	OperationID string `yaml:"operation_id"`
	ToolName    string `yaml:"tool_name"`
	Enabled     bool   `yaml:"enabled"`
	ReadOnly    *bool  `yaml:"read_only"`
	Description string `yaml:"description"`
	// AllowedParameters is nil if all are allowed.
	AllowedParameters []string                        `yaml:"allowed_parameters"`
	Defaults          map[string]yaml.Node            `yaml:"defaults"`
	Limits            map[string]map[string]yaml.Node `yaml:"limits"`
	Aliases           map[string]string               `yaml:"aliases"`

	Paging  *Paging  `yaml:"paging"`
	Fields  []string `yaml:"fields"`
	Preview *Preview `yaml:"preview"`
}

var (
	validToolName     = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	validArgumentName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
)

// limitKeywords are the constraints that "limits" can tighten.
var limitKeywords = []string{
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
	"minLength", "maxLength", "minItems", "maxItems", "enum", "pattern",
}

func readTools(path string) ([]*tool, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	tools, err := parseTools(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return tools, nil
}

func parseTools(text []byte) ([]*tool, error) {
	var file struct {
		Tools []*tool `yaml:"tools"`
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&file); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w\nUnder \"tools\", an entry takes operation_id, tool_name, enabled, read_only, "+
			"description, allowed_parameters, defaults, limits, aliases, paging, fields and preview", err)
	}
	// Decoding takes a key without a value for an absent one, which here allows everything.
	var plain struct{ Tools []map[string]any }
	_ = yaml.Unmarshal(text, &plain) // the decoder has accepted it
	for i, entry := range plain.Tools {
		if value, given := entry["allowed_parameters"]; given && value == nil {
			return nil, fmt.Errorf("entry %d: allowed_parameters has no value; write [] to allow none, or remove the key to allow all", i+1)
		}
	}
	names := map[string]bool{}
	for i, t := range file.Tools {
		switch {
		case t == nil || t.OperationID == "":
			return nil, fmt.Errorf("entry %d has no operation_id", i+1)
		case t.ToolName != "" && !validToolName.MatchString(t.ToolName):
			return nil, fmt.Errorf("tool_name %q: use at most 64 letters, digits, _ and -", t.ToolName)
		case t.ToolName != "" && names[t.ToolName]:
			return nil, fmt.Errorf("tool_name %q is used twice", t.ToolName)
		}
		names[t.ToolName] = true
	}
	if !slices.ContainsFunc(file.Tools, func(t *tool) bool { return t.Enabled }) {
		return nil, errors.New(`no entry under "tools" has "enabled: true"`)
	}
	return file.Tools, nil
}

// setting returns what a map of a tool holds for a parameter, under its own
// name or its alias.
func setting[V any](t *tool, settings map[string]V, name string) (V, bool) {
	value, ok := settings[name]
	if alias := t.Aliases[name]; !ok && alias != "" {
		value, ok = settings[alias]
	}
	return value, ok
}

// lists reports whether allowed_parameters has a parameter or its alias.
func (t *tool) lists(name string) bool {
	return slices.ContainsFunc(t.AllowedParameters, func(n string) bool { return n == name || n == t.Aliases[name] })
}

func (t *tool) allows(name string) bool { return t.AllowedParameters == nil || t.lists(name) }

// mentions reports whether the entry says anything of a parameter.
func (t *tool) mentions(name string) bool {
	_, hasDefault := setting(t, t.Defaults, name)
	_, hasLimit := setting(t, t.Limits, name)
	return t.lists(name) || t.allows(name) && (hasDefault || hasLimit || t.Aliases[name] != "")
}

// checkNames refuses a name that is none of the operation's, and a setting for
// something that is not exposed.
func (t *tool) checkNames(all, exposed []string) error {
	check := func(key string, names, valid []string, problem string) error {
		for _, name := range names {
			if !slices.ContainsFunc(valid, func(v string) bool { return v == name || t.Aliases[v] == name }) {
				return fmt.Errorf("%s: %q is %s. %s", key, name, problem, suggest.Choices(name, valid))
			}
		}
		return nil
	}
	const unknown, unexposed = "not a parameter of this operation", "not an exposed parameter"
	return errors.Join(
		check("allowed_parameters", t.AllowedParameters, all, unknown),
		check("aliases", slices.Sorted(maps.Keys(t.Aliases)), all, unknown),
		check("defaults", slices.Sorted(maps.Keys(t.Defaults)), exposed, unexposed),
		check("limits", slices.Sorted(maps.Keys(t.Limits)), exposed, unexposed),
	)
}

// limited returns schema with the entry's limits for a name. Both must hold, so
// a limit can only tighten.
func (t *tool) limited(name string, schema *spec.Schema) (*spec.Schema, error) {
	limits, ok := setting(t, t.Limits, name)
	if !ok {
		return schema, nil
	}
	kind := schema.Flat().Type()
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	add := func(keyword string, value *yaml.Node) {
		mapping.Content = append(mapping.Content, &yaml.Node{Value: keyword}, value)
	}
	for keyword, value := range limits {
		if err := checkLimit(keyword, &value, kind); err != nil {
			return nil, fmt.Errorf("limits of %s: %w", name, err)
		}
		add(keyword, &value)
	}
	if kind != "" {
		add("type", &yaml.Node{Kind: yaml.ScalarNode, Value: kind})
	}
	text, err := spec.FromYAML(mapping)
	return &spec.Schema{AllOf: []*spec.Schema{schema, spec.ParseSchema(text)}}, err
}

// checkLimit refuses a limit that would have no effect.
func checkLimit(keyword string, value *yaml.Node, kind string) error {
	var fits bool
	var err error
	switch keyword {
	case "enum":
		fits, err = kind != spec.Array && kind != spec.Object, value.Decode(&[]any{})
	case "pattern":
		_, err = regexp.Compile(value.Value)
		fits = kind == spec.String
	case "minLength", "maxLength":
		fits, err = kind == spec.String, value.Decode(new(uint))
	case "minItems", "maxItems":
		fits, err = kind == spec.Array, value.Decode(new(uint))
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		fits, err = kind == spec.Integer || kind == spec.Number, value.Decode(new(float64))
	default:
		return fmt.Errorf("unknown limit %q. %s", keyword, suggest.Choices(keyword, limitKeywords))
	}
	if _, mistyped := errors.AsType[*yaml.LoadErrors](err); mistyped && keyword != "enum" {
		return fmt.Errorf("line %d: %s must be a number, without quotes", value.Line, keyword)
	}
	if err == nil && !fits && kind != "" {
		err = fmt.Errorf("%s does not apply to a value of type %s", keyword, kind)
	}
	return err
}
