package mesh

// What the lab assumes of Cilium, Envoy, Istio and ztunnel, and where each was checked.
//
// Istio and ztunnel were read at 1.31.0-rc.0, and Cilium's chart at 1.20.0. Cilium's Go files and Envoy were read at commits that
// are not tied to those releases.
//
//   - Cilium: GET /v1/service lists each frontend with its backends and their states, before the BPF maps have them
//     (pkg/loadbalancer/cell/restapi.go, pkg/loadbalancer/frontend.go).
//   - Cilium: New connections go to active backends, or else to terminating ones (pkg/loadbalancer/reconciler/bpf_reconciler.go).
//   - Cilium: The socket is under /var/run/cilium; changes are gathered for 500 ms; the names of the values; image digests (The
//     chart's values.yaml).
//   - Cilium: Kube-proxy replacement balances at the socket; Istio needs socketLB.hostNamespaceOnly and cni.exclusive=false (The
//     page "Integration with Istio").
//   - Cilium: On kind, it needs cgroup v2 and ipam.mode=kubernetes (The kind installation guide).
//   - Envoy: /clusters has CLUSTER::HOST::health_flags::FLAGS, and lines for a cluster with no hosts
//     (source/server/admin/clusters_handler.cc).
//   - Envoy: A host with no flag reads healthy (source/common/upstream/host_utility.cc).
//   - Envoy: listener_manager.listener_modified counts every update of a listener (docs/root/configuration/listeners/stats.rst,
//     listener_manager_impl.cc).
//   - Envoy: The response flags (source/common/stream_info/utility.h).
//   - Envoy: The attempt count and gRPC status operators; no status for other requests; a denial's details (The access log's
//     usage.rst, GrpcStatusFormatter, the RBAC filters' utility.cc).
//   - Istio: A cluster is named outbound|PORT|SUBSET|HOST (pilot/pkg/model/service.go).
//   - Istio: The admin port is 15000; the log provider envoy is built in; listener_manager statistics are kept
//     (pkg/config/mesh/mesh.go, pkg/bootstrap/config.go).
//   - Istio: The default log formats; logs are flushed each second (pilot/pkg/model/telemetry_logging.go, pkg/envoy/proxy.go).
//   - Istio: istiod holds a change back for 0.1 to 10 s (pilot/pkg/features/tuning.go).
//   - Istio: Failed connects are retried twice, on other hosts (pilot/pkg/networking/core/route/retry/retry.go).
//   - Istio: The labels that inject a sidecar; istiod's and ztunnel's labels; a grace period of 30 s (manifests/charts:
//     mutatingwebhook.yaml, deployment.yaml, ztunnel).
//   - Istio: excludeOutboundIPRanges takes networks out of a pod's redirection (manifests/charts: injection-template.yaml).
//   - Istio: A pod in ambient mode has ambient.istio.io/redirection: enabled (cni/pkg/util/podutil.go).
//   - Istio: The policy and the Telemetry are valid; a leading * in a principal matches a suffix (crd-all.gen.yaml,
//     authz/matcher/string.go, serviceregistry/ambient/authorization.go).
//   - Istio: istioctl's flags, profiles and ztunnel values (operator/cmd/mesh, manifests/profiles,
//     operator/pkg/component/component.go).
//   - Istio: Certificates are dated back by 2 minutes (security/pkg/pki/util/generate_cert.go).
//   - ztunnel: A PING 10 s after each answer, and 20 s to answer it; 10 s to connect (src/proxy/h2.rs, src/proxy.rs).
//   - ztunnel: Port 15008; the deadline, SECRET_TTL and their defaults; a tunnel is kept for 300 s after its last checkout
//     (src/config.rs, src/proxy/pool.rs).
//   - ztunnel: /config_dump lists policies and certificates; renewal is at half the validity (src/admin.rs, src/state.rs,
//     src/tls/certificate.rs).
//   - ztunnel: It reaches the app from the client's address; a new policy closes open connections (src/proxy/inbound.rs,
//     src/proxy/connection_manager.rs).
