# What stands behind the servers. No case touches it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shared}
spec:
  selector: {matchLabels: {app: shared}}
  template:
    metadata: {labels: {app: shared}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: backend
        image: lab-planted:sigterm
        command: [/opt/goserver]
      - name: redis
        image: lab-planted:sigterm
        command: [redis-server, --save, "", --protected-mode, "no"]
        readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 1}
      - name: postgres
        image: lab-planted:sigterm
        command:
        - sh
        - -c
        - |
          echo 'host all all all trust' >/tmp/hba.conf
          exec runuser -u postgres -- /usr/lib/postgresql/17/bin/postgres -c config_file=/etc/postgresql/17/main/postgresql.conf \
            -c hba_file=/tmp/hba.conf -c 'listen_addresses=*' -c ssl=off -c port=5432 -c external_pid_file=/tmp/pid -k /tmp
        readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1}
---
{apiVersion: v1, kind: Service, metadata: {name: backend}, spec: {selector: {app: shared}, ports: [{port: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: redis}, spec: {selector: {app: shared}, ports: [{port: 6379}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: postgres}, spec: {selector: {app: shared}, ports: [{port: 5432}]}}
