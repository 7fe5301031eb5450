openapi: 3.0.3
info: {title: Orders, version: "1"}
servers: [{url: "https://shop.example.com/api"}]
paths:
  /orders:
    get: {operationId: listOrders, responses: {"200": {description: The count}}}
    post:
      operationId: createOrder
      requestBody: {content: {application/json: {example: {sku: a}}}}
      responses: {"201": {description: The order}}
