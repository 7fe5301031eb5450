# nginx in two shapes that lose requests. Each Deployment has the Service of its name.
apiVersion: v1
kind: ConfigMap
metadata: {name: nginx}
data:
  front.conf: |
    daemon off;
    events {}
    http {
      access_log off;
      server {
        listen 8080;
        location / { proxy_pass http://127.0.0.1:9000; }
        location = /ready { return 200; }
        location = /download { root /tmp; limit_rate 16k; }
      }
    }
  back.conf: |
    daemon off;
    events {}
    http { access_log off; server { listen 9000; return 200; } }
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Service, metadata: {name: pair}, spec: {selector: {app: pair}, ports: [{port: 80, targetPort: 8080}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: deaf}, spec: {selector: {app: deaf}, ports: [{port: 80, targetPort: 8080}]}}
---
# It starts slowly and has no probe. Only the container with the port sleeps before it stops.
apiVersion: apps/v1
kind: Deployment
metadata: {name: pair}
spec:
  replicas: 2
  minReadySeconds: 5
  strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}
  selector: {matchLabels: {app: pair}}
  template:
    metadata: {labels: {app: pair}}
    spec:
      containers:
        - name: front
          image: lab-servers:test
          command: [sh, -c, "sleep 3; exec nginx -c /conf/front.conf"]
          ports: [{containerPort: 8080}]
          lifecycle: {preStop: {sleep: {seconds: 4}}}
          volumeMounts: [{name: conf, mountPath: /conf}]
        - name: helper
          image: lab-servers:test
          command: [nginx, -c, /conf/back.conf]
          volumeMounts: [{name: conf, mountPath: /conf}]
      volumes: [{name: conf, configMap: {name: nginx}}]
---
# A shell keeps the stop signal from the server, the hook's program is missing, and a download outlasts the grace.
apiVersion: apps/v1
kind: Deployment
metadata: {name: deaf}
spec:
  replicas: 2
  selector: {matchLabels: {app: deaf}}
  template:
    metadata: {labels: {app: deaf}}
    spec:
      terminationGracePeriodSeconds: 3
      containers:
        - name: nginx
          image: lab-servers:test
          command: [sh, -c, "head -c 81920 /dev/zero > /tmp/download; nginx -c /conf/front.conf; true"]
          readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 1}
          lifecycle: {preStop: {exec: {command: [/no/such/program]}}}
          volumeMounts: [{name: conf, mountPath: /conf}]
      volumes: [{name: conf, configMap: {name: nginx}}]
