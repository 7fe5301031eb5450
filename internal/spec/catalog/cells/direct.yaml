apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: direct
  description: The clients pick the pods, from their own watch of the endpoints or from DNS.
matrix:
  case:
    pool.deletion:
      clients: {route: {}}
      fault: {kind: pod-deletion}
      server: {shutdown: {hold: 0s}}
    pool.rolling-update:
      clients: {route: {}}
      fault: {kind: rolling-update}
    dns.deletion:
      clients: {protocol: grpc, dns: true}
      fault: {kind: pod-deletion}
    dns.rolling-update:
      clients: {protocol: grpc, dns: true}
      fault: {kind: rolling-update}
      runs: 3
