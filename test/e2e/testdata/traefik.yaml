# Traefik as its own chart lays it out, for Ingresses and the Gateway API.
apiVersion: v1
kind: ServiceAccount
metadata: {name: traefik}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: lab-e2e-traefik}
rules:
  - apiGroups: [""]
    resources: [services, secrets, configmaps, namespaces, nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io, networking.k8s.io, gateway.networking.k8s.io]
    resources: ["*"]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: lab-e2e-traefik}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lab-e2e-traefik}
subjects: [{kind: ServiceAccount, name: traefik, namespace: traefik}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: lab-e2e-traefik
  labels: {app.kubernetes.io/name: traefik}
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: lab-e2e-traefik
  labels: {app.kubernetes.io/name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: front}
spec:
  gatewayClassName: lab-e2e-traefik
  listeners:
    - {name: web, port: 8000, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}
---
apiVersion: v1
kind: Service
metadata:
  name: traefik
  labels: {app.kubernetes.io/name: traefik}
spec:
  type: LoadBalancer
  selector: {app: traefik}
  ports:
    - {name: web, port: 80, targetPort: web}
    - {name: websecure, port: 443, targetPort: websecure}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traefik}
spec:
  selector:
    matchLabels: {app: traefik}
  template:
    metadata:
      labels: {app: traefik}
    spec:
      serviceAccountName: traefik
      terminationGracePeriodSeconds: 1
      containers:
        - name: traefik
          image: lab-traefik:test
          command:
            - /traefik
            - --global.checkNewVersion=false
            - --global.sendAnonymousUsage=false
            - --entryPoints.web.address=:8000
            - --entryPoints.websecure.address=:8443
            - --entryPoints.websecure.http.tls=true
            - --providers.kubernetesIngress
            - --providers.kubernetesGateway
            # Below the clients' timeout, so that a dial to a pod that has gone gives a 504.
            - --serversTransport.forwardingTimeouts.dialTimeout=1s
          ports:
            - {name: web, containerPort: 8000}
            - {name: websecure, containerPort: 8443}
          readinessProbe:
            tcpSocket: {port: web}
            periodSeconds: 1
