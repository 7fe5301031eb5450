sound:
  spec: {replicas: 1} # four JVMs at once would starve a small machine
  app: {command: [java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", -Xmx128m, -jar, /opt/spring/app.jar]}
cases:
- {name: sound}
- name: signal
  truth: server.shutdown is immediate, the default before Spring Boot 3.4, so it exits with requests in flight.
  causes: [exited-in-flight]
  traffic: slower
  app: {env: [{name: SERVER_SHUTDOWN, value: immediate}]}
- name: probe
  truth: It has no readiness probe, so it is routed to before it listens.
  causes: [routed-before-listening]
  warmUp: 20s
  app: {readinessProbe: null}
