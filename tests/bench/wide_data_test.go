//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
)

// A service makes the $metadata and the answers of an OData service whose sets
// all hold documents. A document has children, which are documents too.
type service struct {
	v4 bool
	// fields is the number of properties beside the key and the reference.
	fields int
	// mandatory makes a create need each of them.
	mandatory bool
	// text is the content of each string, as JSON writes it.
	text string
	// children says how many of them are expanded at each level.
	children []int
}

// awkwardText has quotes, line breaks, markup, escaped and raw non-ASCII.
const awkwardText = `Gr\u00f6\u00dfe 5\" \u00d7 7\"\r\nC:\\Lager\\Süd <b>a & b</b> 納期は来週です \ud83d\udce6 https:\/\/example.com\/ä\t«Срочно»`

// kinds are the fields' types in turn, for V2 and V4.
var kinds = [][2]string{
	{"String", "String"}, {"Decimal", "Decimal"}, {"String", "String"}, {"DateTime", "Date"},
	{"Boolean", "Boolean"}, {"String", "String"}, {"DateTimeOffset", "DateTimeOffset"}, {"Int32", "Int32"},
}

func (s service) either(v2, v4 string) string {
	if s.v4 {
		return v4
	}
	return v2
}

func (s service) kind(field int) string {
	return s.either(kinds[field%len(kinds)][0], kinds[field%len(kinds)][1])
}

func fieldName(field int) string { return fmt.Sprint("DocumentField", field) }

// metadata declares each set with a type of its own. Children are in the same set.
func (s service) metadata(sets ...string) string {
	var types, container strings.Builder
	var facets string
	if s.mandatory {
		facets = ` Nullable="false"`
	}
	for _, set := range sets {
		fmt.Fprintf(&types, `<EntityType Name="%sType"><Key><PropertyRef Name="ID"/></Key><Property Name="ID" Type="Edm.String" Nullable="false"/>`+
			`<Property Name="Reference" Type="Edm.String"/>`, set)
		for field := range s.fields {
			fmt.Fprintf(&types, `<Property Name=%q Type="Edm.%s"%s/>`, fieldName(field), s.kind(field), facets)
		}
		fmt.Fprintf(&types, s.either(
			`<NavigationProperty Name="to_Child" Relationship="D.%[1]sLink" FromRole="Parent" ToRole="Child"/></EntityType><Association Name="%[1]sLink">`+
				`<End Type="D.%[1]sType" Multiplicity="1" Role="Parent"/><End Type="D.%[1]sType" Multiplicity="*" Role="Child"/></Association>`,
			`<NavigationProperty Name="to_Child" Type="Collection(D.%sType)"/></EntityType>`), set)
		fmt.Fprintf(&container, `<EntitySet Name="%[1]s" EntityType="D.%[1]sType"`+s.either(
			`/><AssociationSet Name="%[1]sLinks" Association="D.%[1]sLink"><End EntitySet="%[1]s" Role="Parent"/><End EntitySet="%[1]s" Role="Child"/></AssociationSet>`,
			`><NavigationPropertyBinding Path="to_Child" Target="%[1]s"/></EntitySet>`), set)
	}
	return s.either(
		`<edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx"><edmx:DataServices><Schema Namespace="D" xmlns="http://schemas.microsoft.com/ado/2008/09/edm">`,
		`<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx"><edmx:DataServices><Schema Namespace="D" xmlns="http://docs.oasis-open.org/odata/ns/edm">`) +
		types.String() + `<EntityContainer Name="Documents">` + container.String() + `</EntityContainer></Schema></edmx:DataServices></edmx:Edmx>`
}

// answer returns n documents of a set, each with the marker.
func (s service) answer(set string, n int) string {
	return s.either(`{"d":{"results":[`, `{"@odata.context":"$metadata#`+set+`","value":[`) +
		rows(n, func(i int, random *rand.Rand) string { return s.document(set, i, marker, s.children, random) }) + s.either(`]}}`, `]}`)
}

func (s service) document(set string, id int, reference string, children []int, random *rand.Rand) string {
	uri := fmt.Sprintf("https://s4.example.com/sap/opu/odata/sap/DOCUMENTS/%s('%d')", set, id)
	var row strings.Builder
	row.WriteString(s.either(fmt.Sprintf(`{"__metadata":{"id":%q,"uri":%[1]q,"type":"D.%sType","etag":"W/\"1\""}`, uri, set), `{"@odata.etag":"W/\"1\""`))
	fmt.Fprintf(&row, `,"ID":"%d","Reference":"%s%[1]d"`, id, reference)
	for field := range s.fields {
		fmt.Fprintf(&row, `,%q:%s`, fieldName(field), s.value(s.kind(field), random))
	}
	if len(children) == 0 {
		return row.String() + s.either(`,"to_Child":{"__deferred":{"uri":"`+uri+`/to_Child"}}}`, `}`)
	}
	return row.String() + s.either(`,"to_Child":{"results":[`, `,"to_Child":[`) +
		rows(children[0], func(i int, _ *rand.Rand) string { return s.document(set, i, "child-", children[1:], random) }) + s.either(`]}}`, `]}`)
}

func (s service) value(kind string, random *rand.Rand) string {
	switch kind {
	case "Decimal":
		return fmt.Sprintf(`"%d.%02d"`, random.IntN(90000), random.IntN(100))
	case "Date":
		return fmt.Sprintf(`"2026-03-%02d"`, 1+random.IntN(28))
	case "DateTime":
		return fmt.Sprintf(`"\/Date(%d)\/"`, 86400000*(19700+random.Int64N(700)))
	case "DateTimeOffset":
		return s.either(fmt.Sprintf(`"\/Date(%d+0000)\/"`, 1700000000000+random.Int64N(6e10)), `"2026-03-09T09:30:00.123Z"`)
	case "Boolean":
		return fmt.Sprint(random.IntN(2) == 0)
	case "Int32":
		return fmt.Sprint(random.IntN(9999))
	}
	return `"` + cmp.Or(s.text, "Plant 1710") + `"`
}
