# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: sleep
  description: The race ends once the preStop sleep outlasts the slowest node.
spec:
  server: {replicas: 3, shutdown: {hold: 0s}}
  fault: {kind: rolling-update}
  runs: 2
matrix:
  server.preStop: [1s, 2s, 5s]
