package spec

import (
	"cmp"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
)

// Type returns the one type that a flat schema allows besides null, or "".
func (s *Schema) Type() string {
	types := slices.DeleteFunc(slices.Clone(s.Rules.Type.Slice()), func(t string) bool { return t == null })
	switch {
	case len(types) == 1:
		return types[0]
	case s.Rules.Type != nil:
		return ""
	case len(s.Properties) > 0:
		return Object
	case s.Items != nil:
		return Array
	case len(s.Rules.Enum) > 0 && !slices.ContainsFunc(s.Rules.Enum, func(v any) bool { _, ok := v.(string); return !ok }):
		return String
	}
	return ""
}

// Open reports whether a flat schema's object may have members that it does not list.
func (s *Schema) Open() bool {
	if s.Additional != nil && !s.Additional.never || len(s.patterns) > 0 {
		return true
	}
	return len(s.Properties) == 0 && s.Additional == nil
}

// Flat returns s with allOf, anyOf and oneOf merged into it, one level deep.
// It allows all that s allows, and perhaps more. AnyOf then lists the variants
// that were merged, for describing them.
func (s *Schema) Flat() *Schema { return s.flat(map[*Schema]*Schema{}) }

var anything = &Schema{}

func (s *Schema) flat(done map[*Schema]*Schema) *Schema {
	if f, ok := done[s]; ok {
		return f
	}
	done[s] = anything // within itself, a schema adds nothing
	f := &Schema{
		Rules: s.Rules, Properties: slices.Clone(s.Properties), Required: slices.Clone(s.Required),
		Additional: s.Additional, Items: s.Items, patterns: s.patterns,
	}
	if len(s.prefixItems) > 0 {
		f.Items = &Schema{AnyOf: append(slices.Clone(s.prefixItems), cmp.Or(s.Items, &Schema{}))}
	}
	for _, part := range s.AllOf {
		f.narrow(part.flat(done))
	}
	for _, variants := range [][]*Schema{s.AnyOf, s.OneOf} {
		var flats []*Schema
		for _, v := range variants {
			if flat := v.flat(done); !flat.Rules.Type.Is(null) {
				flats = append(flats, flat)
			}
		}
		if len(flats) > 0 {
			f.narrow(union(flats))
		}
	}
	for _, conditional := range append(schemasOf(s.dependents), s.then, s.other) {
		if conditional != nil {
			for _, p := range conditional.flat(done).Properties {
				if f.Property(p.Name) == nil {
					f.Properties = append(f.Properties, Property{p.Name, &Schema{}})
				}
			}
		}
	}
	done[s] = f
	return f
}

func schemasOf(properties []Property) (schemas []*Schema) {
	for _, p := range properties {
		schemas = append(schemas, p.Schema)
	}
	return schemas
}

// narrow adds what part demands to f.
func (f *Schema) narrow(part *Schema) {
	r, p := &f.Rules, &part.Rules
	r.Type, r.Format, r.Pattern = cmp.Or(r.Type, p.Type), cmp.Or(r.Format, p.Format), cmp.Or(r.Pattern, p.Pattern)
	r.Title, r.Description = cmp.Or(r.Title, p.Title), cmp.Or(r.Description, p.Description)
	r.ReadOnly = r.ReadOnly || p.ReadOnly
	if r.Default == nil {
		r.Default = p.Default
	}
	if r.Example == nil {
		r.Example = p.Example
	}
	if len(r.Enum) == 0 {
		r.Enum = p.Enum
	} else if len(p.Enum) > 0 {
		r.Enum = slices.DeleteFunc(slices.Clone(r.Enum), func(v any) bool {
			return !slices.ContainsFunc(p.Enum, func(w any) bool { return Text(v) == Text(w) })
		})
	}
	if p.Min != nil && (r.Min == nil || *p.Min > *r.Min) {
		r.Min, r.ExclusiveMin = p.Min, p.ExclusiveMin
	}
	if p.Max != nil && (r.Max == nil || *p.Max < *r.Max) {
		r.Max, r.ExclusiveMax = p.Max, p.ExclusiveMax
	}
	r.MultipleOf = cmp.Or(r.MultipleOf, p.MultipleOf)
	r.MinLength, r.MaxLength = max(r.MinLength, p.MinLength), lower(r.MaxLength, p.MaxLength)
	r.MinProps = max(r.MinProps, p.MinProps)
	r.MinItems, r.MaxItems = max(r.MinItems, p.MinItems), lower(r.MaxItems, p.MaxItems)

	f.Required = appendNew(f.Required, part.Required...)
	f.Additional = cmp.Or(f.Additional, part.Additional)
	f.patterns = slices.Concat(f.patterns, part.patterns)
	f.Items = both(f.Items, part.Items)
	f.merge(part.Properties, both)
	if len(f.AnyOf) == 0 {
		f.AnyOf = part.AnyOf
	}
}

