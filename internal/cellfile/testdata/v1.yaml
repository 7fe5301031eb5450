# Every later version must read this file as it does today. Add to it; never change it.
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: sample
  description: The built-in server, with a stated prediction.
spec:
  cluster: {workers: 2, minSyncPeriod: 2s}
  server:
    replicas: 3
    preStop: 1s
    readinessProbe: {period: 1s}
    shutdown: {hold: 0s}
    health: {jitter: 0.1, deadImpliesUnready: false}
    redis: {}
  clients:
    protocol: h2c
    rate: 12.5
    sessionCheck: {idle: 250ms}
  fault:
    kind: blackhole
    duration: 4s
    flaps:
      - {rest: 5s, duration: 2s}
  expect:
    kind: removal
    band: {lo: 1400ms, hi: 5s}
    failures:
      kind: window
      outcomes: [503, timeout]
      start: {from: fault, band: {hi: 20ms}}
      end: {from: heal, band: {lo: -2s, hi: 3s}}
  runs: 3
  warmups: 1
matrix:
  cluster.dataplane: [iptables, nftables]
---
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: shop
spec:
  workload:
    ref: deploy/shop
    port: 8080
    manifests: [shop]
  clients:
    method: POST
    headers: ["Content-Type: text/plain"]
    accept: [204]
  fault: {kind: rolling-update}
