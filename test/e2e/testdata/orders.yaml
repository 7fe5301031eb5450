---
# Source: orders/templates/disabled.yaml
---
# A chart's output: an app that takes 4 s to start, needs a token and asks Redis on every request.
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 2, maxUnavailable: 0}
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
        - name: app
          image: lab-servers:test
          command: [python3, /app/orders.py]
          envFrom:
            - secretRef: {name: orders}
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
          volumeMounts:
            - {name: app, mountPath: /app}
      volumes:
        - name: app
          configMap: {name: orders}
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Service
    metadata: {name: orders}
    spec:
      selector: {app: orders}
      ports: [{port: 80, targetPort: 8080}]
  - apiVersion: v1
    kind: Secret
    metadata: {name: orders}
    stringData: {TOKEN: planted-secret-token, DATABASE: "db:6379"}
  - apiVersion: v1
    kind: Service
    metadata: {name: db}
    spec:
      selector: {app: db}
      ports: [{port: 6379}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - name: redis
          image: lab-servers:test
          command: [redis-server, --save, "", --protected-mode, "no"]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: orders}
data:
  orders.py: |
    import http.server, os, signal, socket, time

    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    time.sleep(4)
    host, port = os.environ["DATABASE"].split(":")
    database = (socket.gethostbyname(host), int(port))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Authorization") != os.environ["TOKEN"]:
                return self.answer(401, b"who are you?")
            try:
                with socket.create_connection(database, timeout=1) as redis:
                    redis.sendall(b"INCR orders\r\n")
                    self.answer(201, b"planted-secret-answer " + redis.recv(64))
            except OSError:
                self.answer(500, b"no database")

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    http.server.ThreadingHTTPServer.request_queue_size = 128
    http.server.ThreadingHTTPServer(("", 8080), Handler).serve_forever()
---
apiVersion: v1
kind: Pod
metadata:
  name: orders-test
  annotations: {helm.sh/hook: test}
spec:
  containers: [{name: test, image: never-applied.invalid/test}]
