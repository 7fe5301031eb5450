package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/entrypoint"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/topology"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// proxyLearnsIn is how long a proxy may take to serve a new route or a new pod.
	proxyLearnsIn = 10 * time.Second
	// proxyReached is the evidence that the route leads to the pods that the fault hits.
	proxyReached = "proxy-reached"
)

func routesTo(cluster *kube.Cluster, w *workload.Workload) entrypoint.Finder {
	// The cluster's own client came from this configuration, so it is valid.
	return entrypoint.Finder{Client: cluster.Client, Dynamic: dynamic.NewForConfigOrDie(cluster.Config), Workload: w}
}

// Complete gives a workload that names only its entry the first one that the entry leads to. It only reads.
func Complete(ctx context.Context, cluster *kube.Cluster, want cell.Workload, clients cell.Clients) (cell.Workload, error) {
	if want.Ref != "" {
		return want, nil
	}
	want.Namespace = cmp.Or(want.Namespace, cluster.Namespace)
	return routesTo(cluster, nil).First(ctx, want, clients)
}

// CheckEntry says why the clients could not dial a workload's entry, if so. It only reads.
func CheckEntry(ctx context.Context, cluster *kube.Cluster, want cell.Workload, clients cell.Clients) error {
	want, err := Complete(ctx, cluster, want, clients)
	if err != nil {
		return err
	}
	first, err := workload.ResolveFor(ctx, cluster.Client, cluster.Namespace, want, clients)
	if err == nil {
		_, err = routesTo(cluster, first).Resolve(ctx, want.Via, clients)
	}
	return err
}

// Bypassed names the routes through a proxy that a workload has, as --via takes them.
func (s *Session) Bypassed(ctx context.Context, w *workload.Workload) []string {
	return routesTo(s.cluster, w).Bypassed(ctx)
}

// throughProxy puts a proxy before another way.
type throughProxy struct {
	way
	*stage
	route *entrypoint.Route
}

func newThroughProxy(s *stage, route *entrypoint.Route) way {
	s.course.name = fmt.Sprintf("svc/%s/%s port %d", route.Proxy.Namespace, route.Proxy.Name, route.Port)
	s.course.remedy = "That is the entry, " + s.course.name + `. Check that it serves the route, with its log. If the pods answer without --via, set -H "Host: NAME", --path or --tls`
	port := slices.IndexFunc(route.Proxy.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == route.Port })
	s.course.entry = topology.Frontend{Service: route.Proxy, Port: route.Proxy.Spec.Ports[port]}
	protocol, _ := s.workload.Speaks()
	s.course.unheld = s.course.unheld || !route.Named && protocol == cell.TCP
	// A system that looks no name up does not need its DNS, which is worth knowing.
	if !topology.IsDNS(s.workload.Service) {
		s.course.needs = append(s.course.needs, proxyReached)
	}
	return throughProxy{s.way, s, route}
}

func (w throughProxy) aim(traffic wire.Traffic) wire.Traffic {
	traffic = w.way.aim(traffic)
	// The proxy may change the protocol. What the pods speak is on their Service's port.
	speaks, tls := w.workload.Speaks()
	entry := address(w.route.Proxy.Spec.ClusterIP, int(w.route.Port))
	traffic.Behind = &wire.Behind{Address: traffic.Address, Protocol: traffic.Clients.Protocol, TLS: tls}
	if !hasClusterIP(w.workload.Service) || w.course.unheld { // only the entry can tell of a gRPC method
		traffic.Behind.Address = entry
	}
	if traffic.Clients.Protocol.Traits().PlainHTTP {
		if traffic.Behind.Protocol = cell.HTTP1; speaks == cell.H2C {
			traffic.Behind.Protocol = cell.H2C
		}
	}
	traffic.Address, traffic.Host = entry, cmp.Or(w.route.Host, w.fileHost(), HostOf(w.route.Proxy))
	traffic.Clients.Path, traffic.Clients.TLS = w.route.Path, w.route.TLS
	return traffic
}

// learn gives a proxy the time to learn of a route that is new. If it never does, the control says what it answers.
func (w throughProxy) learn(ctx context.Context) error {
	return errors.Join(passable(w.await(ctx, proxyLearnsIn, w.rest().missingTraffic)), w.way.learn(ctx))
}

// ready waits until the proxy has caught up with the replicas. Open streams cannot show that.
func (w throughProxy) ready(ctx context.Context) error {
	if err := w.way.ready(ctx); err != nil || w.streams() || !w.system.Reaches(w.workload) || topology.IsDNS(w.workload.Service) {
		return err
	}
	if !w.course.sidecars && !slices.ContainsFunc(w.system.Record.Hops, func(hop record.Hop) bool { return hop.Direct && !hop.Within }) {
		return nil // every tier goes by the nodes' rules, which are at rest
	}
	since, err := w.session.now(ctx)
	if err != nil {
		return err
	}
	// A proxy may keep to some of the pods for good. The evidence shows whether the run counts.
	if err := passable(w.await(ctx, proxyLearnsIn, func(state *observed.State) string {
		if slices.ContainsFunc(livePods(state, w.workload), func(pod *lines.Pod) bool { return state.Called[pod.IP] < since }) {
			return "the proxy has not used every pod"
		}
		return ""
	})); err != nil {
		return err
	}
	// A request to a pod that has gone fails only at its timeout.
	if _, err := w.settleAfter(ctx, w.timeForTraffic(), "the proxy may still send to pods that have gone"); err != nil {
		return err
	}
	return w.await(ctx, w.patience(), w.rest().missing)
}

func (w throughProxy) conclude(ctx context.Context, closing record.Closing) error {
	if !w.streams() {
		w.feed.emit(proxyEvidence(w.feed.soFar(closing)))
	}
	return w.way.conclude(ctx, closing)
}

// proxyEvidence says whether the proxy sent anything, before the fault, to the target or else to any replica.
func proxyEvidence(run *record.Run) *lines.Evidence {
	hit := run.Replicas
	if run.Target != nil {
		hit = []record.Replica{*run.Target}
	}
	has := func(pods []record.Replica, address string) bool {
		return slices.ContainsFunc(pods, func(pod record.Replica) bool { return strings.HasPrefix(address, pod.IP+":") })
	}
	// The clients' held requests go straight to the pods.
	seen := slices.ContainsFunc(record.Of[*lines.Call](run), func(call *lines.Call) bool {
		return call.T < *run.Acts.Fault && has(hit, cmp.Or(call.Backend, call.To)) && !has(run.Clients, call.From)
	})
	evidence := &lines.Evidence{Head: lines.Head{T: run.End}, What: proxyReached, Seen: seen}
	if !seen {
		evidence.Detail = "nothing from the proxy reached the pods that the fault hits: check the Host and the path"
	}
	return evidence
}
