sound:
  app: {image: "lab-planted:sigusr1", command: [haproxy, -W, -db, -f, /app/haproxy.cfg]}
cases:
- {name: sound}
- name: hook
  truth: It has no preStop sleep, so it closes its port while the nodes route to it.
  causes: [listener-closed-before-rules]
  app: {lifecycle: null}
- name: signal
  truth: It gets SIGTERM and not SIGUSR1, and exits with requests in flight.
  causes: [exited-in-flight]
  traffic: slow
  app: {image: "lab-planted:sigterm"}
- name: grace
  truth: It drains, but the grace period ends before its requests do.
  causes: [killed-at-grace]
  traffic: slower
  pod: {terminationGracePeriodSeconds: 5}
