# A server that takes 10 ms over a request, and one at a time: a replica serves up to 100 a second.
apiVersion: v1
kind: Service
metadata: {name: front}
spec: {selector: {app: front}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: front}
spec:
  replicas: 1
  selector: {matchLabels: {app: front}}
  template:
    metadata: {labels: {app: front}}
    spec:
      terminationGracePeriodSeconds: 4
      containers:
        - name: app
          image: lab-servers:test
          command:
            - python3
            - -c
            - |
              import http.server, time
              class Handler(http.server.BaseHTTPRequestHandler):
                  def do_GET(self):
                      time.sleep(0.01)
                      self.send_response(204)
                      self.end_headers()
                  def log_message(*_): pass
              class Server(http.server.HTTPServer):
                  request_queue_size = 4096
                  def handle_error(*_): pass
              Server(("", 8080), Handler).serve_forever()
          resources: {requests: {cpu: 40m}}
          readinessProbe: {exec: {command: [grep, -q, ":1F90 00000000:0000 0A", /proc/net/tcp]}, periodSeconds: 2}
          lifecycle: {preStop: {sleep: {seconds: 3}}}
