# One workload that loses nothing. Each test gives it a flaw with a patch.
apiVersion: apps/v1
kind: Deployment
metadata: {name: sound}
spec:
  replicas: 2
  selector: {matchLabels: {app: sound}}
  template:
    metadata: {labels: {app: sound}}
    spec:
      terminationGracePeriodSeconds: 10
      containers:
      - name: app
        image: lab-servers:test
        command:
        - python3
        - -c
        - |
          import http.server, os, signal, socket, threading, time
          class Handler(http.server.BaseHTTPRequestHandler):
              def do_GET(self):
                  self.send_response(200)
                  self.send_header("Content-Length", "0")
                  self.end_headers()
              def log_message(self, *_): pass
          class Server(http.server.ThreadingHTTPServer):
              request_queue_size, daemon_threads = 1024, False
              def handle_error(self, *_): pass
          # Only a pod that finds a peer has data to copy, so the first install starts at once.
          if "COPY_SECONDS" in os.environ and socket.socket().connect_ex((os.environ["SOUND_SERVICE_HOST"], 80)) == 0:
              time.sleep(int(os.environ["COPY_SECONDS"]))
          server = Server(("", 8080), Handler)
          signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=server.shutdown).start())
          server.serve_forever(0.05)
          server.server_close()
          time.sleep(int(os.environ.get("FLUSH_SECONDS", 0)))
        ports: [{name: http, containerPort: 8080}]
        readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1}
        lifecycle: {preStop: {sleep: {seconds: 3}}}
---
apiVersion: v1
kind: Service
metadata: {name: sound}
spec: {selector: {app: sound}, ports: [{name: http, port: 80, targetPort: http}]}
