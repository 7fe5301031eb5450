apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: grpc
  description: A gRPC server sends GOAWAY at SIGTERM, and its channels redial through stale rules.
spec:
  warmups: 1
  clients: {protocol: grpc, onTarget: 2}
  server: {shutdown: {hold: 0s}}
matrix:
  case:
    deletion:
      fault: {kind: pod-deletion}
    scale-in:
      fault: {kind: scale-in}
      server: {replicas: 3}
    scale-in-pre-stop:
      fault: {kind: scale-in}
      server: {replicas: 3, preStop: 2s}
    drain:
      fault: {kind: node-drain}
      cluster: {workers: 2}
    rolling-update:
      fault: {kind: rolling-update}
    rolling-update-hook-outlasts-grace:
      fault: {kind: rolling-update}
      server: {preStop: 6s, grace: 3s}
    liveness:
      fault: {kind: liveness-restart}
      server:
        health: {interval: 500ms, deadAfter: 0s, deadImpliesUnready: false}
        livenessProbe: {period: 1s, threshold: 3}
  cluster.dataplane: [iptables, nftables, ipvs]
