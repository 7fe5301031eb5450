apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: fleet
  description: Every replica's health depends on one Redis, with short timers and with common ones.
spec:
  warmups: 1
  server: {replicas: 3, redis: {}}
matrix:
  timers:
    quick:
      fault: {duration: 6s}
      server:
        health: {interval: 500ms, timeout: 400ms, unreadyAfter: 2}
        readinessProbe: {period: 1s, threshold: 2}
        livenessProbe: {period: 1s, threshold: 5}
    common:
      fault: {duration: 56s}
      server:
        readinessProbe: {period: 10s}
  case:
    redis-resets:
      fault: {kind: rst}
    redis-frozen:
      fault: {kind: freeze-process}
    redis-silent:
      fault: {kind: blackhole}
    redis-gone:
      fault: {kind: peer-gone-without-close}
    ungated:
      fault: {kind: blackhole}
      server: {redis: {gates: false}}
    stall:
      fault: {kind: app-stall}
      server: {livenessProbe: {period: 10s, threshold: 7}}
    no-restart:
      fault: {kind: blackhole}
      server: {livenessProbe: {period: 1s, threshold: 1}}
      expect:
        kind: restarts
        why: Redis gates only readiness, so not even the strictest liveness probe restarts a replica.
    restart-cascade:
      fault: {kind: blackhole}
      server:
        health: {unreadyImpliesDead: true}
        livenessProbe: {threshold: 2}
    rollout:
      fault: {kind: rollout}
    throttle:
      fault: {kind: cpu-throttle}
