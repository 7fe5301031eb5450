# A balancer before sound.yaml. It keeps a deleted pod for four seconds, unless a request to it fails first.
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
          seen, ejected = {}, set()
          def follow():
              while not time.sleep(0.2):
                  with contextlib.suppress(OSError):
                      seen.update(dict.fromkeys(socket.gethostbyname_ex("pods")[2], time.time()))
          class Handler(http.server.BaseHTTPRequestHandler):
              def do_GET(self):
                  status = 503
                  if pods := [ip for ip, t in list(seen.items()) if time.time() - t < 4 and ip not in ejected]:
                      with contextlib.closing(http.client.HTTPConnection(ip := random.choice(pods), 8080, timeout=1)) as pod:
                          try:
                              pod.request("GET", "/")
                              status = pod.getresponse().status
                          except OSError:
                              ejected.add(ip)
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
