sound:
  app: {command: [puma, --bind, "tcp://0.0.0.0:8080", --threads, "0:48", --environment, production, config.ru]}
cases:
- {name: sound}
- name: hook
  truth: It has no preStop sleep, so it stops accepting while the nodes route to it.
  causes: [listener-closed-before-rules, stopped-accepting-before-rules]
  app: {lifecycle: null}
- name: pid1
  truth: A shell is PID 1 and passes no signal on, so Puma serves kept connections until SIGKILL.
  causes: [killed-at-grace]
  traffic: kept
  pod: {terminationGracePeriodSeconds: 6}
  app: {command: [sh, -c, "puma --bind tcp://0.0.0.0:8080 --threads 0:48 --environment production config.ru; echo stopped"]}
- name: strategy
  truth: maxUnavailable is 100%, so every old pod stops before a new one, which takes 5 s to start, is ready.
  causes: [no-ready-endpoint]
  spec: {strategy: {rollingUpdate: {maxUnavailable: 100%}}}
  app: {readinessProbe: {initialDelaySeconds: 5}}
