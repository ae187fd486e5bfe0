package gateway

import "strconv"

// vocabularies have the aliases that ABAP gives them.
var vocabularies = []struct{ namespace, alias string }{
	{"com.sap.vocabularies.Common.v1", "SAP__common"},
	{"Org.OData.Core.V1", "SAP__core"},
	{"Org.OData.Measures.V1", "SAP__measures"},
	{"Org.OData.Capabilities.V1", "SAP__capabilities"},
}

func (s *Service) writeV4Metadata(d *document) {
	schema := func() {
		for _, set := range s.Sets {
			s.writeV4Type(d, set)
		}
		for _, op := range s.Operations {
			s.writeV4Operation(d, op)
		}
		d.element("EntityContainer", func() { s.writeV4Container(d) }, "Name", "Container")
		for _, set := range s.Sets {
			annotateType(d, set)
			d.annotations("Container/"+set.Name, func() { annotateSet(d, set) })
		}
	}
	d.element("edmx:Edmx", func() {
		for _, v := range vocabularies {
			d.element("edmx:Reference", func() { d.empty("edmx:Include", "Namespace", v.namespace, "Alias", v.alias) },
				"Uri", "/sap/opu/odata/IWFND/CATALOGSERVICE;v=2/Vocabularies('"+v.namespace+"')/$value")
		}
		d.element("edmx:DataServices", func() { d.element("Schema", schema, "Namespace", s.Namespace, "Alias", "SAP__self") })
	}, "Version", "4.0", "xmlns:edmx", "http://docs.oasis-open.org/odata/ns/edmx", "xmlns", "http://docs.oasis-open.org/odata/ns/edm")
}

func (s *Service) writeV4Type(d *document, set *Set) {
	d.element("EntityType", func() {
		d.keyRefs("Key", set)
		for _, p := range set.Properties {
			d.empty("Property", V4.facets(p)...)
		}
		for _, nav := range set.navigations {
			d.element("NavigationProperty", func() {
				if nav.down {
					d.empty("OnDelete", "Action", "Cascade")
					return
				}
				for _, key := range nav.target.keys() {
					d.empty("ReferentialConstraint", "Property", key.Name, "ReferencedProperty", key.Name)
				}
			}, "Name", nav.name, "Type", s.typeOf(nav.target, nav.many), "Partner", nav.back.name)
		}
	}, "Name", set.typeName())
}

func (s *Service) writeV4Operation(d *document, op *Operation) {
	kind, bound := "Function", op.Act != nil
	if bound {
		kind = "Action"
	}
	d.element(kind, func() {
		if bound {
			d.empty("Parameter", "Name", "_it", "Type", s.typeOf(op.Set, false), "Nullable", "false")
		}
		for _, p := range op.Parameters {
			d.element("Parameter", func() { d.label(p.Label) }, V4.facets(p)...)
		}
		d.empty("ReturnType", "Type", s.typeOf(op.Set, !bound), "Nullable", "false")
		d.label(op.Label)
	}, "Name", op.Name, "IsBound", when(bound, "true"), "EntitySetPath", when(bound, "_it"))
}

func (s *Service) writeV4Container(d *document) {
	for _, set := range s.Sets {
		d.element("EntitySet", func() {
			for _, nav := range set.navigations {
				d.empty("NavigationPropertyBinding", "Path", nav.name, "Target", nav.target.Name)
			}
		}, "Name", set.Name, "EntityType", s.typeOf(set, false))
	}
	for _, op := range s.Operations {
		if op.Find != nil {
			d.empty("FunctionImport", "Name", op.Name, "Function", s.qualified(op.Name), "EntitySet", op.Set.Name)
		}
	}
}

func annotateType(d *document, set *Set) {
	d.annotations(set.typeName(), func() { d.label(set.Label) })
	for _, p := range set.Properties {
		d.annotations(set.typeName()+"/"+p.Name, func() {
			d.label(p.Label)
			if p.is(Computed) {
				d.empty("Annotation", "Term", "SAP__core.Computed")
			}
			if p.is(Immutable) {
				d.empty("Annotation", "Term", "SAP__core.Immutable")
			}
			if isCurrency(p.Unit) {
				d.empty("Annotation", "Term", "SAP__measures.ISOCurrency", "Path", p.Unit)
			} else if p.Unit != "" {
				d.empty("Annotation", "Term", "SAP__measures.Unit", "Path", p.Unit)
			}
		})
	}
}

func annotateSet(d *document, set *Set) {
	restrict := func(term string, content func(), attributes ...string) {
		d.element("Annotation", func() {
			d.element("Record", func() { d.element("PropertyValue", content, attributes...) })
		}, "Term", "SAP__capabilities."+term)
	}
	paths := func(names ...string) func() {
		return func() {
			d.element("Collection", func() {
				for _, name := range names {
					d.text("PropertyPath", name)
				}
			})
		}
	}
	writable := strconv.FormatBool(set.Writable)
	restrict("InsertRestrictions", nil, "Property", "Insertable", "Bool", writable)
	restrict("UpdateRestrictions", nil, "Property", "Updatable", "Bool", writable)
	restrict("DeleteRestrictions", nil, "Property", "Deletable", "Bool", writable)
	restrict("SearchRestrictions", nil, "Property", "Searchable", "Bool", strconv.FormatBool(set.having(Searchable) != nil))
	restrict("FilterRestrictions", paths(set.having(NoFilter)...), "Property", "NonFilterableProperties")
	restrict("SortRestrictions", paths(set.having(NoSort)...), "Property", "NonSortableProperties")
	if set.ETag != "" {
		d.element("Annotation", paths(set.ETag), "Term", "SAP__core.OptimisticConcurrency")
	}
}

func (d *document) annotations(target string, content func()) {
	d.element("Annotations", content, "Target", "SAP__self."+target)
}

func (d *document) label(text string) {
	d.empty("Annotation", "Term", "SAP__common.Label", "String", text)
}
