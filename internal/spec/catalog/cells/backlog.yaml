apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: backlog
  description: After a stall, the requests that piled up in each HTTP/2 session delay the recovery.
spec:
  warmups: 1
  fault: {kind: app-stall, duration: 12s}
  clients: {protocol: h2c, connections: 2, rate: 100}
  cluster: {workers: 2}
matrix:
  clients.onTarget: [1, 2, 3, 6]
