# A balancer before sound.yaml. Like a cloud's, it drops a pod at once, and takes five seconds to register one.
apiVersion: apps/v1
kind: Deployment
metadata: {name: balancer}
spec:
  selector: {matchLabels: {app: balancer}}
  template:
    metadata: {labels: {app: balancer}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: balancer
        image: lab-servers:test
        command:
        - python3
        - -c
        - |
          import contextlib, http.client, http.server, random, socket, threading, time
          since = {}
          def follow():
              global since
              while not time.sleep(0.2):
                  with contextlib.suppress(OSError):
                      since = {ip: since.get(ip, time.time()) for ip in socket.gethostbyname_ex("pods")[2]}
          class Handler(http.server.BaseHTTPRequestHandler):
              def do_GET(self):
                  status = 503
                  if pods := [ip for ip, t in since.items() if time.time() - t > 5]:
                      with contextlib.closing(http.client.HTTPConnection(random.choice(pods), 8080)) as pod:
                          pod.request("GET", "/")
                          status = pod.getresponse().status
                  self.send_response(status)
                  self.send_header("Content-Length", "0")
                  self.end_headers()
              def log_message(self, *_): pass
          threading.Thread(target=follow).start()
          http.server.ThreadingHTTPServer.request_queue_size = 1024
          http.server.ThreadingHTTPServer(("", 8080), Handler).serve_forever()
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: balancer}
spec: {selector: {app: balancer}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Service
metadata: {name: pods}
spec: {clusterIP: None, selector: {app: sound}, ports: [{name: http, port: 8080}]}
