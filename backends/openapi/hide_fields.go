package openapi

import (
	"slices"
	"strings"
	"sync"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/openapi/spec"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jsoncut"
)

// A fieldIndex has the paths of an answer's fields under the names that a
// parameter could give them. A name stands for its outermost fields only.
type fieldIndex map[string][]string

// maxIndexed ends the walk through schemas that refer to each other widely.
const maxIndexed = 5000

func indexFields(root *spec.Schema, route string) fieldIndex {
	type field struct {
		path   string
		schema *spec.Schema
	}
	index, outer, count := fieldIndex{}, map[*spec.Schema]bool{nil: true}, 0
	for level := []field{{"", root}}; len(level) > 0 && count < maxIndexed; {
		var paths []string
		var next []field
		for _, parent := range level {
			if outer[parent.schema] {
				continue
			}
			for _, p := range element(parent.schema).Properties {
				path := join(parent.path, p.Name)
				paths, next = append(paths, path), append(next, field{path, p.Schema})
			}
		}
		for _, parent := range level {
			outer[parent.schema] = true
		}
		index.add(paths)
		level, count = next, count+len(paths)
	}
	// Under /orders, orderId stands for id.
	if own := strings.TrimSuffix(squeeze(route[strings.LastIndexByte(route, '/')+1:]), "s") + "id"; index[own] == nil {
		index[own] = index["id"]
	}
	return index
}

// fieldsAt stands in for an answer's schema where only some paths are known.
func fieldsAt(paths ...string) func() fieldIndex {
	index := fieldIndex{}
	index.add(paths)
	return func() fieldIndex { return index }
}

// add indexes paths under the names that no earlier ones have.
func (index fieldIndex) add(paths []string) {
	added := fieldIndex{}
	for _, path := range paths {
		names := strings.Split(path, ".")
		// supplierId stands for supplier.id.
		for _, name := range []string{leaf(path), strings.Join(names[max(len(names)-2, 0):], ".")} {
			added[squeeze(name)], added[stem(name)] = append(added[squeeze(name)], path), append(added[stem(name)], path)
		}
	}
	for key, paths := range added {
		if key != "" && index[key] == nil {
			index[key] = paths
		}
	}
}

// A propertyIndex has properties under each part of their names.
type propertyIndex struct {
	byPart map[string][]spec.Property
	// inner has the index of each schema that a path has led into.
	inner sync.Map
}

func newPropertyIndex(properties []spec.Property) *propertyIndex {
	index := &propertyIndex{byPart: map[string][]spec.Property{}}
	index.add(properties)
	return index
}

// indexProperties takes those of roots at any depth.
func indexProperties(roots ...*spec.Schema) *propertyIndex {
	index := newPropertyIndex(nil)
	spec.Walk(roots, func(s *spec.Schema) { index.add(s.Properties) })
	return index
}

func (index *propertyIndex) add(properties []spec.Property) {
	for _, p := range properties {
		for part := range strings.SplitSeq(p.Name, ".") {
			index.byPart[part] = append(index.byPart[part], p)
		}
	}
}

// has reports whether the path starts at any of the properties.
func (index *propertyIndex) has(path string) bool {
	first, _, _ := strings.Cut(path, ".")
	return slices.ContainsFunc(index.byPart[first], func(p spec.Property) bool {
		rest, within := strings.CutPrefix(path, p.Name+".")
		return jsoncut.NewMask(path).Hides(p.Name) || within && index.below(p.Schema).has(rest)
	})
}

func (index *propertyIndex) below(s *spec.Schema) *propertyIndex {
	inner, known := index.inner.Load(s)
	if !known {
		inner, _ = index.inner.LoadOrStore(s, newPropertyIndex(element(s).Properties))
	}
	return inner.(*propertyIndex)
}
