replicas: 2
# A new version replaces the pods.
version: 1
# With drains, the server finishes its requests at SIGTERM. Without, it has no signal handler.
drains: false
# The kernel discards a signal that PID 1 does not handle. Any other process dies of it.
pid1: false
preStop: 0
grace: 30
# A host name adds an Ingress.
host: ""
