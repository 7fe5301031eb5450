# The Service and the files of every web-*.yaml.
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  nginx.conf: |
    daemon off;
    pid /tmp/nginx.pid;
    error_log stderr;
    events {}
    http {
      access_log off;
      keepalive_requests 1000000;
      server {
        listen 8080;
        location / { return 200 "web\n"; }
        # About 4 s.
        location = /download { root /tmp; limit_rate 16k; }
      }
    }
  # Stands in for an image's STOPSIGNAL, so that one image serves for both.
  stop-with.sh: |
    head -c 65536 /dev/zero > /tmp/download
    nginx -c /app/nginx.conf &
    trap "kill -$1 $!" TERM QUIT
    wait
    wait
