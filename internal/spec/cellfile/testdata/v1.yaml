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
---
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: scaled
spec:
  server: {replicas: 1, controller: ReplicaSet, minReady: 2s}
  fault:
    kind: autoscale
    loads: [{cpu: 0.5, memory: 64Mi, metric: 7}, {rate: 100, duration: 1m}]
    maxReplicas: 4
    resource: memory
    utilization: 80
    stabilization: 30s
  expect:
    kind: scales
    counts: [{step: 1, reaches: 3, band: {hi: 60s}, stays: {min: 3, max: 4}, for: 15s}]
---
apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: cache
spec:
  workload: {ref: sts/cache}
  clients:
    protocol: memcached
    keys: 100
    route: {replicated: [{sharded: [{}]}, {service: far/cache, port: 11211}]}
  fault: {kind: oom-kill}
  expect: {kind: keys, lost: {max: 10}}
