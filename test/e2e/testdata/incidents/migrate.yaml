# Report: https://github.com/BerriAI/litellm/issues/19940
# Cause:  the pod of a pre-upgrade Job has the Service's labels and no listener, so it takes a share of the requests and refuses them.
# Fix:    give the Job's pod labels that the Service does not select.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: migrate
spec:
  replicas: 2
  selector:
    matchLabels:
      app: migrate
  template:
    metadata:
      labels:
        app: migrate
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
  name: migrate
spec:
  selector:
    app: migrate
  ports:
  - port: 80
    targetPort: 8080
