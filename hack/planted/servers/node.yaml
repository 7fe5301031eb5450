sound:
  app: {command: [node, server.js, drain]}
cases:
- {name: sound}
- {name: sound-kept, traffic: kept}
- name: hook
  truth: It has no preStop sleep, so it closes its port while the nodes route to it.
  causes: [listener-closed-before-rules]
  app: {lifecycle: null}
- name: pid1
  truth: It is PID 1 and has no handler, so it ignores SIGTERM and serves kept connections until SIGKILL.
  causes: [killed-at-grace]
  traffic: kept
  pod: {terminationGracePeriodSeconds: 6}
  app: {command: [node, server.js, nothing]}
- name: keep-alive
  truth: server.close() leaves busy kept connections open, and they are used until SIGKILL.
  causes: [kept-connection]
  traffic: kept
  pod: {terminationGracePeriodSeconds: 6}
  app: {command: [node, server.js, close]}
