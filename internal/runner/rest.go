package runner

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// rest is the state in which a run starts and ends. Its checks say what is still missing, or nothing.
type rest struct {
	workload *workload.Workload
	// members are the system's other workloads.
	members  []*workload.Workload
	replicas int
	nodes    []string
	// clients are the nodes whose clients are sending.
	clients []string
	// sidecars are the clients that have one.
	sidecars []client
	// discovery is nil unless the clients pick pods for themselves.
	discovery *wire.Discovery
}

func (s *stage) rest() rest {
	r := rest{workload: s.workload, members: s.members, replicas: s.workload.Replicas, nodes: s.session.nodeNames(), discovery: s.course.discovery}
	for _, c := range s.clients {
		r.clients = append(r.clients, c.node())
	}
	if s.course.sidecars {
		r.sidecars = s.clients
	}
	return r
}

func (r rest) missing(state *observed.State) string {
	return cmp.Or(r.missingRoutes(state), r.missingTraffic(state))
}

func (r rest) missingNodes(state *observed.State) string {
	for _, node := range r.nodes {
		if seen := state.Nodes[node]; seen == nil || !seen.Ready {
			return fmt.Sprintf("node %s is not ready", node)
		}
	}
	return ""
}

// missingEndpoints checks the nodes, the pods and the EndpointSlices.
func (r rest) missingEndpoints(state *observed.State) string {
	if missing := r.missingNodes(state); missing != "" {
		return missing
	}
	if hpa := state.Autoscaler; hpa != nil && hpa.Desired > 0 {
		r.replicas = hpa.Desired
	}
	return cmp.Or(missingPods(state, r.workload, r.replicas), r.missingMembers(state, missingOwnPods))
}

// routesOf returns where a node's client reaches the workload, or nil if that is not known.
func (r rest) routesOf(state *observed.State, node string) *lines.Rules {
	if pool := state.Pools[observed.Pool{Node: node, Service: observed.Name{Namespace: r.workload.Namespace, Name: r.workload.Service.Name}}]; pool != nil {
		return &pool.Rules
	}
	return state.Rules[node]
}

// missingRoutes checks all but the traffic. A client that resolves a name does so again only
// when a connection ends, so at rest it need not know every pod.
func (r rest) missingRoutes(state *observed.State) string {
	if missing := r.missingEndpoints(state); missing != "" || r.discovery != nil && r.discovery.DNS != "" {
		return missing
	}
	return r.staleRoutes(state)
}

// staleRoutes checks that every client reaches the ready endpoints, and no others.
func (r rest) staleRoutes(state *observed.State) string {
	if stale := r.missingMembers(state, r.staleRoutesOf); stale != "" {
		return stale
	}
	ready := readyBackends(sliceOf(state, r.workload))
	if r.discovery == nil && !hasClusterIP(r.workload.Service) {
		return "" // no node has rules for it
	}
	for _, node := range r.nodes {
		rules := r.routesOf(state, node)
		if rules == nil {
			return fmt.Sprintf("the rules of node %s have not been read", node)
		}
		if r.discovery == nil && !routesFit(state, r.workload, node, rules.Backends) || r.discovery != nil && !sameSet(rules.Backends, ready) {
			return fmt.Sprintf("node %s routes to %v, and the ready endpoints are %v", node, rules.Backends, ready)
		}
	}
	return r.missingHosts(state, ready)
}

// routesFit reports whether a node's backends are those that it should have of the ready endpoints.
func routesFit(state *observed.State, w *workload.Workload, node string, backends []string) bool {
	slice := *sliceOf(state, w)
	if keepsLocal(w.Service) {
		slice.Endpoints = slices.DeleteFunc(slices.Clone(slice.Endpoints), func(e lines.Endpoint) bool { return e.Node != node })
	}
	ready := readyBackends(&slice)
	if prefersNearby(w.Service) && len(backends) > 0 {
		return !slices.ContainsFunc(backends, func(backend string) bool { return !slices.Contains(ready, backend) })
	}
	return sameSet(backends, ready)
}

func sameSet(a, b []string) bool { return sets.New(a...).Equal(sets.New(b...)) }

