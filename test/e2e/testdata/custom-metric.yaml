# A StatefulSet whose autoscaler reads requests a second, and the least adapter that serves that metric.
# The test fills in the adapter's certificate and key.
apiVersion: v1
kind: Service
metadata: {name: front}
spec: {selector: {app: front}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Service
metadata: {name: members}
spec: {clusterIP: None, selector: {app: front}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: front}
spec:
  serviceName: members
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
              import collections, http.server, time
              served = collections.deque(maxlen=2000)
              class Handler(http.server.BaseHTTPRequestHandler):
                  def do_GET(self):
                      served.append(now := time.monotonic())
                      self.send_response(200)
                      self.end_headers()
                      if self.path == "/rate":
                          self.wfile.write(b"%d" % (sum(t > now - 3 for t in served) // 3))
                  def log_message(*_): pass
              class Server(http.server.HTTPServer):
                  request_queue_size = 4096
              Server(("", 8080), Handler).serve_forever()
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
          lifecycle: {preStop: {sleep: {seconds: 3}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: front}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: front}
  maxReplicas: 3
  metrics: [{type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: "20"}}}]
---
apiVersion: v1
kind: Secret
metadata: {name: adapter}
data: {tls.crt: CERTIFICATE, tls.key: PRIVATE}
---
apiVersion: v1
kind: Service
metadata: {name: adapter}
spec: {selector: {app: adapter}, ports: [{port: 443, targetPort: 8443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: adapter}
spec:
  selector: {matchLabels: {app: adapter}}
  template:
    metadata: {labels: {app: adapter}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: tls, secret: {secretName: adapter}}]
      containers:
        - name: adapter
          image: lab-servers:test
          volumeMounts: [{name: tls, mountPath: /tls}]
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
          command:
            - python3
            - -c
            - |
              import contextlib, http.server, json, ssl, time, urllib.request
              API = "custom.metrics.k8s.io/v1beta2"
              def readings():
                  for pod in "front-0", "front-1", "front-2":
                      with contextlib.suppress(OSError):
                          value = urllib.request.urlopen(f"http://{pod}.members.custom-metric.svc.cluster.local.:8080/rate", timeout=1).read().decode()
                          yield dict(describedObject=dict(kind="Pod", name=pod), metric=dict(name="requests"), value=value, timestamp=time.strftime("%FT%TZ"))
              class Handler(http.server.BaseHTTPRequestHandler):
                  def do_GET(self):
                      if "/pods/" in self.path:
                          answer = dict(kind="MetricValueList", apiVersion=API, items=list(readings()))
                      elif API in self.path:
                          answer = dict(kind="APIResourceList", apiVersion="v1", groupVersion=API,
                                        resources=[dict(name="pods/requests", namespaced=True, kind="MetricValueList", verbs=["get"])])
                      else:
                          return self.send_error(404)
                      self.send_response(200)
                      self.send_header("Content-Type", "application/json")
                      self.end_headers()
                      self.wfile.write(json.dumps(answer).encode())
                  def log_message(*_): pass
              server, tls = http.server.ThreadingHTTPServer(("", 8443), Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
              tls.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
              server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
              server.serve_forever()
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta2.custom.metrics.k8s.io}
spec:
  {group: custom.metrics.k8s.io, version: v1beta2, groupPriorityMinimum: 100, versionPriority: 100,
   insecureSkipTLSVerify: true, service: {namespace: custom-metric, name: adapter}}
