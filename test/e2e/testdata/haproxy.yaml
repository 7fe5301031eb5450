# HAProxy as a StatefulSet, with two ports and a preStop command of its own.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: edge}
spec:
  replicas: 2
  serviceName: edge
  selector:
    matchLabels: {app: edge}
  template:
    metadata:
      labels: {app: edge}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: haproxy
          image: lab-servers:test
          command: [/usr/sbin/haproxy, -W, -db, -f, /etc/edge/haproxy.cfg]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: stats, containerPort: 8404}
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 1
          lifecycle:
            preStop:
              exec: {command: [/bin/true, "it's $HOME"]}
          volumeMounts:
            - {name: config, mountPath: /etc/edge}
      volumes:
        - name: config
          configMap: {name: edge}
---
apiVersion: v1
kind: Service
metadata: {name: edge}
spec:
  selector: {app: edge}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: stats, port: 8404}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: edge}
data:
  haproxy.cfg: |
    global
      maxconn 200
      nbthread 1
    defaults
      mode http
      timeout client 10s
    frontend edge
      bind :8080
      bind :8404
      http-request return status 200 content-type text/plain string edge
