// Package predict derives what a fault will do from a cell's settings.
//
// Each law is a pure function of the cell and a few facts about the cluster.
// Its prediction says in Why how it was reached, with the numbers. Where no law
// applies, the prediction is "measured" and says why not.
//
// # The main laws
//
// Times are seconds, and [a, b] is a band. P is the time from a deletion until a node drops the pod, and m is minSyncPeriod.
// Uncalibrated, P is [0, max(m, 0.35)], or up to m + 0.7 when kube-proxy is busy.
//
// A deleted pod listens for I = preStop + hold, each cut short by the grace period.
//
//   - I ≥ P.hi: No request fails.
//   - I < P.hi: Requests may fail from the listener's close until deletion + P.
//   - Kept HTTP/1.1: I must also cover the time between two requests on a connection. With lame duck off or no hold, closing the
//     connections can cut a request.
//   - gRPC, I < P.hi: A refused redial fails calls for one backoff: until deletion + [1, P.hi + 1]. If P.hi > 1, a later redial
//     may hang for 20 s on a pod that has gone, and then waits 1.6^k ± 20%.
//   - kube-proxy frozen for R after the deletion: None fails if I ≥ R + P.hi (busy). Otherwise that node's requests fail until
//     the resume + P.
//   - Liveness restart, readiness coupled and quicker: Only 503s.
//   - Liveness restart, not coupled: Requests fail from the listener's close, with no bound on the end.
//   - Crash, OOM kill: Only measured: the kubelet promises no bound.
//
// A probe has period p, threshold t and timeout o. The server checks itself every i ± j, and N failures trip its latch.
//
//   - Kubelet K, probes refused: [(t - 1)p, tp].
//   - Kubelet K, probes hang: (t - 1) max(p, o) + o + [0, p].
//   - Latch: [(N - 1)i(1 - j), Ni(1 + j)], plus the check's timeout at the top if it hangs.
//   - A stalled pod leaves: K + P.
//   - A pod that cannot serve leaves: latch + K + P.
//   - The Service empties when Redis fails: latch + K + P (busy, as the replicas go close together).
//   - It serves again: by heal + 2 (go-redis redials) + i(1 + j) + p + P.
//   - SIGTERM when unreadiness fails liveness: latch + K (liveness) + preStop.
//   - A lost node's pod leaves: [g - 10.4, g + 5.25 + P.hi], where the node monitor's grace g is 50, or 40 before Kubernetes
//     1.32.
//
// A fault that is too short to be sure of outlasting the probes gets only a window, or stays.
package predict
