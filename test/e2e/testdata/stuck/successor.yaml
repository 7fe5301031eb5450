# Pods that start once the ConfigMap "broken" exists never become ready. The older ones go on serving.
apiVersion: apps/v1
kind: Deployment
metadata: {name: successor}
spec:
  replicas: 2
  selector: {matchLabels: {app: successor}}
  template:
    metadata: {labels: {app: successor}}
    spec:
      terminationGracePeriodSeconds: 3
      containers:
      - name: app
        image: lab-servers:test
        command: [sh, -c, 'exec python3 -m http.server ${PORT:-8080} --directory /srv']
        envFrom: [{configMapRef: {name: broken, optional: true}}]
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
        lifecycle: {preStop: {sleep: {seconds: 2}}}
---
apiVersion: v1
kind: Service
metadata: {name: successor}
spec:
  selector: {app: successor}
  ports: [{port: 80, targetPort: 8080}]
