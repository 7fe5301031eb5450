apiVersion: kubectl-lab/v1
kind: Cell
metadata: {name: orders}
spec:
  workload: {ref: deploy/front}
  clients: {requests: login.http, rate: 5}
  fault: {kind: pod-deletion}
  runs: 1
