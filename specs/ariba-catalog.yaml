openapi: 3.0.3
info:
  title: Example catalog search API
  version: "1.0"
  description: >
    A procurement catalog in the style of SAP Ariba's APIs. `caddy mcp demo`
    serves it. It is not one of SAP's files: for a real realm, download the
    description of your API from the SAP Ariba Developer Portal.
servers:
  - url: https://openapi.ariba.example/api/catalog/v1/prod
security:
  - apiKey: []
    token: []
paths:
  /items:
    get:
      operationId: searchCatalogItems
      summary: Search the catalog
      parameters:
        - $ref: "#/components/parameters/realm"
        - name: query
          in: query
          required: true
          description: Words that must all occur in the item's description or its supplier's name.
          schema: { type: string, minLength: 2 }
        - name: supplierId
          in: query
          description: The supplier's network id, such as AN01000001001.
          schema: { type: string }
        - name: commodityCode
          in: query
          description: A UNSPSC code, or its first digits for a whole family.
          schema: { type: string }
        - name: maxPrice
          in: query
          description: The highest unit price, in euros.
          schema: { type: number, minimum: 0 }
        - name: limit
          in: query
          description: Items on one page.
          schema: { type: integer, minimum: 1, maximum: 50, default: 20 }
        - name: pageToken
          in: query
          description: The PageToken of the page before.
          schema: { type: string }
      responses:
        "200":
          description: One page of items.
          content:
            application/json:
              schema:
                type: object
                required: [items, totalCount]
                additionalProperties: false
                properties:
                  items:
                    type: array
                    items: { $ref: "#/components/schemas/Item" }
                  totalCount: { type: integer }
                  PageToken:
                    type: string
                    description: Absent on the last page.
        default: { $ref: "#/components/responses/Error" }
  /items/{itemId}:
    get:
      operationId: getCatalogItem
      summary: Read one catalog item
      parameters:
        - $ref: "#/components/parameters/realm"
        - name: itemId
          in: path
          required: true
          description: The id from a search, such as CI-10001.
          schema: { type: string }
      responses:
        "200":
          description: The item.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Item" }
        default: { $ref: "#/components/responses/Error" }
components:
  securitySchemes:
    apiKey: { type: apiKey, in: header, name: apiKey }
    token: { type: http, scheme: bearer }
  parameters:
    realm:
      name: realm
      in: query
      required: true
      description: The customer's site.
      schema: { type: string }
  responses:
    Error:
      description: A refusal by the API, or by the gateway in front of it.
      content:
        application/json:
          schema: { type: object }
  schemas:
    Item:
      type: object
      additionalProperties: false
      properties:
        itemId: { type: string }
        description: { type: string }
        supplierId: { type: string }
        supplierName: { type: string }
        commodityCode: { type: string }
        price:
          type: object
          properties:
            amount: { type: number }
            currency: { type: string }
        unitOfMeasure: { type: string }
        leadTimeDays: { type: integer }
        preferred:
          type: boolean
          description: Whether purchasing recommends this item.
