package mcp

import (
	"encoding/json"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// A Schema is the part of JSON Schema that every MCP client accepts. It is
// both advertised and enforced. A backend with richer rules checks them itself.
type Schema struct {
	// Type is empty if any JSON value is allowed.
	Type        Type
	Description string
	// Reference continues Description with what [Target.Detail] also says, and is
	// left out where both are shown.
	Reference string
	// Enum lists the values that a string may have.
	Enum []string
	// Default stands in for an omitted argument. It is not applied below the
	// top level, where an omitted field must stay omitted.
	Default json.RawMessage

	Minimum, Maximum     json.Number
	MinLength, MaxLength int

	// Items describes an array's members. Nil allows any.
	Items *Schema

	Properties []Property
	// Refused says why a member that callers may expect is not among Properties.
	Refused map[string]string
	// Open lets an object have members that Properties does not list. An
	// object without properties is always open, except for the arguments.
	Open bool
	// Strict advertises "additionalProperties": false, which some clients
	// refuse. Unknown members are refused with or without it.
	Strict bool
}

// A Property is a named member of an object.
type Property struct {
	Name     string
	Required bool
	*Schema
}

// Type is a JSON Schema type.
type Type string

// The types of a Schema.
const (
	String  Type = "string"
	Integer Type = "integer"
	Number  Type = "number"
	Boolean Type = "boolean"
	Array   Type = "array"
	Object  Type = "object"
)

// MarshalJSON returns the advertised form, with properties in their order.
func (s *Schema) MarshalJSON() ([]byte, error) {
	advertised := struct {
		Type                 Type            `json:"type,omitempty"`
		Description          string          `json:"description,omitempty"`
		Enum                 []string        `json:"enum,omitempty"`
		Default              json.RawMessage `json:"default,omitempty"`
		Minimum              json.Number     `json:"minimum,omitempty"`
		Maximum              json.Number     `json:"maximum,omitempty"`
		MinLength            int             `json:"minLength,omitempty"`
		MaxLength            int             `json:"maxLength,omitempty"`
		Items                *Schema         `json:"items,omitempty"`
		Properties           *properties     `json:"properties,omitempty"`
		AdditionalProperties *bool           `json:"additionalProperties,omitempty"`
		Required             []string        `json:"required,omitempty"`
	}{
		Type: s.Type, Description: s.Description + s.Reference, Enum: s.Enum, Default: s.Default,
		Minimum: s.Minimum, Maximum: s.Maximum, MinLength: s.MinLength, MaxLength: s.MaxLength, Items: s.Items,
	}
	if s.Type == Array && s.Items == nil {
		advertised.Items = &Schema{}
	}
	if s.Type == Object || len(s.Properties) > 0 {
		advertised.Properties = (*properties)(&s.Properties)
	}
	if s.Strict {
		advertised.AdditionalProperties = new(false)
	}
	for _, p := range s.Properties {
		if p.Required {
			advertised.Required = append(advertised.Required, p.Name)
		}
	}
	return jsonx.Marshal(advertised)
}

type properties []Property

func (ps properties) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for _, p := range ps {
		schema, err := p.MarshalJSON()
		if err != nil {
			return nil, err
		}
		out = append(jsonx.AppendKey(out, p.Name), schema...)
	}
	return append(out, '}'), nil
}
