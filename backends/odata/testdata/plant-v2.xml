<?xml version="1.0" encoding="utf-8"?>
<edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx" xmlns:m="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata" xmlns:sap="http://www.sap.com/Protocols/SAPData">
  <edmx:DataServices m:DataServiceVersion="2.0">
    <Schema Namespace="plant" xmlns="http://schemas.microsoft.com/ado/2008/09/edm">
      <ComplexType Name="Place">
        <Property Name="Hall" Type="Edm.String"/>
        <Property Name="Code" Type="Edm.String"/>
        <Property Name="Since" Type="Edm.DateTime"/>
      </ComplexType>
      <EntityType Name="Machine">
        <Key><PropertyRef Name="ID"/></Key>
        <Property Name="ID" Type="Edm.String" Nullable="false"/>
        <Property Name="Name" Type="Edm.String" Nullable="false" MaxLength="10"/>
        <Property Name="Site" Type="Edm.String" MaxLength="4"/>
        <Property Name="Cost" Type="Edm.Decimal" Precision="7" Scale="2"/>
        <Property Name="Bought" Type="Edm.DateTime" sap:display-format="Date" sap:updatable="false"/>
        <Property Name="Hours" Type="Edm.Int64" sap:creatable="false" sap:updatable="false"/>
        <Property Name="Place" Type="plant.Place"/>
        <NavigationProperty Name="Parts" Relationship="plant.MachineParts" FromRole="Machine" ToRole="Part"/>
        <NavigationProperty Name="Manual" Relationship="plant.MachineManual" FromRole="Machine" ToRole="Manual"/>
      </EntityType>
      <EntityType Name="Part">
        <Key><PropertyRef Name="ID"/><PropertyRef Name="No"/></Key>
        <Property Name="ID" Type="Edm.String" Nullable="false" sap:creatable="false"/>
        <Property Name="No" Type="Edm.Int32" Nullable="false"/>
        <Property Name="Weight" Type="Edm.Decimal"/>
        <NavigationProperty Name="Machine" Relationship="plant.MachineParts" FromRole="Part" ToRole="Machine"/>
      </EntityType>
      <EntityType Name="Manual" m:HasStream="true">
        <Key><PropertyRef Name="File"/></Key>
        <Property Name="File" Type="Edm.String" Nullable="false"/>
        <Property Name="Author" Type="Edm.String"/>
      </EntityType>
      <Association Name="MachineParts">
        <End Role="Machine" Type="plant.Machine" Multiplicity="1"/>
        <End Role="Part" Type="plant.Part" Multiplicity="*"/>
      </Association>
      <Association Name="MachineManual">
        <End Role="Machine" Type="plant.Machine" Multiplicity="*"/>
        <End Role="Manual" Type="plant.Manual" Multiplicity="0..1"/>
      </Association>
      <EntityContainer Name="All" m:IsDefaultEntityContainer="true">
        <EntitySet Name="Machines" EntityType="plant.Machine"/>
        <EntitySet Name="Parts" EntityType="plant.Part" sap:deletable="false"/>
        <EntitySet Name="Manuals" EntityType="plant.Manual"/>
        <AssociationSet Name="MachineParts" Association="plant.MachineParts">
          <End Role="Machine" EntitySet="Machines"/>
          <End Role="Part" EntitySet="Parts"/>
        </AssociationSet>
        <AssociationSet Name="MachineManual" Association="plant.MachineManual">
          <End Role="Machine" EntitySet="Machines"/>
          <End Role="Manual" EntitySet="Manuals"/>
        </AssociationSet>
        <FunctionImport Name="Move" ReturnType="plant.Machine" EntitySet="Machines" m:HttpMethod="POST" sap:action-for="plant.Machine">
          <Parameter Name="ID" Type="Edm.String" Mode="In"/>
          <Parameter Name="Site" Type="Edm.String" Mode="In" MaxLength="4" Nullable="true"/>
          <Parameter Name="Cost" Type="Edm.Decimal" Mode="In" Nullable="true"/>
        </FunctionImport>
        <FunctionImport Name="StopAll" ReturnType="Collection(plant.Machine)" EntitySet="Machines" m:HttpMethod="POST"/>
      </EntityContainer>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>
