apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 2
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: python:3.13-slim
          command: [python3, /app/api.py]
          ports: [{name: http, containerPort: 8000}]
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 1
          volumeMounts: [{name: files, mountPath: /app}]
      volumes: [{name: files, configMap: {name: api}}]
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec:
  selector: {app: api}
  ports: [{name: http, port: 8000}]
