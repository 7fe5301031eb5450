# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: node-loss
  description: A worker goes silent, and nothing tells the clients or Kubernetes.
spec:
  workload: {ref: deploy/web, manifests: [apps/web.yaml, apps/web-plain.yaml]}
  clients: {rate: 20}
  fault: {kind: zone-loss, duration: 65s}
  runs: 1
matrix:
  clients:
    fresh: {}
    pooled: {clients: {connections: 8}}
    patient: {clients: {connections: 8, timeout: 60s}}
