sound:
  app: {command: [uvicorn, --host, 0.0.0.0, --port, "8080", --lifespan, "off", --no-access-log, "asgi:app"]}
cases:
- {name: sound}
- name: warm-up
  truth: A new pod passes its TCP probe, and answers 503 for its first 4 s.
  causes: [ready-before-serving]
  warmUp: 5s
  app:
    env: [{name: WARM_UP, value: "4"}]
    readinessProbe: {httpGet: null, tcpSocket: {port: 8080}}
- name: probe
  truth: It has no readiness probe, so it is routed to before it listens.
  causes: [routed-before-listening]
  warmUp: 5s
  app: {readinessProbe: null}
- name: grace
  truth: It drains, but the grace period ends before its requests do.
  causes: [killed-at-grace]
  traffic: slower
  pod: {terminationGracePeriodSeconds: 5}
