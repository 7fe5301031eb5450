# Its readiness probe asks the database.
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 3
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
        - name: api
          image: python:3.13-slim
          command: [python3, /app/api.py, exit]
          readinessProbe: {httpGet: {path: /db, port: 8080}, periodSeconds: 1, failureThreshold: 3}
          volumeMounts: [{name: files, mountPath: /app}]
      volumes: [{name: files, configMap: {name: api}}]
