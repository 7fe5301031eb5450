# Report: https://github.com/benoitc/gunicorn/issues/922
# Cause:  on SIGTERM the server stops accepting and keeps its socket open for 3 s. Requests that the nodes still send wait in the backlog, then time out or are reset.
# Fix:    a preStop sleep.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backlog
spec:
  replicas: 2
  selector:
    matchLabels:
      app: backlog
  template:
    metadata:
      labels:
        app: backlog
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
              time.sleep(3)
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
  strategy:
    rollingUpdate:
      maxSurge: 2
      maxUnavailable: 0
---
apiVersion: v1
kind: Service
metadata:
  name: backlog
spec:
  selector:
    app: backlog
  ports:
  - port: 80
    targetPort: 8080
