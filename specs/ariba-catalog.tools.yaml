# The tools made from ariba-catalog.yaml.
tools:
  - operation_id: searchCatalogItems
    tool_name: search_catalog_items
    enabled: true
    read_only: true
    description: >
      Find products that employees can order from the Ariba procurement catalog,
      such as laptops, furniture or safety gear, with price, supplier and lead time.
    allowed_parameters: [query, supplierId, commodityCode, maxPrice, limit]
    defaults:
      limit: 10
    limits:
      limit:
        maximum: 25

  - operation_id: getCatalogItem
    tool_name: get_catalog_item
    enabled: true
    read_only: true
    description: Read one item of the Ariba procurement catalog by its id.
