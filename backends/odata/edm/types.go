package edm

import "strings"

// Kind says what sort of value a type holds.
type Kind uint8

// The kinds. Unknown stands for Edm.Untyped and for a type that the document
// names but does not declare; its values pass unconverted.
const (
	Unknown Kind = iota
	String
	Boolean
	Byte
	SByte
	Int16
	Int32
	Int64
	Decimal
	Single
	Double
	Guid
	Binary
	Date
	TimeOfDay
	Duration
	DateTimeOffset
	DateTime // V2 only: a date and time without a zone
	Time     // V2 only: a time of day, written as a duration
	Stream
	Geo
	Enum
	Complex
	Entity
)

var kindNames = [...]string{
	"Untyped", "String", "Boolean", "Byte", "SByte", "Int16", "Int32", "Int64", "Decimal", "Single", "Double",
	"Guid", "Binary", "Date", "TimeOfDay", "Duration", "DateTimeOffset", "DateTime", "Time", "Stream", "Geography",
	"Enum", "Complex", "Entity",
}

// String returns the kind's name without "Edm.".
func (k Kind) String() string { return kindNames[k] }

// IsInteger reports whether k is one of the whole-number kinds.
func (k Kind) IsInteger() bool { return k >= Byte && k <= Int64 }

// IsNumber reports whether k is a whole, decimal or floating number.
func (k Kind) IsNumber() bool { return k >= Byte && k <= Double }

// PrimitiveKind returns the kind of a name such as "Edm.Int32", or Unknown.
func PrimitiveKind(name string) Kind {
	name, ok := strings.CutPrefix(name, "Edm.")
	if !ok {
		return Unknown
	}
	for k := String; k < Geo; k++ {
		if kindNames[k] == name {
			return k
		}
	}
	if strings.HasPrefix(name, "Geo") {
		return Geo
	}
	return Unknown
}

// Type is the declared type of a property, parameter or result, with its facets.
type Type struct {
	Kind       Kind
	Collection bool
	// DateOnly marks a V2 DateTime that holds a date (sap:display-format="Date").
	DateOnly bool
	// HasScale tells a declared Scale of 0 from one that is absent or variable.
	HasScale bool
	// MaxLength and Precision are 0 where there is no limit.
	MaxLength, Precision, Scale int32

	Struct *Struct   // for Complex and Entity
	Enum   *EnumType // for Enum
}

// String returns the type's name as CSDL writes it.
func (t Type) String() string {
	name := "Edm." + t.Kind.String()
	switch {
	case t.Struct != nil:
		name = t.Struct.QualifiedName()
	case t.Enum != nil:
		name = t.Enum.QualifiedName()
	}
	if t.Collection {
		return "Collection(" + name + ")"
	}
	return name
}

// EnumType is an enumeration.
type EnumType struct {
	Namespace, Name string
	Members         []string
	Flags           bool
}

// QualifiedName returns the name with its namespace, as a V4 literal needs it.
func (e *EnumType) QualifiedName() string { return e.Namespace + "." + e.Name }
