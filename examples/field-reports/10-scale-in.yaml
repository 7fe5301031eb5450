# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: scale-in
  description: A scale-in deletes four pods at once, whatever maxUnavailable says.
spec:
  workload: {ref: deploy/api, manifests: [apps/api.yaml, apps/api-six.yaml]}
  fault: {kind: scale-in, to: 2}
  runs: 2
matrix:
  clients:
    fresh: {}
    pooled: {clients: {connections: 8, method: POST, path: /work}}
    cured:
      clients: {connections: 8, method: POST, path: /work}
      workload: {manifests: [apps/api.yaml, apps/api-six-closing.yaml]}
