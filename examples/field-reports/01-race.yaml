# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: race
  description: A rolling update of nginx loses requests in spite of its probes.
spec:
  workload: {ref: deploy/web, manifests: [apps/web.yaml, apps/web-plain.yaml]}
  fault: {kind: rolling-update}
  runs: 2
