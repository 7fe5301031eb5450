"""Plays istiod, a sidecar or ztunnel, as far as the lab reads them. It carries no traffic."""
import base64, datetime, http.server, json, os, re, signal, ssl, sys, threading, time, urllib.request

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount/"
state = {"clusters": "", "policies": [], "namespaces": []}
updates = 0


def certificates():
    lifetime = sum(int(n) * {"h": 3600, "m": 60, "s": 1}[unit] for n, unit in re.findall(r"(\d+)(\w)", os.environ.get("SECRET_TTL", "24h")))
    issued = time.time() // (lifetime / 2) * (lifetime / 2)
    leaf = {"serialNumber": str(issued), "expirationTime": datetime.datetime.fromtimestamp(issued + lifetime, datetime.timezone.utc).isoformat()}
    return [{"identity": f"spiffe://cluster.local/ns/{namespace}/sa/default", "certChain": [leaf]} for namespace in state["namespaces"]]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def reply(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self.reply({
            "/state": json.dumps(state),
            "/clusters": state["clusters"] + "xds-grpc::added_via_api::false\n",
            "/stats": f"listener_manager.listener_modified: {updates}\n",
            "/config_dump": json.dumps({"policies": state["policies"], "certificates": certificates()}),
        }[self.path.split("?")[0]])

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("/ambient"):
            patch = {"path": "/metadata/annotations", "value": {"ambient.istio.io/redirection": "enabled"}}
        else:
            patch = {"path": "/spec/containers/-", "value": {
                "name": "istio-proxy", "image": "lab-servers:test", "imagePullPolicy": "Never",
                "command": ["python3", "-uc", open(__file__).read(), "sidecar", os.environ["ISTIOD_SERVICE_HOST"]]}}
            if review["request"].get("name") != "client-0":  # Istio injects native sidecars, or the older kind
                patch = {"path": "/spec/initContainers", "value": [{**patch["value"], "restartPolicy": "Always"}]}
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch",
                              "patch": base64.b64encode(json.dumps([{"op": "add", **patch}]).encode()).decode()}
        self.reply(json.dumps(review))

    def log_message(self, *_):
        pass


def serve(host, port, tls=None):
    server = http.server.ThreadingHTTPServer((host, port), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def fetch(url, **options):
    return json.load(urllib.request.urlopen(url, timeout=2, **options))


def listed(path):
    headers = {"Authorization": "Bearer " + open(ACCOUNT + "token").read()}
    return fetch(urllib.request.Request(f"https://{os.environ['KUBERNETES_SERVICE_HOST']}/apis/{path}", headers=headers), context=api)["items"]


def read_cluster():
    clusters, namespaces = "", set()
    for item in listed("discovery.k8s.io/v1/endpointslices"):
        meta = item["metadata"]
        namespaces.add(meta["namespace"])
        name = f"outbound|80||{meta['labels']['kubernetes.io/service-name']}.{meta['namespace']}.svc.cluster.local"
        clusters += f"{name}::added_via_api::true\n"
        for endpoint in item.get("endpoints") or []:
            flags = "healthy" if endpoint["conditions"]["ready"] else "/failed_eds_health"
            clusters += f"{name}::{endpoint['addresses'][0]}:8080::health_flags::{flags}\n"
    policies = [item["metadata"] for item in listed("security.istio.io/v1/authorizationpolicies")]
    return {"clusters": clusters, "policies": policies, "namespaces": sorted(namespaces)}


role = sys.argv[1]
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
if role == "istiod":
    api = ssl.create_default_context(cafile=ACCOUNT + "ca.crt")
    webhook = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    webhook.load_cert_chain("/standin/tls.crt", "/standin/tls.key")
    serve("", 8443, webhook)
    serve("", 15010)
else:
    serve("127.0.0.1", 15000)
while True:
    try:
        now = read_cluster() if role == "istiod" else fetch(f"http://{sys.argv[2]}:15010/state")
        updates += now["policies"] != state["policies"]
        state = now
    except OSError as error:
        print(error, file=sys.stderr)
    if role == "sidecar":
        print(json.dumps({"start_time": datetime.datetime.now(datetime.timezone.utc).isoformat(), "response_code": 200, "upstream_request_attempt_count": 2}))
    time.sleep(0.15)
