---
# Source: shop/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: store
  annotations: {}
spec:
  replicas: 3
  strategy: {}
  selector:
    matchLabels: &labels {app: shop}
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: logs
          image: fluent-bit
        - name: app
          image: shop:1
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe: {httpGet: {port: http}, periodSeconds: 2}
          livenessProbe: {httpGet: {port: http}}
          lifecycle:
            preStop: {sleep: {seconds: 5}}
---
# Source: shop/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector: {app: shop}
  ports:
    - {port: 80, targetPort: http}
