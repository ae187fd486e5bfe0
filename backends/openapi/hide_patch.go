package openapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsonx"
)

// overwrites reports whether a write's body reaches a hidden field without having
// it as a member: by a pointer, or by replacing what holds it.
func (op *operation) overwrites(body gjson.Result, g guard) bool {
	known := map[string]bool{}
	return op.patches(body, g, func(name string) bool {
		if _, asked := known[name]; !asked {
			known[name] = op.holdsHidden(name, g.hidden)
		}
		return known[name]
	})
}

func (op *operation) patches(body gjson.Result, g guard, holds func(name string) bool) bool {
	if body.Type != gjson.JSON {
		return false
	}
	var isStep bool
	for key := range jsonx.Members(body.Raw) {
		isStep = isStep || strings.EqualFold(key, "op")
	}
	for key, value := range jsonx.Each(body) {
		switch name := strings.ToLower(key); {
		case isStep && (name == "path" || name == "from"): // JSON Patch, or SCIM's PatchOp
			if last := lastName(value.Str); last == "" || g.mentions(value.Str) || holds(last) {
				return true
			}
		case op.source.Method == http.MethodPatch && name != "" && (value.Type == gjson.Null || value.IsArray()) && holds(name),
			op.patches(value, g, holds):
			return true
		}
	}
	return false
}

// lastName returns the last member that a pointer names, before any index or SCIM filter.
func lastName(pointer string) string {
	if strings.HasSuffix(pointer, "]") {
		pointer, _, _ = strings.Cut(pointer, "[")
	}
	for _, name := range slices.Backward(strings.FieldsFunc(pointer, func(r rune) bool { return strings.ContainsRune("/.:", r) })) {
		if strings.Trim(name, "0123456789-") != "" {
			return name
		}
	}
	return ""
}

// holdsHidden reports whether a member of that name has a hidden field within it,
// by the field's path or by the schemas of the operations on the same resource.
func (op *operation) holdsHidden(name string, hidden []string) bool {
	var named []*spec.Schema
	spec.Walk(op.service.schemasOf(func(other *operation) bool { return other.source.Path == op.source.Path }), func(s *spec.Schema) {
		for _, p := range s.Properties {
			if strings.EqualFold(p.Name, name) {
				named = append(named, p.Schema)
			}
		}
	})
	within := indexProperties(named...)
	return slices.ContainsFunc(hidden, func(path string) bool { return containsFold(strings.Split(path, "."), name) || within.has(path) })
}
