apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: idle
  description: Who ends a kept connection that has gone quiet, and whether the client is told.
spec:
  warmups: 1
  fault: {kind: idle, duration: 3s}
matrix:
  case:
    server-closes:
      clients: {connections: 1}
      server: {idleTimeout: 2s}
    session-survives:
      clients: {protocol: h2c}
    middlebox-forgets:
      clients: {connections: 1}
      fault: {middlebox: 2s}
    unnoticed-blackhole:
      clients: {protocol: grpc}
      fault: {kind: blackhole, of: replicas, quiet: true}
