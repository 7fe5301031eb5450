# Report: https://github.com/kubernetes/kubernetes/issues/76580; https://github.com/wunderio/drupal-project/pull/303
# Cause:  nginx has a preStop sleep, and the app behind it in the same pod has none, so nginx answers 502.
# Fix:    the same preStop sleep on the app container.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fpm
spec:
  replicas: 2
  selector:
    matchLabels:
      app: fpm
  template:
    metadata:
      labels:
        app: fpm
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
            server { listen 8080; location / { proxy_pass http://127.0.0.1:9000; } }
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
            sleep:
              seconds: 3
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
          srv = S(("", 9000), H)
          def stop(*_):
              os._exit(0)
          signal.signal(signal.SIGTERM, stop)
          srv.serve_forever(0.05)
          srv.server_close()
        ports:
        - containerPort: 9000
  strategy:
    rollingUpdate:
      maxSurge: 2
      maxUnavailable: 0
---
apiVersion: v1
kind: Service
metadata:
  name: fpm
spec:
  selector:
    app: fpm
  ports:
  - port: 80
    targetPort: 8080