func hasClusterIP(service *corev1.Service) bool {
	return service.Name != "" && service.Spec.ClusterIP != corev1.ClusterIPNone
}

func keepsLocal(service *corev1.Service) bool {
	return ptr.Deref(service.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal
}

func (r rest) missingTraffic(state *observed.State) string {
	for _, node := range r.clients {
		switch traffic, routes := state.Clients[node], r.routesOf(state, node); {
		case traffic.Failing():
			return fmt.Sprintf("requests from node %s still fail (%s)", node, traffic.LastOutcome)
		case traffic.LastSuccess == 0 || routes != nil && traffic.LastSuccess < routes.T:
			return fmt.Sprintf("no request from node %s has succeeded yet", node)
		}
	}
	return ""
}

func missingPods(state *observed.State, w *workload.Workload, replicas int) string {
	pods := livePods(state, w)
	slice := sliceOf(state, w)
	for _, pod := range pods {
		switch endpoint := endpointOf(slice, pod); {
		case pod.Deleting:
			return fmt.Sprintf("pod %s is still terminating", pod.Name)
		case !pod.Ready:
			return fmt.Sprintf("pod %s is not ready", pod.Name)
		case w.Kind == workload.Deployment && versionOf(pod) != versionOf(pods[0]):
			return w.Ref() + " is still rolling out"
		case w.Service.Name != "" && (endpoint == nil || !endpoint.Ready):
			return fmt.Sprintf("pod %s is not a ready endpoint of svc/%s", pod.Name, w.Service.Name)
		}
	}
	if len(pods) != replicas {
		return fmt.Sprintf("%s has %s, not %d", w.Ref(), words.Plural(len(pods), "pod"), replicas)
	}
	if slices.ContainsFunc(slice.Endpoints, func(e lines.Endpoint) bool { return e.Terminating }) {
		return fmt.Sprintf("svc/%s still lists a terminating pod", w.Service.Name)
	}
	return ""
}

func livePods(state *observed.State, w *workload.Workload) []*lines.Pod {
	// Another workload's pod, such as a Job's, may carry the same labels.
	return slices.DeleteFunc(state.Select(w.Namespace, w.Selector), func(pod *lines.Pod) bool { return observed.Ended(pod) || pod.Owner != "" && pod.Owner != w.Ref() })
}

func versionOf(pod *lines.Pod) string {
	return cmp.Or(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Labels[appsv1.ControllerRevisionHashLabelKey])
}

func sliceOf(state *observed.State, w *workload.Workload) *lines.Slice {
	return cmp.Or(state.Slices[observed.Name{Namespace: w.Namespace, Name: w.Service.Name}], &lines.Slice{})
}

func endpointOf(slice *lines.Slice, pod *lines.Pod) *lines.Endpoint {
	for i := range slice.Endpoints {
		if slice.Endpoints[i].IP == pod.IP {
			return &slice.Endpoints[i]
		}
	}
	return nil
}

func readyBackends(slice *lines.Slice) []string {
	var ready []string
	for _, endpoint := range slice.Endpoints {
		if endpoint.Ready {
			ready = append(ready, address(endpoint.IP, endpoint.Port))
		}
	}
	return ready
}

func address(ip string, port int) string { return net.JoinHostPort(ip, strconv.Itoa(port)) }

// prefersNearby reports whether each node may route to only some of the ready endpoints.
func prefersNearby(service *corev1.Service) bool {
	return service.Spec.TrafficDistribution != nil || service.Annotations[corev1.AnnotationTopologyMode] != ""
}

// proxyIdleAt returns the stamp from which every kube-proxy may sync at once. A sync
// waits out minSyncPeriod from the one before. A change that left the rules as they
// were caused a sync too, unseen and up to a period after it.
func (r rest) proxyIdleAt(state *observed.State, minSyncPeriod time.Duration) float64 {
	changed, period := sliceOf(state, r.workload).T, millis(minSyncPeriod)
	idle := 0.0
	for _, node := range r.nodes {
		synced := changed + period
		if rules := state.Rules[node]; rules != nil && rules.T > changed {
			synced = rules.T
		}
		idle = max(idle, synced+period)
	}
	return idle
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func duration(millis float64) time.Duration { return time.Duration(millis * float64(time.Millisecond)) }
