replicated:
  - sharded: [{service: near, port: cache}]
  - {service: far, port: 81}
