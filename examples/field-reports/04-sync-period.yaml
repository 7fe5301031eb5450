# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: sync-period
  description: A sleep that is long enough for one minSyncPeriod is too short for another.
spec:
  workload: {ref: deploy/web, manifests: [apps/web.yaml, apps/web-sleep-5s.yaml]}
  fault: {kind: pod-deletion, busyProxy: true}
  runs: 2
matrix:
  period:
    1s: {cluster: {minSyncPeriod: 1s}}
    10s: {cluster: {minSyncPeriod: 10s}}
