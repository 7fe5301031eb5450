# Two tiers of unmodified nginx: front answers / by way of back.
# KIND and REPLICAS stand for the kind of front's controller and its replica count.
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
        location = /ready { return 200; }
        location / { proxy_pass http://back; proxy_connect_timeout 1s; proxy_read_timeout 1s; }
      }
    }
  back.conf: |
    daemon off;
    events {}
    http { access_log off; server { listen 8080; return 200; } }
---
apiVersion: v1
kind: Service
metadata: {name: back}
spec:
  selector: {app: back}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: front}
spec:
  selector: {app: front}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: back}
spec:
  replicas: 1
  selector: {matchLabels: {app: back}}
  template:
    metadata: {labels: {app: back}}
    spec:
      terminationGracePeriodSeconds: 5
      containers:
      - name: nginx
        image: lab-servers:test
        command: [nginx, -c, /conf/back.conf]
        volumeMounts: [{name: conf, mountPath: /conf}]
        readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
      volumes: [{name: conf, configMap: {name: nginx}}]
---
apiVersion: apps/v1
kind: KIND
metadata: {name: front}
spec:
  REPLICAS
  selector: {matchLabels: {app: front}}
  template:
    metadata: {labels: {app: front}}
    spec:
      terminationGracePeriodSeconds: 10
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: front}}}
      containers:
      - name: nginx
        image: lab-servers:test
        command: [nginx, -c, /conf/front.conf]
        resources: {requests: {cpu: 10m}, limits: {cpu: 500m}}
        volumeMounts: [{name: conf, mountPath: /conf}]
        readinessProbe: {httpGet: {port: 8080, path: /ready}, periodSeconds: 1, failureThreshold: 2}
        lifecycle: {preStop: {sleep: {seconds: 3}}}
      volumes: [{name: conf, configMap: {name: nginx}}]
