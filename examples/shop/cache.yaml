apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache}
spec:
  serviceName: cache
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
        - name: cache
          image: memcached:1.6
          command: [memcached, --user=nobody]
          ports: [{name: memcached, containerPort: 11211}]
          readinessProbe:
            tcpSocket: {port: memcached}
            periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata: {name: cache}
spec:
  selector: {app: cache}
  ports: [{name: memcached, port: 11211}]
