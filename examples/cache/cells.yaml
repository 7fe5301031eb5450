# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: cache
  description: One of three memcached pods is deleted. A sharded pool loses a third of its keys, and a replicated one none.
spec:
  workload: {ref: sts/cache, manifests: [memcached.yaml]}
  clients: {protocol: memcached}
  fault: {kind: pod-deletion}
  runs: 3
matrix:
  route:
    sharded: {clients: {route: {sharded: [{service: cache, port: memcached}]}}}
    replicated: {clients: {route: {replicated: [{service: cache, port: memcached}]}}}
