apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: kept
  description: Removing an endpoint moves no open connection. Eight incidents meet four kinds of client.
spec:
  warmups: 1
  fault: {duration: 4s}
  server:
    health: {interval: 500ms, timeout: 400ms, unreadyAfter: 2}
    readinessProbe: {period: 1s, threshold: 2}
matrix:
  incident:
    cannot-serve:
      fault: {kind: cannot-serve, duration: 5s}
    false-alarm:
      fault: {kind: cannot-serve, serves: true, duration: 5s}
    partition:
      fault: {kind: blackhole, of: target}
    stall:
      fault: {kind: app-stall, duration: 6s}
    dependency:
      fault: {kind: blackhole, duration: 6s}
      server: {redis: {}}
    flapping:
      fault:
        kind: blackhole
        duration: 6s
        flaps: [{rest: 6s, duration: 6s}, {rest: 6s, duration: 6s}]
      server: {redis: {}}
    slow-dependency:
      fault: {kind: latency, duration: 6s}
      server: {redis: {}, health: {timeout: 4s}}
    zone-loss:
      fault: {kind: zone-loss, duration: 57s}
      cluster: {workers: 2}
      runs: 3
      warmups: 0
  client:
    http1:
      clients: {connections: 8}
      server: {lameDuck: false}
    lame-duck:
      clients: {connections: 8}
    h2c:
      clients: {protocol: h2c, onTarget: 2}
    session-check:
      clients: {protocol: h2c, onTarget: 2, sessionCheck: {}}
  cluster.dataplane: [iptables, nftables, ipvs]
