openapi: 3.0.3
info: {title: Shop, version: "1"}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Shop-Key}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
  schemas:
    Order:
      type: object
      properties:
        id: {type: integer, format: int64}
        status: {type: string, enum: [open, closed]}
        price: {type: number}
        changedBy: {type: string}
        supplier:
          type: object
          properties:
            name: {type: string}
            iban: {type: string, pattern: "^[A-Z]{2}"}
        parts: {type: array, items: {$ref: "#/components/schemas/Order"}}
  requestBodies:
    Order:
      required: true
      content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}
  responses:
    Order:
      description: An order.
      content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}
    Orders:
      description: Orders.
      content:
        application/json:
          schema:
            type: object
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/Order"}}
paths:
  /orders:
    get:
      operationId: listOrders
      summary: List orders
      parameters:
        - {name: $filter, in: query, schema: {type: string}}
        - {name: q, in: query, schema: {type: string}}
        - {name: maxPrice, in: query, schema: {type: number}}
        - {name: tenant, in: query, schema: {type: string}}
        - {name: fields, in: query, schema: {type: array, items: {type: string}}, explode: false}
        - {name: extra, in: query, schema: {type: object}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 50}}
        - {name: offset, in: query, schema: {type: integer}}
        - {name: X-Trace, in: header, schema: {type: string}}
        - {name: Authorization, in: header, required: true, schema: {type: string}}
        - {name: X-Shop-Key, in: header, schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Orders"}}
    post:
      operationId: createOrders
      summary: Create orders
      requestBody:
        required: true
        content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Order"}}}}
      responses: {"201": {$ref: "#/components/responses/Orders"}}
  /orders/export:
    get:
      operationId: exportOrders
      responses: {"200": {description: A file., content: {text/csv: {}}}}
  /orders/find:
    post:
      operationId: findOrders
      summary: Find orders
      requestBody:
        content:
          application/json:
            schema: {properties: {where: {type: string}, max: {type: integer}, archived: {type: boolean}}}
      responses: {"200": {$ref: "#/components/responses/Orders"}}
  /orders/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getOrder
      summary: Read an order
      responses: {"200": {$ref: "#/components/responses/Order"}}
    patch:
      operationId: updateOrder
      summary: Change an order
      parameters: [{name: If-Match, in: header, schema: {type: string}}]
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses: {"200": {$ref: "#/components/responses/Order"}}
    put:
      operationId: replaceOrder
      summary: Replace an order
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses: {"200": {$ref: "#/components/responses/Order"}}
    delete:
      summary: Delete an order
      responses: {"204": {description: Deleted.}}
  /broken:
    get:
      operationId: broken
      summary: Has a flaw
      parameters: [{name: x, in: query, schema: {$ref: "#/components/schemas/Missing"}}]
      responses: {"200": {$ref: "#/components/responses/Order"}}
