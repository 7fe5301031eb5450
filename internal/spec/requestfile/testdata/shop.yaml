openapi: 3.0.3
info: {title: Shop, version: 1.0}
servers:
  - url: https://{zone}.example.com/v1/
    variables: {zone: {default: eu}}
security: [{bearer: []}]
paths:
  /orders:
    get:
      operationId: listOrders
      parameters:
        - {name: state, in: query, required: true, schema: {type: string, enum: [open, paid]}}
        - {name: tag, in: query, example: [a b, NO]}
        - {name: since, in: query, schema: {type: string, example: 2024-01-31}}
        - {name: page, in: query, schema: {type: integer}}
        - {name: X-Tenant, in: header, required: true, examples: {one: {value: 9007199254740993}}}
      responses:
        200: {description: Orders}
        default: {$ref: 'https://specs.invalid/problem.yaml#/Problem'}
    post:
      operationId: createOrder
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Order'}
      responses: {201: {description: Made}}
  /orders/{id}:
    parameters: [{$ref: '#/components/parameters/id'}]
    get:
      responses: {200: {description: An order}}
    delete:
      responses: {204: {description: Gone}}
  /users/{name}:
    get:
      parameters: [{name: name, in: path, required: true, schema: {type: string}}]
      responses: {200: {description: A user}}
components:
  securitySchemes: {bearer: {type: http, scheme: bearer}}
  parameters:
    id: {name: id, in: path, required: true, example: 12000000}
  schemas:
    Order:
      type: object
      required: [sku]
      properties:
        id: {type: integer, readOnly: true, example: 1}
        sku: {type: string, example: a}
        parent: {$ref: '#/components/schemas/Order'}
