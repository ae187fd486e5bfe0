package spec

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A schemaKey names a schema that references share. As a base of another, a
// schema does not stand for its subtypes.
type schemaKey struct {
	location
	base bool
}

// ParseSchema reads a schema, given as JSON, that has no references.
func ParseSchema(text []byte) *Schema {
	return (&Document{leaves: map[string]*Schema{}}).schema(node{Result: gjson.ParseBytes(text)})
}

func (d *Document) schema(n node) *Schema { return d.subschema(n, false) }

func (d *Document) subschema(n node, base bool) *Schema {
	if ref := n.Get("$ref"); ref.Type == gjson.String && len(n.Map()) == 1 {
		return d.named(n.file, ref.Str, base)
	}
	if s := d.leaves[n.Raw]; s != nil {
		return s
	}
	s := &Schema{}
	d.fill(s, n, location{}, base)
	if strings.Count(n.Raw, "{") == 1 && len(s.AllOf) == 0 {
		d.leaves[n.Raw] = s
	}
	return s
}

func (d *Document) named(from, ref string, base bool) *Schema {
	n, at, err := d.refs.resolve(from, ref)
	if err != nil {
		return &Schema{flaw: err}
	}
	key := schemaKey{at, base && n.get("discriminator").Exists()}
	s := d.schemas[key]
	if s == nil {
		s = &Schema{}
		d.schemas[key] = s
		d.fill(s, n, at, key.base)
	}
	return s
}

func (d *Document) schemaList(n node, base bool) (list []*Schema) {
	for _, item := range n.members() {
		list = append(list, d.subschema(item, base))
	}
	return list
}

// fill reads the keywords of all three versions. One that is malformed says nothing.
func (d *Document) fill(s *Schema, n node, at location, base bool) {
	s.never = n.Type == gjson.False
	readRules(&s.Rules, n)
	single := map[string]**Schema{
		"items": &s.Items, "additionalProperties": &s.Additional, "not": &s.not, "contains": &s.contains,
		"if": &s.when, "then": &s.then, "else": &s.other, "propertyNames": &s.names,
	}
	for keyword, value := range n.members() {
		if field := single[keyword]; field != nil && (value.IsObject() || value.IsBool()) {
			*field = d.schema(value)
		}
		switch keyword {
		case "$ref":
			s.AllOf = append(s.AllOf, d.named(n.file, value.Str, base))
		case "allOf":
			s.AllOf = append(s.AllOf, d.schemaList(value, true)...)
		case "anyOf":
			s.AnyOf = d.schemaList(value, false)
		case "oneOf":
			s.OneOf = d.schemaList(value, false)
		case "prefixItems":
			s.prefixItems = d.schemaList(value, false)
		case "required":
			s.Required = n.texts(keyword)
		case "properties":
			for name, p := range value.members() {
				s.Properties = append(s.Properties, Property{name, d.schema(p)})
			}
		case "patternProperties":
			for pattern, p := range value.members() {
				if names, err := regexp.Compile(pattern); err == nil {
					s.patterns = append(s.patterns, patternProperty{names, d.schema(p)})
				}
			}
		case "dependentSchemas":
			for name, p := range value.members() {
				s.dependents = append(s.dependents, Property{name, d.schema(p)})
			}
		case "dependentRequired":
			for name := range value.members() {
				s.dependents = append(s.dependents, Property{name, &Schema{Required: value.texts(gjson.Escape(name))}})
			}
		}
	}
	if n.get("discriminator").Exists() && !base {
		d.discriminate(s, n, at)
	}
}

// discriminate ties each variant of s to its values of the discriminating
// property. The variants are those of oneOf or anyOf, or else s's subtypes.
func (d *Document) discriminate(s *Schema, n node, at location) {
	discriminator := n.get("discriminator")
	property := discriminator.text("propertyName")
	if discriminator.Type == gjson.String {
		property = discriminator.Str
	}
	var refs []string
	for _, keyword := range []string{"oneOf", "anyOf"} {
		for _, variant := range n.get(keyword).members() {
			refs = append(refs, variant.text("$ref"))
		}
	}
	if property == "" || slices.Contains(refs, "") {
		return
	}
	if len(refs) == 0 {
		if refs = d.subtypes(at); len(refs) == 1 {
			return
		}
	}
	s.OneOf, s.AnyOf = nil, nil
	for _, ref := range refs {
		tag := Typed(String, "")
		for value, target := range discriminator.get("mapping").members() {
			if path.Base(target.Str) == path.Base(ref) {
				tag.Rules.Enum = append(tag.Rules.Enum, value)
			}
		}
		if len(tag.Rules.Enum) == 0 {
			tag.Rules.Enum = []any{path.Base(ref)}
		}
		s.AnyOf = append(s.AnyOf, &Schema{
			Properties: []Property{{property, tag}}, Required: []string{property},
			AllOf: []*Schema{d.named(n.file, ref, true)},
		})
	}
}

// subtypes returns references to the schema at a location, and to those beside
// it that extend it, directly or not.
func (d *Document) subtypes(at location) []string {
	refs := []string{"#" + at.pointer}
	if at.pointer == "" {
		return refs
	}
	folder := path.Dir(at.pointer)
	siblings, _ := d.refs.find(location{at.file, folder})
	for i := 0; i < len(refs); i++ {
		for name, sibling := range siblings.members() {
			ref := "#" + folder + "/" + pointerEscaper.Replace(name)
			for _, part := range sibling.get("allOf").members() {
				if part.text("$ref") == refs[i] && !slices.Contains(refs, ref) {
					refs = append(refs, ref)
				}
			}
		}
	}
	return refs
}