// appendNew keeps lists from doubling where a schema is reached by two ways.
func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func lower(a, b *uint64) *uint64 {
	if a == nil || b != nil && *b < *a {
		return b
	}
	return a
}

func both(a, b *Schema) *Schema {
	if a == nil || b == nil || a == b {
		return cmp.Or(a, b)
	}
	return &Schema{AllOf: []*Schema{a, b}}
}

func either(a, b *Schema) *Schema {
	if a == b {
		return a
	}
	return &Schema{AnyOf: []*Schema{cmp.Or(a, &Schema{}), cmp.Or(b, &Schema{})}}
}

func (f *Schema) merge(properties []Property, combine func(a, b *Schema) *Schema) {
	places := make(map[string]int, len(f.Properties))
	for i, p := range slices.Backward(f.Properties) {
		places[p.Name] = i
	}
	for _, p := range properties {
		if i, known := places[p.Name]; known {
			f.Properties[i].Schema = combine(f.Properties[i].Schema, p.Schema)
		} else {
			places[p.Name], f.Properties = len(f.Properties), append(f.Properties, p)
		}
	}
}

// union returns a flat schema that allows what any of the flat variants does.
func union(variants []*Schema) *Schema {
	first := variants[0]
	if len(variants) == 1 {
		return first
	}
	// Only what can be an object has a say in its members, and likewise for items.
	can := func(kind string) []*Schema {
		return slices.DeleteFunc(slices.Clone(variants), func(v *Schema) bool { return v.Type() != kind && v.Type() != "" })
	}
	u := &Schema{}
	for i, v := range can(Object) {
		if i == 0 {
			u.Required = slices.Clone(v.Required)
		}
		u.Required = slices.DeleteFunc(u.Required, func(name string) bool { return !slices.Contains(v.Required, name) })
		if u.merge(v.Properties, either); v.Open() && v.Rules.Type != nil {
			u.Additional = &Schema{}
		}
	}
	for i, v := range can(Array) {
		if i == 0 {
			u.Items = v.Items
		}
		u.Items = either(u.Items, v.Items)
	}
	u.Rules.Description, u.Rules.ReadOnly = first.Rules.Description, true
	var types openapi3.Types
	typed, listed := true, true
	for _, v := range variants {
		if t := v.Type(); !slices.Contains(types, t) {
			types, typed = append(types, t), typed && t != ""
		}
		if u.AnyOf = appendNew(u.AnyOf, v.AnyOf...); len(v.AnyOf) == 0 {
			u.AnyOf = appendNew(u.AnyOf, v)
		}
		if v.Rules.Description != u.Rules.Description {
			u.Rules.Description = ""
		}
		u.Rules.ReadOnly = u.Rules.ReadOnly && v.Rules.ReadOnly
		u.Rules.Enum, listed = append(u.Rules.Enum, v.Rules.Enum...), listed && len(v.Rules.Enum) > 0
	}
	if typed {
		u.Rules.Type = &types
	} else if len(types) > 1 {
		u.Rules.Type = &openapi3.Types{} // any type, not the one that the members suggest
	}
	if !listed {
		u.Rules.Enum = nil
	}
	return u
}
