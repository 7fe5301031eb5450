# Sleeps for 5 s, and from SIGTERM answers with "Connection: close".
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
          command: [python3, /app/api.py, close]
          readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1, failureThreshold: 3}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          volumeMounts: [{name: files, mountPath: /app}]
      volumes: [{name: files, configMap: {name: api}}]
