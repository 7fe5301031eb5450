apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: cilium
  description: Cilium picks the pod in place of kube-proxy, and it too moves no open connection.
spec:
  warmups: 1
  cluster: {dataplane: cilium}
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
---
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: cilium
  description: Under Cilium a Service that a shared dependency has emptied is unreachable at once.
spec:
  warmups: 1
  cluster: {dataplane: cilium}
  fault: {kind: blackhole, duration: 6s}
  clients: {connections: 8}
  server:
    redis: {}
    health: {interval: 500ms, timeout: 400ms, unreadyAfter: 2}
    readinessProbe: {period: 1s, threshold: 2}
matrix:
  case:
    dependency.lame-duck: {}
    flapping.lame-duck:
      fault: {flaps: [{rest: 6s, duration: 6s}, {rest: 6s, duration: 6s}]}
    gate.cannot-serve:
      fault: {kind: cannot-serve, duration: 5s}
      server: {health: {sharedGate: true}}
    gate.dependency:
      server: {health: {sharedGate: true}}
    gate.flapping:
      fault: {flaps: [{rest: 6s, duration: 6s}, {rest: 6s, duration: 6s}]}
      server: {health: {sharedGate: true}}
---
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: cilium.endpoints
  description: A stopping pod's listener races Cilium's batch of endpoint changes.
spec:
  warmups: 1
  cluster: {dataplane: cilium}
  fault: {kind: pod-deletion}
matrix:
  case:
    propagation: {calibrates: true}
    deletion.hold-2s: {}
    deletion.hold-0s:
      server: {shutdown: {hold: 0s}}
---
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: cilium.backlog
  description: After a stall, the requests that piled up in each HTTP/2 session delay the recovery.
spec:
  warmups: 1
  cluster: {dataplane: cilium, workers: 2}
  fault: {kind: app-stall, duration: 12s}
  clients: {protocol: h2c, connections: 2, rate: 100}
matrix:
  clients.onTarget: [1, 2, 3, 6]
