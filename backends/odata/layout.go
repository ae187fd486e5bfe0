package odata

import (
	"sync"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// A layout lists the members that a type's JSON objects can have, those of its
// subtypes included, in the order in which services send them.
type layout struct {
	fields []field
	index  map[string]int
	// own counts the fields that are not a subtype's.
	own int
	// scalarKeys has the key of each field that is plain data, and unchangedKeys that
	// of each one that the shaper does not convert. Both have "" for the others.
	scalarKeys, unchangedKeys []string
}

// A field is a property or a navigation.
type field struct {
	name string
	// key is the name as a JSON object has it: quoted, and with its colon.
	key        string
	treatment  treatment
	property   *edm.Property
	navigation *edm.Navigation
}

// holds returns the type of the field's value, or nil if that is a scalar.
func (f *field) holds() *edm.Struct {
	if f.navigation != nil {
		return f.navigation.Type
	}
	return f.property.Type.Struct
}

// treatment says what the shaper does with a value.
type treatment uint8

const (
	asIs treatment = iota
	asDate
	asDateTime
	asTimeOfDay
	asStructure
	// byLook is for values of no declared type.
	byLook
)

func treatmentOf(t edm.Type) treatment {
	switch {
	case t.Struct != nil:
		return asStructure
	case t.DateOnly:
		return asDate
	case t.Kind == edm.DateTime || t.Kind == edm.DateTimeOffset:
		return asDateTime
	case t.Kind == edm.Time:
		return asTimeOfDay
	case t.Kind == edm.Unknown:
		return byLook
	}
	return asIs
}

// layouts builds each type's layout when it is first needed.
type layouts struct{ byType sync.Map }

func (ls *layouts) of(t *edm.Struct) *layout {
	if l, ok := ls.byType.Load(t); ok {
		return l.(*layout)
	}
	l := &layout{index: map[string]int{}}
	l.add(t)
	l.own = len(l.fields)
	l.addDerived(t)
	l.scalarKeys, l.unchangedKeys = make([]string, len(l.fields)), make([]string, len(l.fields))
	for i, f := range l.fields {
		if f.treatment != asStructure && !isControl(f.name) {
			l.scalarKeys[i] = f.key
		}
		if f.treatment == asIs {
			l.unchangedKeys[i] = f.key
		}
	}
	ls.byType.Store(t, l)
	return l
}

func (l *layout) add(t *edm.Struct) {
	add := func(f field) {
		if _, inherited := l.index[f.name]; !inherited {
			f.key = string(jsonx.AppendKey(nil, f.name))
			l.index[f.name] = len(l.fields)
			l.fields = append(l.fields, f)
		}
	}
	for _, p := range t.Properties {
		add(field{name: p.Name, treatment: treatmentOf(p.Type), property: p})
	}
	for _, n := range t.Navigations {
		add(field{name: n.Name, treatment: asStructure, navigation: n})
	}
}

func (l *layout) addDerived(t *edm.Struct) {
	for _, derived := range t.Derived {
		l.add(derived)
		l.addDerived(derived)
	}
}
