# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: headless-grpc
  description: A quick rollout replaces every pod that a gRPC client knows from DNS, and it resolves again only 30 s after the last time.
spec:
  clients: {protocol: grpc, dns: true}
  fault: {kind: rolling-update}
  expect: {kind: none}
  runs: 2
matrix:
  rollout:
    quick: {}
    slow: {server: {minReady: 65s}}
