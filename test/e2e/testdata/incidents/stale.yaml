# Report: https://github.com/madeofpendletonwool/PinePods/pull/798; https://github.com/PrefectHQ/prefect/issues/19080
# Cause:  the app opens one Redis connection at its start and never opens another. It answers 500 for good after Redis is back, and stays ready.
# Fix:    reconnect in the app, or a liveness probe that sees it. Timeouts do not help.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stale
spec:
  replicas: 2
  selector:
    matchLabels:
      app: stale
  template:
    metadata:
      labels:
        app: stale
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
          lock, db = threading.Lock(), None
          while not db:
              try: db = socket.create_connection(("stale-db", 6379), timeout=0.5)
              except OSError: time.sleep(0.3)
          class H(http.server.BaseHTTPRequestHandler):
              def status(self):
                  if self.path == "/healthz": return 200
                  with lock:
                      try:
                          db.sendall(b"PING\r\n")
                          return 200 if db.recv(16) else 500
                      except OSError:
                          return 500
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
  name: stale
spec:
  selector:
    app: stale
  ports:
  - port: 80
    targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stale-db
spec:
  replicas: 1
  selector:
    matchLabels:
      app: stale-db
  template:
    metadata:
      labels:
        app: stale-db
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: redis
        image: lab-servers:test
        imagePullPolicy: IfNotPresent
        command:
        - redis-server
        - --save
        - ''
        - --protected-mode
        - 'no'
        ports:
        - containerPort: 6379
        readinessProbe:
          tcpSocket:
            port: 6379
          periodSeconds: 1
  strategy:
    rollingUpdate:
      maxSurge: 2
      maxUnavailable: 0
---
apiVersion: v1
kind: Service
metadata:
  name: stale-db
spec:
  selector:
    app: stale-db
  ports:
  - port: 6379
    targetPort: 6379
