package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/byname"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// Check reports the first way in which a value of a request breaks s. Beyond
// JSON Schema, it refuses read-only members and those that no part of s
// declares. name is what the error calls the value. hidden, if not nil, tells
// the paths below it that an error must not name.
//
// kin-openapi checks each scalar. Objects, arrays and variants are walked here,
// since only the walk knows which members the matching variants declare.
func (s *Schema) Check(name string, value gjson.Result, hidden func(path string) bool) error {
	c := checker{hidden: hidden, steps: 100*len(value.Raw) + 10_000}
	err := c.value(s, value, topOf(name))
	if c.steps < 0 {
		return fmt.Errorf("%s nests too many alternatives to be checked; send a flatter value", name)
	}
	return err
}

type checker struct {
	hidden func(path string) bool
	// steps bounds the work, which variants within variants would let grow
	// exponentially.
	steps int
}

// A visit applies schemas to one value, and gathers those that hold.
type visit struct {
	*checker
	gjson.Result
	members jsonx.Object
	at      place
	applied []*Schema
}

func (c *checker) visit(value gjson.Result, at place) *visit {
	return &visit{checker: c, Result: value, members: jsonx.Object{Text: value.Raw}, at: at}
}

func (c *checker) value(s *Schema, value gjson.Result, at place) error {
	v := c.visit(value, at)
	if err := v.apply(s); err != nil {
		return err
	}
	return v.undeclared(v.applied)
}

func (v *visit) apply(s *Schema) error {
	if v.steps--; v.steps < 0 || s != nil && s.never {
		return fmt.Errorf("%s is not allowed", v.at)
	}
	if s == nil || slices.Contains(v.applied, s) || v.Type == gjson.Null && s.Rules.Nullable {
		return nil
	}
	v.applied = append(v.applied, s)
	if err := v.own(s); err != nil {
		return err
	}
	parts := slices.Clip(s.AllOf)
	if s.when != nil {
		if _, err := v.try(s.when); err == nil {
			parts = append(parts, s.then)
		} else {
			parts = append(parts, s.other)
		}
	}
	for _, d := range s.dependents {
		if v.has(d.Name) {
			parts = append(parts, d.Schema)
		}
	}
	for _, part := range parts {
		if err := v.apply(part); err != nil {
			return err
		}
	}
	if s.not != nil {
		if _, err := v.try(s.not); err == nil {
			return fmt.Errorf("%s has a form that the API excludes", v.at)
		}
	}
	if err := v.variants(s.AnyOf, false); err != nil {
		return err
	}
	return v.variants(s.OneOf, true)
}

// try returns the schemas that would hold if s were applied too.
func (v *visit) try(s *Schema) ([]*Schema, error) {
	trial := *v
	trial.applied = slices.Clip(v.applied)
	err := trial.apply(s)
	return trial.applied, err
}

