sound:
  app: {command: [/opt/goserver]}
cases:
- {name: sound}
- {name: sound-kept, traffic: kept}
- name: signal
  truth: It has no handler, so SIGTERM ends it with requests in flight.
  causes: [exited-in-flight]
  traffic: slow
  app: {args: [-stop, nothing]}
- name: keep-alive
  truth: It calls Server.Close, which cuts the kept connections that outlast its sleep.
  causes: [kept-connection, exited-in-flight]
  traffic: kept
  app: {args: [-stop, close]}
- name: grace
  truth: It drains, but the grace period ends before its requests do.
  causes: [killed-at-grace]
  traffic: slower
  pod: {terminationGracePeriodSeconds: 5}
