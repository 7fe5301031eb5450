apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: gate
  description: The readiness probe ignores a dependency that all replicas share, so the Service never empties.
spec:
  warmups: 1
  fault: {duration: 4s}
  clients: {connections: 8}
  server:
    redis: {}
    health: {interval: 500ms, timeout: 400ms, unreadyAfter: 2, sharedGate: true}
    readinessProbe: {period: 1s, threshold: 2}
matrix:
  incident:
    cannot-serve:
      fault: {kind: cannot-serve, duration: 5s}
    dependency:
      fault: {kind: blackhole}
    flapping:
      fault:
        kind: blackhole
        flaps: [{rest: 6s, duration: 4s}, {rest: 6s, duration: 4s}]
  cluster.dataplane: [iptables, nftables, ipvs]
