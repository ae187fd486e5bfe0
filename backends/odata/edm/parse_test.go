package edm_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/odata/edm"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
)

func document(schemas string) string {
	return `<edmx:Edmx Version="4.0"><edmx:Reference><edmx:Include Namespace="com.sap.vocabularies.Common.v1" Alias="c"/></edmx:Reference>` +
		`<edmx:DataServices>` + schemas + `</edmx:DataServices></edmx:Edmx>`
}

// The container comes first, in another schema, and names types by an alias
// that is declared after it.
var spread = document(`
<Schema Namespace="service"><EntityContainer Name="All">
  <EntitySet Name="Cars" EntityType="t.Car"><NavigationPropertyBinding Path="Owner" Target="service.All/Drivers"/></EntitySet>
  <EntitySet Name="Drivers" EntityType="t.Person"/>
  <EntitySet Name="Walkers" EntityType="t.Person"/>
  <EntitySet Name="Ghosts" EntityType="t.Missing"/>
  <EntitySet Name="a/../b" EntityType="t.Person"/>
  <FunctionImport Name="Find" Function="t.Find"/>
</EntityContainer></Schema>
<Schema Namespace="my.types" Alias="t">
  <EntityType Name="Car" BaseType="t.Thing">
    <Property Name="Price" Type="t.Money"/>
    <NavigationProperty Name="Owner" Type="t.Person"/>
    <NavigationProperty Name="Passenger" Type="t.Person"/>
  </EntityType>
  <EntityType Name="Thing"><Key><PropertyRef Name="ID"/></Key><Property Name="ID" Type="Edm.Int64" Nullable="false"/></EntityType>
  <EntityType Name="Person" BaseType="my.types.Thing"/>
  <EntityType Name="Hen" BaseType="t.Egg"/><EntityType Name="Egg" BaseType="t.Hen"/>
  <TypeDefinition Name="Money" UnderlyingType="Edm.Decimal" Precision="9" Scale="2"/>
  <Function Name="Find"><Parameter Name="a" Type="Edm.String"/><ReturnType Type="t.Car"/></Function>
  <Function Name="Find"><Parameter Name="a" Type="Edm.String"/><Parameter Name="b" Type="Edm.Int32"/><ReturnType Type="t.Car"/></Function>
  <Annotations Target="t.Car/Price"><Annotation Term="c.Label" String="Größe"/><Annotation Term="c.Label" Qualifier="short" String="G"/></Annotations>
  <Annotations Target="t.Nothing/Here"><Annotation Term="c.Label"><Record/></Annotation></Annotations>
</Schema>`)

func TestReferencesResolveInAnyOrder(t *testing.T) {
	model, err := edm.Parse([]byte(spread))
	if err != nil {
		t.Fatal(err)
	}
	cars := model.Set("Cars")
	if key := cars.Type.Key; len(key) != 1 || key[0].Type.Kind != edm.Int64 {
		t.Errorf("inherited key = %v", key)
	}
	if price := cars.Type.Property("Price"); price.Type.Kind != edm.Decimal || price.Type.Scale != 2 || price.Label != "Größe" {
		t.Errorf("Price = %+v", price)
	}
	if got := cars.Target(cars.Type.Navigation("Owner")); got != model.Set("Drivers") {
		t.Errorf("Owner leads to %v", got)
	}
	if got := cars.Target(cars.Type.Navigation("Passenger")); got != nil {
		t.Errorf("a navigation that may lead to two sets was bound to %s", got.Name)
	}
	if find := model.Operations[0]; find.Parameter("a").HasDefault || !find.Parameter("b").HasDefault {
		t.Error("only the parameter that one overload lacks should be optional")
	}
	warnings := strings.Join(model.Warnings, "\n")
	for _, want := range []string{"Ghosts", "a/../b", "base type"} {
		if !strings.Contains(warnings, want) {
			t.Errorf("no warning about %s in %q", want, warnings)
		}
	}
	if len(model.Sets) != 3 {
		t.Errorf("%d sets, want 3", len(model.Sets))
	}
}

func TestEncodingsGiveTheSameModel(t *testing.T) {
	for label, enc := range map[string]encoding.Encoding{
		"utf-8":      unicode.UTF8BOM,
		"UTF-16":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"ISO-8859-1": charmap.ISO8859_1,
	} {
		saved, err := enc.NewEncoder().String(`<?xml version="1.0" encoding="` + label + `"?>` + strings.ReplaceAll(spread, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		text, err := textfile.Decode([]byte(saved))
		if err != nil {
			t.Fatal(err)
		}
		model, err := edm.Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", label, err)
		}
		if got := model.Set("Cars").Type.Property("Price").Label; got != "Größe" {
			t.Errorf("%s: label = %q", label, got)
		}
	}
}

var unusable = map[string]string{
	``:                            "not XML",
	`{"value":[]}`:                "not XML",
	`<html><body/></html>`:        "logon page",
	`<service/>`:                  "root is <service>",
	spread[:len(spread)/2]:        "not a $metadata document",
	`<Edmx><a></b></Edmx>`:        "</b> closes <a>",
	document(`<Schema></Schema>`): "no usable entity set",
	document(`<Schema><EntityContainer><EntitySet Name="A" EntityType="x.Y"/></EntityContainer></Schema>`): "x.Y is not declared",
	document(`<Schema>` + strings.Repeat("<a>", 1000)):                                                     "nested more than",
}

func TestUnusableDocumentsSayWhy(t *testing.T) {
	for text, want := range unusable {
		if _, err := edm.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: error %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(spread)
	for text := range unusable {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		model, err := edm.Parse([]byte(text))
		if err != nil {
			return
		}
		for _, set := range model.Sets {
			for _, n := range set.Type.Navigations {
				if n.Type == nil {
					t.Errorf("%s/%s has no type", set.Name, n.Name)
				}
			}
		}
	})
}
