# Report: https://github.com/kubernetes/website/pull/12563; https://github.com/decocms/studio/pull/4395
# Cause:  the preStop hook tells nginx to quit first and sleeps afterwards, so the port closes while the nodes still route to it.
# Fix:    sleep first, then quit. A longer sleep in the same place does nothing.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quit
spec:
  replicas: 2
  selector:
    matchLabels:
      app: quit
  template:
    metadata:
      labels:
        app: quit
    spec:
      terminationGracePeriodSeconds: 8
      containers:
      - name: nginx
        image: lab-servers:test
        imagePullPolicy: IfNotPresent
        command:
        - sh
        - -c
        - |
          cat > /tmp/n.conf <<'EOF'
          daemon off; pid /tmp/nginx.pid; error_log stderr; events {}
          http {
            access_log off;
            server { listen 8080; location / { return 200; } }
          }
          EOF
          exec nginx -c /tmp/n.conf
        ports:
        - containerPort: 8080
        readinessProbe:
          httpGet:
            path: /healthz
            port: 8080
          periodSeconds: 1
        lifecycle:
          preStop:
            exec:
              command:
              - sh
              - -c
              - nginx -c /tmp/n.conf -s quit; sleep 5
  strategy:
    rollingUpdate:
      maxSurge: 2
      maxUnavailable: 0
---
apiVersion: v1
kind: Service
metadata:
  name: quit
spec:
  selector:
    app: quit
  ports:
  - port: 80
    targetPort: 8080
