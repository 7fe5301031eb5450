apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: endpoints
  description: A stopping pod's listener races its removal from each node's rules.
spec:
  warmups: 1
matrix:
  case:
    propagation:
      calibrates: true
      fault: {kind: pod-deletion}
    deletion.hold-2s:
      fault: {kind: pod-deletion}
    deletion.hold-0s:
      fault: {kind: pod-deletion}
      server: {shutdown: {hold: 0s}}
    frozen-proxy.hold-2s:
      fault: {kind: freeze-process, of: kube-proxy}
    frozen-proxy.hold-8s:
      fault: {kind: freeze-process, of: kube-proxy}
      server: {shutdown: {hold: 8s}}
    rolling-update:
      fault: {kind: rolling-update}
    scale-in:
      fault: {kind: scale-in}
      server: {replicas: 3}
    drain:
      fault: {kind: node-drain}
      cluster: {workers: 2}
    crash:
      fault: {kind: crash}
    oom-kill:
      fault: {kind: oom-kill}
    liveness.coupled:
      fault: {kind: liveness-restart}
      server:
        health: {interval: 500ms, deadAfter: 0s}
        readinessProbe: {period: 1s, threshold: 2}
        livenessProbe: {period: 1s, threshold: 3}
    liveness.uncoupled:
      fault: {kind: liveness-restart}
      server:
        health: {interval: 500ms, deadAfter: 0s, deadImpliesUnready: false}
        livenessProbe: {period: 1s, threshold: 3}
  cluster.dataplane: [iptables, nftables, ipvs]
