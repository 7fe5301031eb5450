# Report: https://github.com/canonical/microk8s/issues/224
# Cause:  nginx resolved the headless Service once, at its start, and sends to the old addresses for good.
# Fix:    a resolver and a variable in proxy_pass, or the ClusterIP Service. No sleep helps.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: once
spec:
  replicas: 2
  selector:
    matchLabels:
      app: once
  template:
    metadata:
      labels:
        app: once
    spec:
      terminationGracePeriodSeconds: 8
      containers:
      - name: app
        image: lab-servers:test
        imagePullPolicy: IfNotPresent
        command:
        - python3
        - -c
        - |
          import http.server, os, signal, socket, threading, time
          born = time.time()
          class H(http.server.BaseHTTPRequestHandler):
              def status(self):
                  return 200
              def do_GET(self):
                  self.rfile.read(int(self.headers.get("Content-Length", 0)))
                  self.send_response(self.status())
                  self.send_header("Content-Length", "0")
                  self.end_headers()
              do_POST = do_GET
              def log_message(self, *_): pass
          class S(http.server.ThreadingHTTPServer):
              request_queue_size, daemon_threads = 1024, False
              def handle_error(self, *_): pass
          srv = S(("", 8080), H)
          def stop(*_):
              threading.Thread(target=srv.shutdown).start()
          signal.signal(signal.SIGTERM, stop)
          srv.serve_forever(0.05)
          srv.server_close()
        ports:
        - containerPort: 8080
        readinessProbe:
          httpGet:
            path: /healthz
            port: 8080
          periodSeconds: 1
        lifecycle:
          preStop:
            sleep:
              seconds: 3
  strategy:
    rollingUpdate:
      maxSurge: 2
      maxUnavailable: 0
---
apiVersion: v1
kind: Service
metadata:
  name: once
spec:
  selector:
    app: once
  ports:
  - port: 80
    targetPort: 8080
---
apiVersion: v1
kind: Service
metadata:
  name: once-pods
spec:
  selector:
    app: once
  ports:
  - port: 8080
    targetPort: 8080
  clusterIP: None
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: once-front
spec:
  replicas: 1
  selector:
    matchLabels:
      app: once-front
  template:
    metadata:
      labels:
        app: once-front
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: nginx
        image: lab-servers:test
        imagePullPolicy: IfNotPresent
        command:
        - sh
        - -c
        - |
          until [ "$(getent hosts once-pods | wc -l)" = 2 ]; do sleep 0.5; done
          cat > /tmp/n.conf <<'EOF'
          daemon off; pid /tmp/nginx.pid; error_log stderr; events {}
          http {
            access_log off;
            server {
              listen 8080;
              location = /healthz { return 200; }
              location / { proxy_pass http://once-pods:8080; proxy_connect_timeout 500ms; }
            }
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
  strategy:
    rollingUpdate:
      maxSurge: 2
      maxUnavailable: 0
---
apiVersion: v1
kind: Service
metadata:
  name: once-front
spec:
  selector:
    app: once-front
  ports:
  - port: 80
    targetPort: 8080
