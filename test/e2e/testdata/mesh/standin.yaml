# A stand-in for Istio. The test fills in the words in capitals, each in base64.
apiVersion: v1
kind: Namespace
metadata: {name: standin-mesh}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: istiod, namespace: standin-mesh}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: standin-mesh}
rules:
- {apiGroups: [discovery.k8s.io, security.istio.io], resources: [endpointslices, authorizationpolicies], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: standin-mesh}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: standin-mesh}
subjects: [{kind: ServiceAccount, name: istiod, namespace: standin-mesh}]
---
apiVersion: v1
kind: Secret
metadata: {name: standin, namespace: standin-mesh}
data: {standin.py: SCRIPT, tls.crt: CERTIFICATE, tls.key: PRIVATE}
---
apiVersion: v1
kind: Service
metadata: {name: istiod, namespace: standin-mesh}
spec:
  selector: {app: istiod}
  ports: [{name: webhook, port: 443, targetPort: 8443}, {name: state, port: 15010}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod, namespace: standin-mesh, labels: {app: istiod}}
spec:
  selector: {matchLabels: {app: istiod}}
  template:
    metadata: {labels: {app: istiod}}
    spec:
      serviceAccountName: istiod
      volumes: [{name: standin, secret: {secretName: standin}}]
      containers:
      - name: discovery
        image: lab-servers:test
        imagePullPolicy: Never
        command: [python3, /standin/standin.py, istiod]
        volumeMounts: [{name: standin, mountPath: /standin}]
        readinessProbe: {httpGet: {path: /state, port: 15010}, periodSeconds: 1}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: ztunnel, namespace: standin-mesh}
spec:
  selector: {matchLabels: {app: ztunnel}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 100%}}
  template:
    metadata: {labels: {app: ztunnel}}
    spec:
      tolerations: [{operator: Exists}]
      volumes: [{name: standin, secret: {secretName: standin}}]
      containers:
      - name: istio-proxy
        image: lab-servers:test
        imagePullPolicy: Never
        command: [python3, /standin/standin.py, ztunnel, $(ISTIOD_SERVICE_HOST)]
        env: [{name: TERMINATION_GRACE_PERIOD_SECONDS, value: "30"}]
        volumeMounts: [{name: standin, mountPath: /standin}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: standin-mesh}
webhooks:
- name: sidecar.mesh.test
  namespaceSelector: {matchLabels: {istio-injection: enabled}}
  clientConfig: {caBundle: CERTIFICATE, service: {namespace: standin-mesh, name: istiod, path: /sidecar}}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  sideEffects: None
  admissionReviewVersions: [v1]
- name: ambient.mesh.test
  namespaceSelector: {matchLabels: {istio.io/dataplane-mode: ambient}}
  clientConfig: {caBundle: CERTIFICATE, service: {namespace: standin-mesh, name: istiod, path: /ambient}}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  sideEffects: None
  admissionReviewVersions: [v1]
