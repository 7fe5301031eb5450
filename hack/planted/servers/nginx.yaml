sound:
  app: {image: "lab-planted:sigquit", command: [nginx, -c, /app/nginx.conf]}
cases:
- {name: sound}
- name: hook
  truth: It has no preStop sleep, so it closes its port while the nodes route to it.
  causes: [listener-closed-before-rules]
  app: {lifecycle: null}
- name: hook-order
  truth: Its hook quits nginx first and sleeps afterwards, so the port closes while the nodes route to it.
  causes: [listener-closed-before-rules]
  app: {lifecycle: {preStop: {sleep: null, exec: {command: [sh, -c, "nginx -c /app/nginx.conf -s quit; sleep 3"]}}}}
- name: signal
  truth: It gets SIGTERM and not SIGQUIT, and exits with requests in flight.
  causes: [exited-in-flight]
  traffic: slow
  app: {image: "lab-planted:sigterm"}
- name: strategy
  truth: The strategy is Recreate, so for a time there is no pod.
  causes: [no-ready-endpoint]
  spec: {strategy: {type: Recreate, rollingUpdate: null}}
