package spec

import (
	"regexp"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
)

// A Schema is a JSON Schema with its references resolved, so it may have
// cycles. The zero Schema allows any value.
type Schema struct {
	// Rules holds what can be checked without another schema: type, format,
	// enum, bounds and pattern, with the descriptive keywords.
	Rules openapi3.Schema

	Properties []Property
	Required   []string
	// Additional describes members that Properties does not list. Without it,
	// an object that lists any has no others.
	Additional *Schema
	Items      *Schema

	AllOf, AnyOf, OneOf []*Schema

	never             bool // the schema "false"
	not               *Schema
	when, then, other *Schema // if, then and else
	prefixItems       []*Schema
	contains, names   *Schema
	patterns          []patternProperty
	dependents        []Property
	flaw              error
}

// A Property is a named member of an object.
type Property struct {
	Name string
	*Schema
}

type patternProperty struct {
	names *regexp.Regexp
	*Schema
}

// The types that a schema can name.
const (
	String  = openapi3.TypeString
	Integer = openapi3.TypeInteger
	Number  = openapi3.TypeNumber
	Boolean = openapi3.TypeBoolean
	Array   = openapi3.TypeArray
	Object  = openapi3.TypeObject
	null    = openapi3.TypeNull
)

// Typed returns a schema that allows any value of one type.
func Typed(name, description string) *Schema {
	return &Schema{Rules: openapi3.Schema{Type: &openapi3.Types{name}, Description: description}}
}

// Property returns the schema of one of s.Properties, or nil.
func (s *Schema) Property(name string) *Schema {
	for _, p := range s.Properties {
		if p.Name == name {
			return p.Schema
		}
	}
	return nil
}

// Walk calls visit once for s and for each schema that it leads to.
func (s *Schema) Walk(visit func(*Schema)) { Walk([]*Schema{s}, visit) }

// Walk is [Schema.Walk] for several, which visits what they share only once.
func Walk(roots []*Schema, visit func(*Schema)) {
	seen := map[*Schema]bool{nil: true}
	for _, s := range roots {
		s.walk(visit, seen)
	}
}

func (s *Schema) walk(visit func(*Schema), seen map[*Schema]bool) {
	if seen[s] {
		return
	}
	seen[s] = true
	visit(s)
	next := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.prefixItems,
		[]*Schema{s.Additional, s.Items, s.not, s.when, s.then, s.other, s.contains, s.names})
	for _, p := range slices.Concat(s.Properties, s.dependents) {
		next = append(next, p.Schema)
	}
	for _, p := range s.patterns {
		next = append(next, p.Schema)
	}
	for _, n := range next {
		n.walk(visit, seen)
	}
}

// Flaw returns why s cannot be enforced, if it cannot.
func (s *Schema) Flaw() (err error) {
	s.Walk(func(s *Schema) {
		if err == nil {
			err = s.flaw
		}
	})
	return err
}
