# The Service and the program of every api-*.yaml.
apiVersion: v1
kind: Service
metadata: {name: api}
spec:
  selector: {app: api}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: api}
data:
  api.py: |
    """api.py exit|close: / answers at once, /work takes 120 ms, and /db asks Redis."""
    import http.server, os, signal, socket, sys, threading, time

    stopping = False

    def stop(*_):
        global stopping
        stopping = True
        if sys.argv[1] == "exit":
            os._exit(0)
        threading.Timer(2, os._exit, [0]).start()

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path == "/work":
                time.sleep(0.12)
            self.send_response(self.ask_redis() if self.path == "/db" else 200)
            self.send_header("Content-Length", "0")
            if stopping:
                self.send_header("Connection", "close")
            self.end_headers()

        do_POST = do_GET

        def ask_redis(self):
            try:
                with socket.create_connection((os.environ["DB_SERVICE_HOST"], 6379), timeout=0.5) as redis:
                    redis.sendall(b"PING\r\n")
                    return 200 if redis.recv(16) else 500
            except OSError:
                return 500

        def log_message(self, *_):
            pass

    signal.signal(signal.SIGTERM, stop)
    http.server.ThreadingHTTPServer.request_queue_size = 128
    http.server.ThreadingHTTPServer(("", 8080), Handler).serve_forever()
