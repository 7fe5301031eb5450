apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: mesh
  description: Istio's proxies choose the pod, and their own timers decide when a gRPC connection ends.
spec:
  warmups: 1
  cluster: {mesh: ambient}
  clients: {protocol: grpc}
  server: {shutdown: {hold: 0s}}
matrix:
  case:
    sidecar.propagation:
      cluster: {mesh: sidecar}
      calibrates: true
      fault: {kind: pod-deletion}
      server: {preStop: 2s}
    sidecar.policy-propagation:
      cluster: {mesh: sidecar}
      calibrates: true
      fault: {kind: authorization-policy, account: unused, duration: 2s}
    sidecar.deletion:
      cluster: {mesh: sidecar}
      fault: {kind: pod-deletion}
    sidecar.denied:
      cluster: {mesh: sidecar}
      fault: {kind: authorization-policy, duration: 15s}
    sidecar.ztunnel-restart:
      cluster: {mesh: sidecar}
      fault: {kind: ztunnel-restart}
    ambient.reset:
      fault: {kind: rst, of: replicas, duration: 10s}
    ambient.blackhole:
      fault: {kind: blackhole, of: replicas, duration: 45s}
    ambient.quiet-blackhole.retries-6:
      fault: {kind: blackhole, of: replicas, duration: 45s, quiet: true, retries: 6}
    ambient.quiet-blackhole.retries-4:
      fault: {kind: blackhole, of: replicas, duration: 45s, quiet: true, retries: 4}
    ambient.middlebox.11s:
      fault: {kind: idle, duration: 2m, middlebox: 11s}
    ambient.middlebox.9s:
      fault: {kind: idle, duration: 1m, middlebox: 9s}
    ambient.ztunnel-restart.deadline-29s:
      fault: {kind: ztunnel-restart, deadline: 29s}
    ambient.ztunnel-restart.deadline-31s:
      fault: {kind: ztunnel-restart, deadline: 31s}
    ambient.idle:
      fault: {kind: idle, duration: 330s}
      runs: 3
      warmups: 0
    ambient.unused-tunnel:
      fault: {kind: idle, duration: 330s, close: true}
      runs: 3
      warmups: 0
    ambient.certificate-expiry:
      fault: {kind: certificate-expiry, lifetime: 10m, duration: 630s}
      runs: 3
      warmups: 0
