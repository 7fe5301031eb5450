# Report: https://github.com/treeverse/charts/issues/143
# Cause:  the app needs 8 s to listen and liveness kills it after about 3 s, again and again.
# Fix:    a startupProbe.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: slowboot
spec:
  replicas: 2
  selector:
    matchLabels:
      app: slowboot
  template:
    metadata:
      labels:
        app: slowboot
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
          signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
          time.sleep(8)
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
        livenessProbe:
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
  name: slowboot
spec:
  selector:
    app: slowboot
  ports:
  - port: 80
    targetPort: 8080
