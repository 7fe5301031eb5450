apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }} }
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }} }
  template:
    metadata:
      labels: {app: {{ .Release.Name }} }
      annotations: {version: {{ quote .Values.version }} }
    spec:
      shareProcessNamespace: {{ not .Values.pid1 }}
      terminationGracePeriodSeconds: {{ .Values.grace }}
      containers:
        - name: app
          image: lab-servers:test
          command: [python3, -c, {{ .Files.Get "shop.py" | quote }}]
          env:
            - {name: DRAINS, value: {{ quote .Values.drains }} }
          resources:
            requests: {cpu: 100m}
          readinessProbe:
            httpGet: {port: 8080}
            periodSeconds: 1
          {{- with .Values.preStop }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }} }
          {{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }} }
spec:
  selector: {app: {{ .Release.Name }} }
  ports: [{port: 80, targetPort: 8080}]
{{- with .Values.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: {{ $.Release.Name }} }
spec:
  rules:
    - host: {{ . }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $.Release.Name }}, port: {number: 80}}
{{- end }}
