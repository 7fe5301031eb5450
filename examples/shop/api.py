"""Counts visits in memcached. It needs 3 s to warm up, and finishes its requests on SIGTERM."""
import signal, socket, threading, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WARM_AT = time.monotonic() + 3


def count_visit():
    with socket.create_connection(("cache", 11211), timeout=1) as cache:
        cache.sendall(b"add visits 0 0 1 noreply\r\n0\r\nincr visits 1\r\n")
        return int(cache.recv(64))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if time.monotonic() < WARM_AT:
            return self.send_error(503, "warming up")
        if self.path not in ("/visits", "/report", "/healthz"):
            return self.send_error(404)
        if self.path == "/report":
            time.sleep(1.5)
        try:
            body = b"%d\n" % count_visit() if self.path == "/visits" else b"ok\n"
        except (OSError, ValueError):
            return self.send_error(500, "the cache is away")
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    daemon_threads = False  # so that closing waits for the requests in flight
    request_queue_size = 128


with Server(("", 8000), Handler) as server:
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=server.shutdown).start())
    server.serve_forever(poll_interval=0.05)
