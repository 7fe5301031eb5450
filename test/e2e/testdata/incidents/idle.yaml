# Report: https://github.com/lsst-sqre/phalanx/pull/5103; https://github.com/fastify/help/issues/943
# Cause:  the app's idle timeout (2 s) is shorter than that of the proxy's pool, so a POST meets a closing connection and gets 502. To make the race certain, the app closes only when that request arrives.
# Fix:    an idle timeout in the app above the proxy's.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: idle
spec:
  replicas: 2
  selector:
    matchLabels:
      app: idle
  template:
    metadata:
      labels:
        app: idle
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
              protocol_version, last = "HTTP/1.1", None
              def parse_request(self):
                  late = self.last and time.time() - self.last > 2
                  self.last = time.time()
                  if late:
                      self.close_connection = True
                      return False
                  return super().parse_request()
          class S(http.server.ThreadingHTTPServer):
              request_queue_size, daemon_threads = 1024, False
              def handle_error(self, *_): pass
          srv = S(("", 8080), H)
          def stop(*_):
              os._exit(0)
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
  name: idle
spec:
  selector:
    app: idle
  ports:
  - port: 80
    targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: idle-front
spec:
  replicas: 1
  selector:
    matchLabels:
      app: idle-front
  template:
    metadata:
      labels:
        app: idle-front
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
          until getent hosts idle; do sleep 0.5; done
          cat > /tmp/n.conf <<'EOF'
          daemon off; pid /tmp/nginx.pid; error_log stderr; events {}
          http {
            access_log off;
            upstream app { server idle:80; keepalive 8; }
            server {
              listen 8080;
              location = /healthz { return 200; }
              location / { proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ""; }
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
  name: idle-front
spec:
  selector:
    app: idle-front
  ports:
  - port: 80
    targetPort: 8080
