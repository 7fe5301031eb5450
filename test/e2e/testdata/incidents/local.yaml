# Report: https://github.com/openshift/cluster-dns-operator/pull/358; https://github.com/kubernetes/kubernetes/issues/134895
# Cause:  with internalTrafficPolicy: Local and no surge, each node has no endpoint between its old pod's exit and its new pod's readiness.
# Fix:    updateStrategy maxSurge: 1 with maxUnavailable: 0.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: local
spec:
  selector:
    matchLabels:
      app: local
  template:
    metadata:
      labels:
        app: local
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
---
apiVersion: v1
kind: Service
metadata:
  name: local
spec:
  selector:
    app: local
  ports:
  - port: 80
    targetPort: 8080
  internalTrafficPolicy: Local
