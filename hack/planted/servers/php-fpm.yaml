sound:
  app: {image: "lab-planted:sigquit", command: [nginx, -c, /app/php-nginx.conf]}
  pod:
    containers:
    - name: php
      image: lab-planted:sigquit
      command: [php-fpm8.4, --fpm-config, /app/php-fpm.conf]
      env: [{name: CONTROL_TIMEOUT, value: 10s}]
      volumeMounts: [{name: apps, mountPath: /app}]
      lifecycle: {preStop: {sleep: {seconds: 3}}}
cases:
- {name: sound}
- name: hook
  truth: nginx has a preStop sleep and php-fpm has none, so nginx answers 502.
  causes: [sidecar-exited-first]
  pod: {containers: [{name: php, lifecycle: null}]}
- name: signal
  truth: process_control_timeout is 0, its default, so at SIGQUIT php-fpm ends its workers with requests in flight.
  causes: [exited-in-flight]
  traffic: slow
  pod: {containers: [{name: php, env: [{name: CONTROL_TIMEOUT, value: "0"}]}]}
- name: probe
  truth: The probe asks nginx alone, so a new pod is ready 4 s before php-fpm listens.
  causes: [ready-before-serving]
  warmUp: 5s
  app: {readinessProbe: {httpGet: {path: /nginx-only}}}
  pod: {containers: [{name: php, command: [sh, -c, "sleep 4; exec php-fpm8.4 --fpm-config /app/php-fpm.conf"]}]}
