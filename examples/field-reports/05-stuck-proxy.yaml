# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: stuck-proxy
  description: One node's kube-proxy is stuck while a pod is replaced.
spec:
  workload: {ref: deploy/web, manifests: [apps/web.yaml, apps/web-sleep-5s.yaml]}
  fault: {kind: freeze-process, of: kube-proxy, duration: 20s}
  runs: 2
