apiVersion: v1
kind: Service
metadata: {name: cache}
spec:
  clusterIP: None
  selector: {app: cache}
  ports: [{name: memcached, port: 11211, targetPort: memcached}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache}
spec:
  serviceName: cache
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers:
        - name: memcached
          image: memcached:1.6-alpine
          command: [memcached, --user=nobody, --memory-limit=32]
          ports: [{name: memcached, containerPort: 11211}]
          resources: {limits: {memory: 64Mi}}
          readinessProbe: {tcpSocket: {port: memcached}, periodSeconds: 1}
          # memcached exits at SIGTERM, which can be before its clients have dropped it.
          lifecycle: {preStop: {sleep: {seconds: 2}}}
