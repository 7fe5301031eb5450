# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: keep-alive
  description: A kept connection stays with a terminating pod through any sleep.
spec:
  workload: {ref: deploy/api}
  clients: {connections: 8, method: POST, path: /work}
  fault: {kind: pod-deletion}
  runs: 2
matrix:
  app:
    sleep-5s: {workload: {manifests: [apps/api.yaml, apps/api-sleep-5s.yaml]}}
    sleep-20s: {workload: {manifests: [apps/api.yaml, apps/api-sleep-20s.yaml]}}
    closing: {workload: {manifests: [apps/api.yaml, apps/api-closing.yaml]}}
