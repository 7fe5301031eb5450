sound:
  app: {command: [gunicorn, --bind, ":8080", --threads, "48", "wsgi:app"]}
cases:
- {name: sound}
- name: hook
  truth: It has no preStop sleep, so it stops accepting while the nodes route to it.
  causes: [listener-closed-before-rules, stopped-accepting-before-rules]
  app: {lifecycle: null}
- name: warm-up
  truth: The master listens 4 s before the worker has loaded the app, and a TCP probe calls that ready.
  causes: [ready-before-serving]
  warmUp: 5s
  app:
    env: [{name: WARM_UP, value: "4"}]
    readinessProbe: {httpGet: null, tcpSocket: {port: 8080}}
- name: pid1
  truth: A shell is PID 1 and passes no signal on, so gunicorn serves kept connections until SIGKILL.
  causes: [killed-at-grace]
  traffic: kept
  pod: {terminationGracePeriodSeconds: 6}
  app: {command: [sh, -c, "gunicorn --bind :8080 --threads 48 wsgi:app; echo stopped"]}
