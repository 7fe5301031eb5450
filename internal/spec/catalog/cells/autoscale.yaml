apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: autoscale
  description: A HorizontalPodAutoscaler follows a load from one replica to three, and back.
spec:
  server: {replicas: 1}
  clients: {rate: 20}
  fault: {kind: autoscale}
  runs: 2
matrix:
  case:
    deployment: {}
    replica-set: {server: {controller: ReplicaSet}}
    replication-controller: {server: {controller: ReplicationController}}
    memory: {fault: {resource: memory}}
    steps:
      fault: {loads: [{cpu: 160m}, {cpu: 500m}]}
