# nginx before the streamers. It picks one by the Host header.
apiVersion: v1
kind: Service
metadata: {name: proxy}
spec: {selector: {app: proxy}, ports: [{name: http, port: 8080}, {name: grpc, port: 9090}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: proxy}
data:
  nginx.conf: |
    daemon off;
    pid /tmp/nginx.pid;
    error_log stderr;
    events {}
    http {
      access_log off;
      upstream web-close { server close:8080; }
      upstream web-exit { server exit:8080; }
      upstream rpc-close { server close:9090; }
      upstream rpc-exit { server exit:9090; }
      server {
        listen 8080;
        location / {
          proxy_pass http://web-$host;
          proxy_http_version 1.1;
          proxy_buffering off;
          proxy_set_header Upgrade $http_upgrade;
          proxy_set_header Connection $http_connection;
        }
      }
      server {
        listen 9090 http2;
        location / { grpc_pass grpc://rpc-$host; }
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: proxy}
spec:
  selector: {matchLabels: {app: proxy}}
  template:
    metadata: {labels: {app: proxy}}
    spec:
      volumes: [{name: config, configMap: {name: proxy}}]
      containers:
        - name: nginx
          image: lab-servers:test
          command: [nginx, -c, /etc/proxy/nginx.conf]
          volumeMounts: [{name: config, mountPath: /etc/proxy}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
