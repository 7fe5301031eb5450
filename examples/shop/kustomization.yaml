# The system of docs/tutorial.md: HAProxy, which calls a Python API, which calls memcached.
namespace: shop
resources: [front.yaml, api.yaml, cache.yaml]
configMapGenerator:
  - {name: front, files: [haproxy.cfg]}
  - {name: api, files: [api.py]}
