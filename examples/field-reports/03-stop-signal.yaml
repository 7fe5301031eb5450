# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: stop-signal
  description: nginx cuts its downloads on SIGTERM, and finishes them on SIGQUIT.
spec:
  workload: {ref: deploy/web}
  clients: {path: /download, slowPath: /download, rate: 10, timeout: 10s}
  fault: {kind: pod-deletion}
  runs: 2
matrix:
  signal:
    sigterm: {workload: {manifests: [apps/web.yaml, apps/web-sigterm.yaml]}}
    sigquit: {workload: {manifests: [apps/web.yaml, apps/web-sigquit.yaml]}}