func (v *visit) variants(variants []*Schema, onlyOne bool) error {
	var matches [][]*Schema
	var reasons []string
	for _, variant := range variants {
		if applied, err := v.try(variant); err == nil {
			matches = append(matches, applied)
		} else if reason := excerpt.Of(err.Error(), 300); len(reasons) < 6 && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	if len(matches) == 0 && len(reasons) > 0 {
		return fmt.Errorf("%s has none of the allowed forms: either %s", v.at, strings.Join(reasons, "; or "))
	}
	if onlyOne && len(matches) > 1 {
		// Few files close their variants, so the members decide between them.
		matches = slices.DeleteFunc(matches, func(applied []*Schema) bool { return v.undeclared(applied) != nil })
		if len(matches) != 1 {
			return fmt.Errorf("%s must have exactly one of its forms; give only the fields of one", v.at)
		}
	}
	for _, applied := range matches {
		for _, s := range applied {
			if !slices.Contains(v.applied, s) {
				v.applied = append(v.applied, s)
			}
		}
	}
	return nil
}

// own checks what s itself says, without its parts and variants.
func (v *visit) own(s *Schema) error {
	kind := Object
	if v.IsArray() {
		kind = Array
	}
	if v.Type != gjson.JSON {
		return v.scalar(&s.Rules)
	}
	if !s.Rules.Type.Permits(kind) {
		return fmt.Errorf("%s must be of type %s", v.at, strings.Join(s.Rules.Type.Slice(), " or "))
	}
	if len(s.Rules.Enum) > 0 {
		if err := v.scalar(&openapi3.Schema{Enum: s.Rules.Enum}); err != nil {
			return err
		}
	}
	if kind == Array {
		return v.array(s)
	}
	return v.object(s)
}

func (v *visit) count(n int, least uint64, most *uint64, what string) error {
	if uint64(n) < least {
		return fmt.Errorf("%s needs at least %d %s", v.at, least, what)
	}
	if most != nil && uint64(n) > *most {
		return fmt.Errorf("%s takes at most %d %s", v.at, *most, what)
	}
	return nil
}

func (v *visit) array(s *Schema) error {
	var n, contained int
	seen := map[string]bool{}
	for _, item := range jsonx.Each(v.Result) {
		schema := s.Items
		if n < len(s.prefixItems) {
			schema = s.prefixItems[n]
		}
		if err := v.value(schema, item, v.at.item(n)); err != nil {
			return err
		}
		if s.Rules.UniqueItems {
			if seen[item.Raw] {
				return fmt.Errorf("%s repeats an earlier item", v.at.item(n))
			}
			seen[item.Raw] = true
		}
		if s.contains != nil && v.visit(item, v.at.item(n)).apply(s.contains) == nil {
			contained++
		}
		n++
	}
	if s.contains != nil {
		if err := v.count(contained, *cmp.Or(s.Rules.MinContains, new(uint64(1))), s.Rules.MaxContains, "items of a certain form"); err != nil {
			return err
		}
	}
	return v.count(n, s.Rules.MinItems, s.Rules.MaxItems, "items")
}

func (v *visit) has(name string) bool { return v.members.Get(name).Exists() }

func (v *visit) hides(name string) bool { return v.hidden != nil && v.hidden(v.at.member(name).path()) }

func (v *visit) object(s *Schema) error {
	n, declared := 0, s.declared()
	for name, member := range jsonx.Each(v.Result) {
		n++
		at := v.at.member(name)
		if s.names != nil {
			if err := v.value(s.names, jsonx.Value(jsonx.AppendString(nil, name)), at); err != nil {
				return err
			}
		}
		schemas := declared.schemas(name)
		if len(schemas) == 0 && s.Additional != nil {
			if s.Additional.never {
				return v.unknown(name, []*Schema{s})
			}
			schemas = append(schemas, s.Additional)
		}
		for _, schema := range schemas {
			if schema.readOnly() {
				return fmt.Errorf("%s is read-only; leave it out", at)
			}
			if err := v.value(schema, member, at); err != nil {
				return err
			}
		}
	}
	for _, name := range s.Required {
		if v.has(name) || slices.ContainsFunc(s.Flat().declared().schemas(name), (*Schema).readOnly) {
			continue
		}
		if v.hides(name) {
			return fmt.Errorf("%s needs a field that your roles hide, so you cannot send it", v.at)
		}
		return fmt.Errorf("%s is required", v.at.member(name))
	}
	return v.count(n, s.Rules.MinProps, s.Rules.MaxProps, "fields")
}

func (s *Schema) readOnly() bool {
	return s.Rules.ReadOnly || slices.ContainsFunc(s.AllOf, func(part *Schema) bool { return part.Rules.ReadOnly })
}

// declarations are the members that a schema names, or matches by pattern.
type declarations struct {
	properties *byname.List[Property]
	patterns   []patternProperty
}

func (s *Schema) declared() declarations {
	return declarations{byname.In(s.Properties, func(p Property) string { return p.Name }), s.patterns}
}

func (d declarations) schemas(name string) (schemas []*Schema) {
	if p := d.properties.Find(name).Schema; p != nil {
		schemas = append(schemas, p)
	}
	for _, p := range d.patterns {
		if p.names.MatchString(name) {
			schemas = append(schemas, p.Schema)
		}
	}
	return schemas
}

// undeclared refuses a member that none of the schemas declares, unless they
// list none at all or allow others.
func (v *visit) undeclared(applied []*Schema) error {
	lists := func(s *Schema) bool { return len(s.Properties) > 0 }
	allows := func(s *Schema) bool { return s.Additional != nil && !s.Additional.never }
	if !v.IsObject() || !slices.ContainsFunc(applied, lists) || slices.ContainsFunc(applied, allows) {
		return nil
	}
	var left []string
	for name := range jsonx.Members(v.Raw) {
		left = append(left, name)
	}
	for _, s := range applied {
		declared, required := s.declared(), byname.Names(s.Required)
		left = slices.DeleteFunc(left, func(name string) bool { return len(declared.schemas(name)) > 0 || required.Index(name) >= 0 })
	}
	if len(left) > 0 {
		return v.unknown(left[0], applied)
	}
	return nil
}

func (v *visit) unknown(name string, schemas []*Schema) error {
	var valid []string
	for _, s := range schemas {
		for _, p := range s.Properties {
			if !p.readOnly() && !v.hides(p.Name) {
				valid = append(valid, p.Name)
			}
		}
	}
	return fmt.Errorf("%s has no field %q. %s", v.at, suggest.Clip(name), strings.TrimSuffix(suggest.Choices(name, byname.Names(valid).Distinct()), "."))
}
