// Served as OData V4 at /odata/v4/shop and, by the adapter, as V2 at /odata/v2/shop.
service ShopService {
  entity Customers {
    key ID      : String(10);
        name    : String(80) @title: 'Customer Name';
        country : String(2);
        iban    : String(34);
        orders  : Association to many Orders on orders.customer = $self;
  } actions {
    function ordersInStatus(status : String(10)) returns Integer;
  }

  entity Orders {
    key ID         : Integer;
        customer   : Association to Customers;
        status     : String(10) default 'open';
        orderDate  : Date;
        placedAt   : DateTime;
        net        : Decimal(15, 2) @Measures.ISOCurrency: currency;
        currency   : String(3);
        urgent     : Boolean;
        trackingID : UUID;
        serial     : Int64;
        note       : String(200);
        modifiedAt : Timestamp @odata.etag @cds.on.insert: $now @cds.on.update: $now;
        items      : Composition of many OrderItems on items.order = $self;
  } actions {
    action   cancel(reason : String(200)) returns Orders;
    function itemCount()                  returns Integer;
  }

  entity OrderItems {
    key order    : Association to Orders;
    key position : Integer;
        product  : String(40) @mandatory;
        quantity : Integer    @assert.range: [1, 1000];
  }

  @odata.draft.enabled
  entity Quotes {
    key ID     : UUID;
        title  : String(80) @mandatory;
        amount : Decimal(15, 2);
        lines  : Composition of many QuoteLines on lines.quote = $self;
  }

  entity QuoteLines {
    key ID      : UUID;
        quote   : Association to Quotes;
        product : String(40);
  }

  entity Documents {
    key ID        : Integer;
        content   : LargeBinary @Core.MediaType: mediaType;
        mediaType : String(100) @Core.IsMediaType;
  }

  function largeOrders(above : Decimal(15, 2), since : Date) returns many Orders;
  function countOrders(customerName : String(80))            returns Integer;
  action   renameCustomer(ID : String(10), name : String(80)) returns Customers;
}

// Orders are totalled by the service, and other sets by the gateway.
annotate ShopService.Orders with @Aggregation.ApplySupported.Transformations: ['aggregate', 'groupby', 'filter'];

annotate ShopService.Customers with @Capabilities.SearchRestrictions.Searchable;
