"""Asks Redis, and answers after ?ms= milliseconds. For its first $WARM_UP seconds it answers 503."""
import asyncio
import os
import time
import urllib.parse

import redis.asyncio

warm_at = time.monotonic() + float(os.environ.get("WARM_UP", 0))
cache = redis.asyncio.Redis(host="redis")


async def app(scope, _receive, send):
    await cache.incr("hits")
    await asyncio.sleep(int(dict(urllib.parse.parse_qsl(scope["query_string"])).get(b"ms", 0)) / 1000)
    await send({"type": "http.response.start", "status": 200 if time.monotonic() >= warm_at else 503})
    await send({"type": "http.response.body", "body": b"ok\n"})
