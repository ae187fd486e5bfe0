# Swagger 2.0 with no security definitions, as files from Ariba's portal can be.
swagger: "2.0"
info:
  title: Example document approval API
  version: "2.0"
  description: >
    Requisition approvals in the style of SAP Ariba's APIs. `caddy mcp demo`
    serves it. It is not one of SAP's files: for a real realm, download the
    description of your API from the SAP Ariba Developer Portal.
host: openapi.ariba.example
basePath: /api/approval/v2/prod
schemes: [https]
consumes: [application/json]
produces: [application/json]
paths:
  /pendingApprovables:
    get:
      operationId: listPendingApprovals
      summary: List the requisitions that wait for the user, oldest first
      parameters:
        - $ref: "#/parameters/realm"
        - $ref: "#/parameters/user"
        - $ref: "#/parameters/passwordAdapter"
        - name: offset
          in: query
          description: Requisitions to pass over.
          type: integer
          minimum: 0
        - name: limit
          in: query
          description: Requisitions on one page.
          type: integer
          minimum: 1
          maximum: 100
          default: 10
        - name: needTotal
          in: query
          description: Whether to count all that wait.
          type: boolean
      responses:
        "200":
          description: One page of requisitions.
          headers:
            X-Total-Count:
              type: integer
              description: Sent if needTotal is true.
          schema:
            type: array
            items: { $ref: "#/definitions/Summary" }
        default: { $ref: "#/responses/Error" }
  /requisitions/{approvableId}:
    get:
      operationId: getRequisition
      summary: Read a requisition in the user's approval flow
      parameters:
        - $ref: "#/parameters/approvableId"
        - $ref: "#/parameters/realm"
        - $ref: "#/parameters/user"
        - $ref: "#/parameters/passwordAdapter"
      responses:
        "200":
          description: The requisition.
          schema: { $ref: "#/definitions/Requisition" }
        default: { $ref: "#/responses/Error" }
    patch:
      operationId: decideRequisition
      summary: Approve or deny a requisition as the user
      parameters:
        - $ref: "#/parameters/approvableId"
        - $ref: "#/parameters/realm"
        - $ref: "#/parameters/user"
        - $ref: "#/parameters/passwordAdapter"
        - name: body
          in: body
          required: true
          schema:
            type: object
            required: [state]
            properties:
              state:
                type: string
                enum: [Approved, Denied]
              comment:
                type: string
                description: Shown to the requester. A denial needs one.
      responses:
        "200":
          description: The requisition after the decision.
          schema: { $ref: "#/definitions/Requisition" }
        default: { $ref: "#/responses/Error" }
parameters:
  approvableId:
    name: approvableId
    in: path
    required: true
    description: The requisition's number, such as PR7082.
    type: string
  realm:
    name: realm
    in: query
    required: true
    description: The customer's site.
    type: string
  user:
    name: user
    in: query
    required: true
    description: The person for whom the call acts. The API asks for no proof.
    type: string
  passwordAdapter:
    name: passwordAdapter
    in: query
    required: true
    description: The directory that the user belongs to.
    type: string
responses:
  Error:
    description: A refusal by the API, or by the gateway in front of it.
    schema: { type: object }
definitions:
  Money:
    type: object
    properties:
      amount: { type: number }
      currency: { type: string }
  Summary:
    type: object
    required: [approvableId, title, requester, submitDate, totalCost]
    properties:
      approvableId: { type: string }
      title: { type: string }
      requester: { type: string }
      submitDate: { type: string, format: date-time }
      totalCost: { $ref: "#/definitions/Money" }
  Requisition:
    allOf:
      - $ref: "#/definitions/Summary"
      - type: object
        required: [state, approver, lineItems]
        properties:
          state:
            type: string
            enum: [Submitted, Approved, Denied]
          approver: { type: string }
          costCenter: { type: string }
          comment: { type: string }
          lineItems:
            type: array
            items:
              type: object
              properties:
                itemId: { type: string }
                description: { type: string }
                supplierName: { type: string }
                quantity: { type: integer }
                amount: { $ref: "#/definitions/Money" }
