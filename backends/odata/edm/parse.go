package edm

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/memory"
)

// A declaration may name what is declared further down, so references are
// resolved after the document has been read, phase by phase.
type phase int

const (
	linkTypes phase = iota
	inherit
	linkSets
	linkOperations
	linkBindings
	annotateTypes
	annotateSets
	finishSets
	phases
)

const (
	maxWarnings = 100
	// These are about the bytes that a property takes, and any other declaration
	// while it is being linked.
	propertyCost, declarationCost = 170, 600
)

type parser struct {
	*reader
	model *Model

	namespace    string            // of the schema being read
	aliases      map[string]string // alias → namespace
	structs      map[string]*Struct
	scalars      map[string]Type // enums and type definitions
	associations map[string]*association
	containers   map[string]bool
	operations   map[string][]*Operation // by qualified name; imports also by "/Name"
	declared     []*declaredStruct
	relations    map[*Navigation]relation
	routeTerms   map[route][]termUse
	// apply says whether $apply is offered, for each *Set, *Struct or *Model that declares it.
	apply   map[any]bool
	pending [phases][]func()
}

// Parse reads a $metadata document, as package textfile returns it. A part that
// does not resolve is left out with a warning; a document without any usable set
// or operation is an error.
func Parse(text []byte) (*Model, error) {
	if err := memory.Afford(cost(text)); err != nil {
		return nil, err
	}
	p := &parser{
		model:        &Model{sets: map[string]*Set{}},
		aliases:      map[string]string{},
		structs:      map[string]*Struct{},
		scalars:      map[string]Type{},
		associations: map[string]*association{},
		containers:   map[string]bool{},
		operations:   map[string][]*Operation{},
		relations:    map[*Navigation]relation{},
		routeTerms:   map[route][]termUse{},
		apply:        map[any]bool{},
	}
	p.reader = newReader(text, p.unused)
	if _, err := p.each("", p.root); err != nil {
		return nil, fmt.Errorf("not a $metadata document: %w", err)
	}
	if p.model.Version == 0 {
		return nil, errors.New("not a $metadata document: it is not XML with an <Edmx> root")
	}
	p.later(inherit, p.inheritAll)
	p.later(linkBindings, p.bindRemaining)
	p.later(finishSets, p.finishSets)
	for i, steps := range &p.pending {
		p.pending[i] = nil
		for _, step := range steps {
			step()
		}
	}
	if len(p.model.Sets) == 0 && len(p.model.Operations) == 0 {
		reasons := append([]string{"the $metadata declares no usable entity set or operation"}, p.model.Warnings...)
		return nil, errors.New(strings.Join(reasons[:min(len(reasons), 4)], "; "))
	}
	return p.model, nil
}

// cost estimates the memory for a document's model.
func cost(text []byte) int64 {
	count := func(word string) int64 { return int64(bytes.Count(text, []byte(word))) }
	light := count("<Property ") + count("<PropertyRef ") + count("<Parameter ") + count("<Member ")
	return propertyCost*light + declarationCost*max(count("Name=")-light, 0)
}

func (p *parser) later(when phase, step func()) { p.pending[when] = append(p.pending[when], step) }

func (p *parser) warn(format string, args ...any) {
	if len(p.model.Warnings) < maxWarnings {
		p.model.Warnings = append(p.model.Warnings, fmt.Sprintf(format, args...))
	}
}

// qualify replaces the alias in a qualified name by its namespace.
func (p *parser) qualify(name string) string {
	if alias, plain, qualified := strings.CutLast(name, "."); qualified && alias != "" {
		if namespace, ok := p.aliases[alias]; ok {
			return namespace + "." + plain
		}
	}
	return name
}

func (p *parser) alias(e *element) {
	if alias := e.attr("Alias"); alias != "" {
		p.aliases[alias] = e.attr("Namespace")
	}
}

func (p *parser) root(e *element) error {
	switch {
	case strings.EqualFold(e.name, "html"):
		return errors.New("it is a web page, probably a logon page")
	case e.name != "Edmx":
		return fmt.Errorf("its root is <%s>, not <Edmx>", e.name)
	}
	p.model.Version = V2
	if strings.HasPrefix(e.attr("Version"), "4") {
		p.model.Version = V4
	}
	_, err := p.each(e.name, func(e *element) error {
		if e.name == "DataServices" {
			_, err := p.each(e.name, p.schema)
			return err
		}
		err := p.fill(e, 0)
		for _, include := range e.children {
			p.alias(include)
		}
		return err
	})
	return err
}

func (p *parser) schema(e *element) error {
	p.namespace = e.attr("Namespace")
	p.alias(e)
	if p.namespace == "SFOData" {
		p.model.SnapshotPaging = true
	}
	_, err := p.each(e.name, func(e *element) error {
		if e.name == "EntityContainer" {
			return p.container(e)
		}
		if err := p.fill(e, 0); err != nil {
			return err
		}
		switch e.name {
		case "EntityType", "ComplexType":
			p.structType(e)
		case "EnumType":
			p.enumType(e)
		case "TypeDefinition":
			p.scalars[p.qualified(e)] = facets(e, PrimitiveKind(e.attr("UnderlyingType")))
		case "Association":
			p.association(e)
		case "Function", "Action":
			p.operation(e)
		case "Annotations":
			p.annotations(e)
		case "Using":
			p.alias(e)
		}
		return nil
	})
	return err
}

// qualified returns the full name of a declaration in the current schema.
func (p *parser) qualified(e *element) string { return p.namespace + "." + e.attr("Name") }

// named reports whether a declaration has a name that is safe in a URL, a
// filter and a JSON key without escaping, and warns if not.
func (p *parser) named(e *element) bool {
	name := e.attr("Name")
	if !isIdentifier(name) {
		p.warn("%s %q is left out: its name is not an identifier", e.name, name)
		return false
	}
	return true
}

// isIdentifier is wider than CSDL's rule, which real services break with
// hyphens and leading digits.
func isIdentifier(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		letter := r|0x20 >= 'a' && r|0x20 <= 'z'
		return !letter && r < 0xAA && r != '_' && r != '-' && (r < '0' || r > '9')
	})
}
