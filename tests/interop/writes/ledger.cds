// The service that the write tests change. It is served by itself, and starts empty.
namespace db;

entity Suppliers {
  key ID   : String(10);
      name : String(40) not null;
      iban : String(34);
      logo : LargeBinary @Core.MediaType: logoType;
      logoType : String @Core.IsMediaType;
}

entity Invoices {
  key ID         : Integer;
      company    : String(4) not null;
      supplier   : Association to Suppliers;
      status     : String(10) default 'open' @readonly;
      reference  : String(16);
      amount     : Decimal(15, 2);
      serial     : Integer64;
      due        : Date;
      receivedAt : DateTime;
      margin     : Decimal(5, 2);
      changedAt  : Timestamp @cds.on.insert: $now @cds.on.update: $now @odata.etag;
      items      : Composition of many InvoiceItems on items.invoice = $self;
}

entity InvoiceItems {
  key invoice  : Association to Invoices;
  key position : Integer;
      text     : String(40);
      quantity : Decimal(9, 3) @assert.range: [0, 1000];
}

entity Trips {
  key ID      : UUID;
      title   : String(40);
      company : String(4);
      budget  : Integer;
      legs    : Composition of many Legs on legs.trip = $self;
}

entity Legs {
  key ID   : UUID;
      trip : Association to Trips;
      city : String(40);
}

@path: 'ledger'
service Ledger {
  entity Suppliers    as projection on db.Suppliers;
  entity InvoiceItems as projection on db.InvoiceItems;
  entity Invoices     as projection on db.Invoices actions {
    action approve(reference : String(16)) returns Invoices;
  };

  action closeAll(company : String(4) not null) returns Integer;

  @odata.draft.enabled
  entity Trips        as projection on db.Trips;
  entity Legs         as projection on db.Legs;
}
