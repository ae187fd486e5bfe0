package odata

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/excerpt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

// These recur in each of a hundred tools, so their texts are short.
var (
	pathArgument    = mcp.Property{Name: "path", Schema: &mcp.Schema{Type: mcp.String, Description: "URL suffix: ('key'), ('key')/$value, ?$top=5"}}
	headersArgument = mcp.Property{Name: "headers", Schema: &mcp.Schema{Type: mcp.Object}}
	bodyArgument    = mcp.Property{Name: "body", Schema: &mcp.Schema{Type: mcp.Object}}
	ifMatchArgument = mcp.Property{Name: "etag", Schema: &mcp.Schema{Type: mcp.String, Description: "The entity's @etag, if it has one."}}
	tableArgument   = mcp.Property{Name: "format", Schema: &mcp.Schema{Type: mcp.String, Enum: []string{"objects", "table"}}}
)

func (s *declaredSet) target() *mcp.Target {
	return &mcp.Target{
		Name: s.Name, EntitySet: !s.IsAction(), Description: s.Description, Category: s.Category,
		Outline: s.outline(),
		Detail:  func(*policy.Rights, int) any { return s.detail() },
		Keywords: func(yield func(field, text string) bool) {
			words := slices.Concat(s.Filterable, s.Selectable, s.navigations)
			for _, o := range s.Operations {
				words = append(words, o.Hint)
			}
			for _, k := range s.Keys {
				words = append(words, k.Name)
			}
			yield("", strings.Join(words, " "))
		},
	}
}

func (s *declaredSet) detail() any {
	detail := struct {
		Keys       string   `json:"keys,omitempty"`
		Filterable []string `json:"filterable,omitempty"`
		Selectable []string `json:"selectable,omitempty"`
		Paths      []string `json:"path_examples,omitempty"`
	}{Keys: listKeys(s.Keys), Filterable: s.Filterable, Selectable: s.Selectable}
	if len(s.Keys) > 0 {
		detail.Paths = append(detail.Paths, examplePath(s.Keys))
	}
	if len(s.Filterable) > 0 {
		detail.Paths = append(detail.Paths, "?$filter="+s.Filterable[0]+" eq '<value>'&$top=10")
	}
	return detail
}

func (s *declaredSet) outline() string {
	var parts []string
	if len(s.Keys) > 0 {
		parts = append(parts, "Keys: "+listKeys(s.Keys)+".")
	}
	if len(s.Filterable) > 0 {
		parts = append(parts, "Filter by "+strings.Join(s.Filterable, ", ")+".")
	}
	return strings.Join(parts, " ")
}

func listKeys(keys []DeclaredKey) string {
	var parts []string
	for _, k := range keys {
		parts = append(parts, k.Name+" ("+cmp.Or(k.Type, "string")+")")
	}
	return strings.Join(parts, ", ")
}

func examplePath(keys []DeclaredKey) string {
	var parts []string
	for _, k := range keys {
		part := "<" + k.Name + ">"
		if k.schemaType() == mcp.String {
			part = "'" + part + "'"
		}
		if len(keys) > 1 {
			part = k.Name + "=" + part
		}
		parts = append(parts, part)
	}
	return "(" + strings.Join(parts, ",") + ")"
}

func (k DeclaredKey) schemaType() mcp.Type {
	switch k.Type {
	case "number":
		return mcp.Number
	case "int64":
		return mcp.Integer
	}
	return mcp.String
}

func (e *endpoint) describe(*policy.Rights) mcp.Description {
	input := &mcp.Schema{Type: mcp.Object}
	add := func(properties ...mcp.Property) { input.Properties = append(input.Properties, properties...) }
	if len(e.keys) > 0 {
		key := &mcp.Schema{Type: mcp.Object}
		for _, k := range e.keys {
			key.Properties = append(key.Properties, mcp.Property{Name: k.Name, Required: true, Schema: &mcp.Schema{Type: k.schemaType()}})
		}
		add(mcp.Property{Name: e.keyArgument(), Schema: key})
	}
	for _, a := range queryArguments {
		if !e.Writes() && e.takes(a.option) && (a.single || e.Name == "list") {
			add(a.Property)
		}
	}
	switch e.Name {
	case "list":
		add(tableArgument)
	case "update", "delete":
		add(ifMatchArgument)
	}
	// Reads ignore a body, but odata-mcp-proxy's clients may send one.
	add(pathArgument, bodyArgument, headersArgument)
	return mcp.Description{Text: excerpt.Of(e.summary(), mcp.MaxDescription), Input: input}
}

func (e *endpoint) summary() string {
	set := e.set
	var action string
	switch {
	case e.Navigation != "":
		action = "Lists the " + e.Navigation + " of one of " + set.Name
	case e.Name == "list":
		action = "Lists " + set.Name
	case e.Name == "create":
		action = "Creates one of " + set.Name
	case e.Name == "update" && e.method == http.MethodPut:
		action = "Replaces (PUT) one of " + set.Name
	case e.Name == "update":
		action = "Changes (" + e.method + ") " + set.Name
	case e.Name == "delete":
		action = "Deletes one of " + set.Name
	case e.Name != "action":
		action = "Reads one of " + set.Name
	}
	if action != "" && set.Description != "" {
		action += ": "
	}
	sentences := []string{action + set.Description, e.Hint}
	if len(e.keys) > 0 {
		sentences = append(sentences, "Give "+e.keyArgument()+", or the path "+examplePath(e.keys))
	}
	// Only the model can tell what kind of service it is, but OData usually wants CSRF tokens.
	if len(e.keys) == 1 && !set.service.CSRF {
		sentences = append(sentences, "If this is a plain REST API, give the path /<"+e.keys[0].Name+"> instead")
	}
	if e.Name == "list" && e.Navigation == "" && len(set.Filterable) > 0 {
		sentences = append(sentences, "Filter by "+strings.Join(set.Filterable, ", "))
	}
	if !e.Writes() && e.Navigation == "" && len(set.Selectable) > 0 {
		sentences = append(sentences, "Select from "+strings.Join(set.Selectable, ", "))
	}
	var text strings.Builder
	for _, sentence := range sentences {
		if sentence != "" {
			text.WriteString(strings.TrimSuffix(sentence, ".") + ". ")
		}
	}
	return strings.TrimSpace(text.String())
}
