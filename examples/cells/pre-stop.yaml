# yaml-language-server: $schema=../../docs/cell.schema.json
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: pre-stop
  description: How long a preStop sleep a server needs if it stops listening at SIGTERM.
spec:
  server:
    shutdown: {hold: 0s}
  clients: {rate: 200}
  fault: {kind: rolling-update}
  runs: 3
matrix:
  server.preStop: [0s, 2s]
