# Two pools of memcached. The pods of one listen on different ports, and none on its Service's.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Service, metadata: {name: near}, spec: {clusterIP: None, selector: {app: near}, ports: [{name: cache, port: 80, targetPort: data}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: far}, spec: {selector: {app: far}, ports: [{port: 81, targetPort: data}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: near-a}
spec:
  selector: {matchLabels: {app: near, name: near-a}}
  template:
    metadata: {labels: {app: near, name: near-a}}
    spec:
      containers:
        - name: memcached
          image: lab-servers:test
          command: [memcached, --user=nobody, --port=11211]
          ports: [{name: data, containerPort: 11211}]
          resources: {limits: {memory: 64Mi}}
          readinessProbe: {tcpSocket: {port: data}, periodSeconds: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: near-b}
spec:
  selector: {matchLabels: {app: near, name: near-b}}
  template:
    metadata: {labels: {app: near, name: near-b}}
    spec:
      containers:
        - name: memcached
          image: lab-servers:test
          command: [memcached, --user=nobody, --port=11212]
          ports: [{name: data, containerPort: 11212}]
          resources: {limits: {memory: 64Mi}}
          readinessProbe: {tcpSocket: {port: data}, periodSeconds: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: far}
spec:
  selector: {matchLabels: {app: far, name: far}}
  template:
    metadata: {labels: {app: far, name: far}}
    spec:
      containers:
        - name: memcached
          image: lab-servers:test
          command: [memcached, --user=nobody, --port=11213]
          ports: [{name: data, containerPort: 11213}]
          resources: {limits: {memory: 64Mi}}
          readinessProbe: {tcpSocket: {port: data}, periodSeconds: 1}
