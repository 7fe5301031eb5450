# nginx with a preStop sleep of 5 s.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: nginx:1.29
          command: [nginx, -c, /app/nginx.conf]
          readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1, failureThreshold: 3}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          volumeMounts: [{name: files, mountPath: /app}]
      volumes: [{name: files, configMap: {name: web}}]
