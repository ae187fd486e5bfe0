package gateway

import "slices"

func (s *Service) writeV2Metadata(d *document) {
	schema := func() {
		for _, set := range s.Sets {
			s.writeV2Type(d, set)
		}
		s.eachComposition(func(parent *Set, nav *Navigation) { s.writeAssociation(d, parent, nav) })
		d.element("EntityContainer", func() { s.writeV2Container(d) },
			"Name", s.Namespace+"_Entities", "m:IsDefaultEntityContainer", "true", "sap:supported-formats", "json")
	}
	d.element("edmx:Edmx", func() {
		d.element("edmx:DataServices", func() {
			d.element("Schema", schema, "Namespace", s.Namespace, "xml:lang", "en", "xmlns", "http://schemas.microsoft.com/ado/2008/09/edm")
		}, "m:DataServiceVersion", "2.0")
	}, "Version", "1.0", "xmlns:edmx", "http://schemas.microsoft.com/ado/2007/06/edmx",
		"xmlns:m", metadataNamespace, "xmlns:sap", "http://www.sap.com/Protocols/SAPData")
}

func (s *Service) writeV2Type(d *document, set *Set) {
	d.element("EntityType", func() {
		d.keyRefs("Key", set)
		for _, p := range set.Properties {
			d.empty("Property", append(V2.facets(p),
				"ConcurrencyMode", when(p.Name == set.ETag, "Fixed"),
				"sap:label", p.Label,
				"sap:unit", p.Unit,
				"sap:semantics", when(isCurrency(p.Name), "currency-code"),
				"sap:display-format", when(p.Type == Date, "Date"),
				"sap:creatable", when(p.is(Computed), "false"),
				"sap:updatable", when(p.is(Key|Computed|Immutable), "false"),
				"sap:filterable", when(p.is(NoFilter), "false"),
				"sap:sortable", when(p.is(NoSort), "false"))...)
		}
		for _, nav := range set.navigations {
			d.empty("NavigationProperty", "Name", nav.name, "Relationship", s.qualified(nav.association()),
				"FromRole", set.Name, "ToRole", nav.target.Name)
		}
	}, "Name", set.typeName(), "sap:label", set.Label)
}

func (s *Service) writeAssociation(d *document, parent *Set, nav *Navigation) {
	children := "1"
	if nav.many {
		children = "*"
	}
	d.element("Association", func() {
		d.empty("End", "Type", s.typeOf(parent, false), "Multiplicity", "1", "Role", parent.Name)
		d.empty("End", "Type", s.typeOf(nav.target, false), "Multiplicity", children, "Role", nav.target.Name)
		d.element("ReferentialConstraint", func() {
			d.keyRefs("Principal", parent, "Role", parent.Name)
			d.keyRefs("Dependent", parent, "Role", nav.target.Name)
		})
	}, "Name", nav.association())
}

func (s *Service) writeV2Container(d *document) {
	for _, set := range s.Sets {
		readOnly := when(!set.Writable, "false")
		d.empty("EntitySet", "Name", set.Name, "EntityType", s.typeOf(set, false),
			"sap:creatable", readOnly, "sap:updatable", readOnly, "sap:deletable", readOnly,
			"sap:searchable", when(set.having(Searchable) != nil, "true"))
	}
	s.eachComposition(func(parent *Set, nav *Navigation) {
		d.element("AssociationSet", func() {
			d.empty("End", "EntitySet", parent.Name, "Role", parent.Name)
			d.empty("End", "EntitySet", nav.target.Name, "Role", nav.target.Name)
		}, "Name", nav.association(), "Association", s.qualified(nav.association()))
	})
	for _, op := range s.Operations {
		d.element("FunctionImport", func() {
			for _, p := range op.v2Parameters() {
				d.empty("Parameter", append(V2.facets(p), "Mode", "In", "sap:label", p.Label)...)
			}
		}, "Name", op.Name, "ReturnType", s.typeOf(op.Set, op.Act == nil), "EntitySet", op.Set.Name,
			"m:HttpMethod", op.method(), "sap:label", op.Label, "sap:action-for", when(op.Act != nil, s.typeOf(op.Set, false)))
	}
}

// v2Parameters adds the keys of the row that an action works on, since V2 has
// no bound operations.
func (op *Operation) v2Parameters() []Property {
	if op.Act == nil {
		return op.Parameters
	}
	return slices.Concat(op.Set.keys(), op.Parameters)
}

func (s *Service) eachComposition(visit func(parent *Set, toChildren *Navigation)) {
	for _, set := range s.Sets {
		for _, nav := range set.navigations {
			if nav.down {
				visit(set, nav)
			}
		}
	}
}

func (n *Navigation) association() string {
	if !n.down {
		return n.back.association()
	}
	return "assoc_" + n.target.Name
}
