package mcp

import (
	"cmp"
	"encoding/json"
	"strconv"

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
func (s *Schema) MarshalJSON() ([]byte, error) { return s.appendJSON(make([]byte, 0, 512)), nil }

// appendJSON is written out, since encoding/json would pass over a nested schema
// again at each level.
func (s *Schema) appendJSON(dst []byte) []byte {
	dst = append(dst, '{')
	raw := func(name, value string, present bool) {
		if present {
			dst = append(jsonx.AppendKey(dst, name), value...)
		}
	}
	dst = appendText(appendText(dst, "type", string(s.Type)), "description", s.Description+s.Reference)
	dst = appendTexts(dst, "enum", s.Enum)
	raw("default", string(s.Default), len(s.Default) > 0)
	raw("minimum", string(s.Minimum), s.Minimum != "")
	raw("maximum", string(s.Maximum), s.Maximum != "")
	raw("minLength", strconv.Itoa(s.MinLength), s.MinLength != 0)
	raw("maxLength", strconv.Itoa(s.MaxLength), s.MaxLength != 0)
	if s.Type == Array || s.Items != nil {
		dst = cmp.Or(s.Items, &Schema{}).appendJSON(jsonx.AppendKey(dst, "items"))
	}
	var required []string
	if s.Type == Object || len(s.Properties) > 0 {
		dst = append(jsonx.AppendKey(dst, "properties"), '{')
		for _, p := range s.Properties {
			if dst = p.appendJSON(jsonx.AppendKey(dst, p.Name)); p.Required {
				required = append(required, p.Name)
			}
		}
		dst = append(dst, '}')
	}
	raw("additionalProperties", "false", s.Strict)
	return append(appendTexts(dst, "required", required), '}')
}

// appendText appends a member, unless its text is empty.
func appendText(dst []byte, name, text string) []byte {
	if text == "" {
		return dst
	}
	return jsonx.AppendString(jsonx.AppendKey(dst, name), text)
}

// appendTexts appends a member, unless its list is empty.
func appendTexts(dst []byte, name string, texts []string) []byte {
	if len(texts) == 0 {
		return dst
	}
	dst = append(jsonx.AppendKey(dst, name), '[')
	for _, text := range texts {
		dst = jsonx.AppendString(jsonx.AppendComma(dst), text)
	}
	return append(dst, ']')
}
