# Report: https://github.com/camunda/camunda-platform-helm/issues/6736
# Cause:  the Service has publishNotReadyAddresses, so it routes to a starting pod (3 s to listen) and to a terminating one, whatever the probe and the sleep.
# Fix:    remove publishNotReadyAddresses. The pod already has a readiness probe and a preStop sleep.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: unready
spec:
  replicas: 2
  selector:
    matchLabels:
      app: unready
  template:
    metadata:
      labels:
        app: unready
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
          time.sleep(3)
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
  serviceName: unready
  podManagementPolicy: Parallel
---
apiVersion: v1
kind: Service
metadata:
  name: unready
spec:
  selector:
    app: unready
  ports:
  - port: 80
    targetPort: 8080
  publishNotReadyAddresses: true
