package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/entrypoint"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// proxyLearnsIn is how long a proxy may take to serve a new route or a new pod.
	proxyLearnsIn  = 10 * time.Second
	arrivalsLinger = 2 * time.Minute
	// proxyReached is the evidence that the route leads to the pods that the fault hits.
	proxyReached = "proxy-reached"
)

func (s *Session) routesTo(w *workload.Workload) entrypoint.Finder {
	// The session's own client came from this configuration, so it is valid.
	return entrypoint.Finder{Client: s.cluster.Client, Dynamic: dynamic.NewForConfigOrDie(s.cluster.Config), Workload: w}
}

// Bypassed names the routes through a proxy that a workload has, as --via takes them.
func (s *Session) Bypassed(ctx context.Context, w *workload.Workload) []string {
	return s.routesTo(w).Bypassed(ctx)
}

// throughProxy puts a proxy before another way.
type throughProxy struct {
	way
	*stage
	route *entrypoint.Route
}

func newThroughProxy(s *stage, route *entrypoint.Route) way {
	s.course.name = fmt.Sprintf("the proxy svc/%s/%s port %d", route.Proxy.Namespace, route.Proxy.Name, route.Port)
	s.course.needs = append(s.course.needs, proxyReached)
	s.course.remedy = "That is " + s.course.name + `. Check that it serves the route, with its log. If the pods answer without --via, set -H "Host: NAME", --path or --tls`
	return throughProxy{s.way, s, route}
}

func (w throughProxy) aim(traffic wire.Traffic) wire.Traffic {
	traffic = w.way.aim(traffic)
	// The proxy may change the protocol. What the pods speak is on their Service's port.
	port := w.workload.Port
	speaks := strings.ToLower(ptr.Deref(port.AppProtocol, port.Name))
	traffic.Behind = &wire.Behind{
		Address: traffic.Address, Protocol: traffic.Clients.Protocol,
		TLS: slices.Contains([]string{"https", "grpcs", "kubernetes.io/wss"}, speaks) || port.Port == 443,
	}
	if traffic.Clients.Protocol.Traits().PlainHTTP {
		if traffic.Behind.Protocol = cell.HTTP1; strings.HasSuffix(speaks, "h2c") {
			traffic.Behind.Protocol = cell.H2C
		}
	}
	traffic.Address, traffic.Host = address(w.route.Proxy.Spec.ClusterIP, int(w.route.Port)), cmp.Or(w.route.Host, w.fileHost(), HostOf(w.route.Proxy))
	traffic.Clients.Path, traffic.Clients.TLS = w.route.Path, w.route.TLS
	return traffic
}

// learn gives a proxy the time to learn of a route that is new. If it never does, the control says what it answers.
func (w throughProxy) learn(ctx context.Context) error {
	return errors.Join(passable(w.await(ctx, proxyLearnsIn, w.rest().missingTraffic)), w.way.learn(ctx))
}

// ready waits until the proxy has caught up with the replicas. Open streams cannot show that.
func (w throughProxy) ready(ctx context.Context) error {
	if err := w.way.ready(ctx); err != nil || w.streams() {
		return err
	}
	since, err := w.session.now(ctx)
	if err != nil {
		return err
	}
	// A proxy may keep to some of the pods for good. The evidence shows whether the run counts.
	if err := passable(w.await(ctx, proxyLearnsIn, func(state *observed.State) string {
		if slices.ContainsFunc(livePods(state, w.workload), func(pod *lines.Pod) bool { return state.Reached[pod.Name] < since }) {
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

func (w throughProxy) follow(ctx context.Context) error {
	for _, node := range w.session.nodeNames() {
		w.followers.start(func(life context.Context) { w.followArrivals(life, node) })
	}
	return w.way.follow(ctx)
}

// followArrivals keeps one node's agent told of the Service's endpoints there, until ctx ends.
// One that has left stays for a while, since a proxy that still sends to it is the point.
func (w throughProxy) followArrivals(ctx context.Context, node string) {
	agent, order := w.session.system.Agents[node], wire.ArrivalScope{Pods: map[string]string{}}
	for _, c := range w.clients {
		order.Ignore = append(order.Ignore, c.pod.Status.PodIP)
	}
	listed := map[string]time.Time{}
	for w.feed.view.Await(ctx, func(state *observed.State) (grown bool) {
		for _, endpoint := range sliceOf(state, w.workload).Endpoints {
			if at := address(endpoint.IP, endpoint.Port); endpoint.Node == node {
				grown = grown || order.Pods[at] != endpoint.Pod
				order.Pods[at], listed[at] = endpoint.Pod, time.Now()
			}
		}
		return grown
	}) == nil {
		maps.DeleteFunc(order.Pods, func(at, _ string) bool { return time.Since(listed[at]) > arrivalsLinger })
		if _, err := wire.Call(ctx, agent, wire.FollowArrivals, order); err != nil && ctx.Err() == nil {
			w.report(fmt.Sprintf("cannot see the proxy's requests on node %s: %v", node, err))
		}
	}
	quick, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_, _ = wire.Call(quick, agent, wire.FollowArrivals, wire.ArrivalScope{}) // it also stops by itself
}

func (w throughProxy) conclude(ctx context.Context, closing record.Closing) error {
	if !w.streams() {
		w.feed.emit(proxyEvidence(w.feed.soFar(closing)))
	}
	return w.way.conclude(ctx, closing)
}

// proxyEvidence says whether the proxy sent anything, before the fault, to the target or else to any replica.
func proxyEvidence(run *record.Run) *lines.Evidence {
	seen := slices.ContainsFunc(record.Of[*lines.Arrival](run), func(a *lines.Arrival) bool {
		return a.T < *run.Acts.Fault && (run.Target == nil || a.Pod == run.Target.Pod)
	})
	evidence := &lines.Evidence{Head: lines.Head{T: run.End}, What: proxyReached, Seen: seen}
	if !seen {
		evidence.Detail = "nothing from the proxy reached the pods that the fault hits: check the Host and the path"
	}
	return evidence
}
