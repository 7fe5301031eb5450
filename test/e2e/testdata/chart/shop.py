import http.server, os, signal, threading

drains = os.environ["DRAINS"] == "true"


class Handler(http.server.BaseHTTPRequestHandler):
    # A drain would have to close idle connections, so that server keeps none.
    protocol_version = "HTTP/1.0" if drains else "HTTP/1.1"

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128
    daemon_threads = False


with Server(("", 8080), Handler) as server:
    if drains:
        signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=server.shutdown).start())
    server.serve_forever(0.05)
