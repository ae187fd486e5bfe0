<?xml version="1.0" encoding="utf-8"?>
<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx">
  <edmx:DataServices>
    <Schema Namespace="lib" xmlns="http://docs.oasis-open.org/odata/ns/edm">
      <ComplexType Name="Address">
        <Property Name="City" Type="Edm.String"/>
        <Property Name="Street" Type="Edm.String"/>
      </ComplexType>
      <EntityType Name="Author">
        <Key><PropertyRef Name="ID"/></Key>
        <Property Name="ID" Type="Edm.Int32" Nullable="false"/>
        <Property Name="Name" Type="Edm.String"/>
        <Property Name="Iban" Type="Edm.String"/>
        <Property Name="Home" Type="lib.Address"/>
        <Property Name="Photo" Type="Edm.Stream"/>
        <Property Name="AgentID" Type="Edm.Int32"/>
        <NavigationProperty Name="Books" Type="Collection(lib.Book)" Partner="Author"/>
        <NavigationProperty Name="Notes" Type="Collection(lib.Note)" ContainsTarget="true"/>
        <NavigationProperty Name="Agent" Type="lib.Agent" Partner="Clients">
          <ReferentialConstraint Property="AgentID" ReferencedProperty="ID"/>
        </NavigationProperty>
      </EntityType>
      <EntityType Name="Agent">
        <Key><PropertyRef Name="ID"/></Key>
        <Property Name="ID" Type="Edm.Int32" Nullable="false"/>
        <NavigationProperty Name="Clients" Type="Collection(lib.Author)" Partner="Agent"/>
      </EntityType>
      <EntityType Name="Note">
        <Key><PropertyRef Name="No"/></Key>
        <Property Name="No" Type="Edm.Int32" Nullable="false"/>
        <Property Name="Text" Type="Edm.String"/>
      </EntityType>
      <EntityType Name="Book">
        <Key><PropertyRef Name="ID"/></Key>
        <Property Name="ID" Type="Edm.Int32" Nullable="false"/>
        <Property Name="Title" Type="Edm.String"/>
        <Property Name="Shelf" Type="Edm.String"/>
        <Property Name="Price" Type="Edm.Decimal" Precision="30" Scale="2">
          <Annotation Term="Org.OData.Measures.V1.ISOCurrency" Path="Currency"/>
        </Property>
        <Property Name="Currency" Type="Edm.String"/>
        <Property Name="Pages" Type="Edm.Int32"/>
        <Property Name="Added" Type="Edm.DateTimeOffset"/>
        <NavigationProperty Name="Author" Type="lib.Author" Partner="Books"/>
      </EntityType>
      <EntityType Name="Loan">
        <Key><PropertyRef Name="ID"/></Key>
        <Property Name="ID" Type="Edm.Int32" Nullable="false"/>
        <Property Name="Fee" Type="Edm.Decimal" Precision="9" Scale="2"/>
        <Property Name="Branch" Type="Edm.String"/>
      </EntityType>
      <EntityType Name="OverdueParameters">
        <Key><PropertyRef Name="Day"/></Key>
        <Property Name="Day" Type="Edm.Date" Nullable="false"/>
        <NavigationProperty Name="Set" Type="Collection(lib.Loan)" ContainsTarget="true"/>
        <Annotation Term="com.sap.vocabularies.Common.v1.ResultContext"/>
      </EntityType>
      <Function Name="Royalties" IsBound="true">
        <Parameter Name="author" Type="lib.Author"/>
        <Parameter Name="year" Type="Edm.Int32" Nullable="false"/>
        <ReturnType Type="Edm.Decimal"/>
      </Function>
      <Function Name="Similar">
        <Parameter Name="title" Type="Edm.String"/>
        <Parameter Name="shelves" Type="Collection(Edm.String)"/>
        <ReturnType Type="Collection(lib.Book)"/>
      </Function>
      <EntityContainer Name="All">
        <EntitySet Name="Authors" EntityType="lib.Author">
          <Annotation Term="Org.OData.Core.V1.OptimisticConcurrency"/>
          <Annotation Term="Org.OData.Capabilities.V1.SearchRestrictions"><Record><PropertyValue Property="Searchable" Bool="true"/></Record></Annotation>
        </EntitySet>
        <EntitySet Name="Agents" EntityType="lib.Agent"/>
        <EntitySet Name="Books" EntityType="lib.Book"/>
        <EntitySet Name="Loans" EntityType="lib.Loan">
          <Annotation Term="Org.OData.Aggregation.V1.ApplySupported"/>
          <Annotation Term="Org.OData.Capabilities.V1.FilterRestrictions">
            <Record><PropertyValue Property="RequiredProperties"><Collection><PropertyPath>Branch</PropertyPath></Collection></PropertyValue></Record>
          </Annotation>
        </EntitySet>
        <EntitySet Name="Overdue" EntityType="lib.OverdueParameters"/>
        <Singleton Name="Laureate" Type="lib.Author"/>
        <FunctionImport Name="Similar" Function="lib.Similar"/>
      </EntityContainer>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>
