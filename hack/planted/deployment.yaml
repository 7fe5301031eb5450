# What every server starts from. A server's file patches it into a sound Deployment, and a flaw patches that.
apiVersion: apps/v1
kind: Deployment
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 2, maxUnavailable: 0}
  template:
    spec:
      terminationGracePeriodSeconds: 15
      enableServiceLinks: false
      volumes: [{name: apps, configMap: {name: apps}}]
      containers:
      - name: app
        image: lab-planted:sigterm
        workingDir: /app
        volumeMounts: [{name: apps, mountPath: /app}]
        ports: [{containerPort: 8080}]
        readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1, timeoutSeconds: 2}
        lifecycle: {preStop: {sleep: {seconds: 3}}}
