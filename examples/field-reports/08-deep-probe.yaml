# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: probe
  description: A readiness probe that asks a shared database takes every route down with it.
spec:
  workload: {ref: deploy/api, dependency: db}
  clients: {rate: 20}
  fault: {kind: freeze-process, duration: 8s}
  runs: 2
matrix:
  probe:
    deep: {workload: {manifests: [apps/api.yaml, apps/db.yaml, apps/api-deep.yaml]}}
    shallow: {workload: {manifests: [apps/api.yaml, apps/db.yaml, apps/api-shallow.yaml]}}
  route:
    plain: {clients: {path: /}}
    db: {clients: {path: /db}}
