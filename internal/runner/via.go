package runner

import (
	"github.com/kubectl-lab/kubectl-lab/internal/wait"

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

// findRoute resolves the proxy that the cell names, or else notes those that it bypasses.
func (e *Experiment) findRoute(ctx context.Context) (err error) {
	via := e.cell.Spec.Workload.Via
	if via == "" {
		e.bypassed = e.session.Bypassed(ctx, e.workload)
		return nil
	}
	e.route, err = e.session.routesTo(e.workload).Resolve(ctx, via, e.cell.Spec.Clients)
	return err
}

// way names what the clients dial.
func (e *Experiment) way() string {
	if e.cell.Spec.Clients.Direct() {
		return "their own view of the pods of svc/" + e.workload.Service.Name
	}
	if e.route == nil {
		return fmt.Sprintf("svc/%s port %d", e.workload.Service.Name, e.workload.Port.Port)
	}
	return fmt.Sprintf("the proxy svc/%s/%s port %d", e.route.Proxy.Namespace, e.route.Proxy.Name, e.route.Port)
}

// reroute sends traffic for the workload's Service through the proxy, if there is one.
func (e *Experiment) reroute(traffic wire.Traffic) wire.Traffic {
	if e.route == nil {
		return traffic
	}
	// The proxy may change the protocol. What the pods speak is on their Service's port.
	port := e.workload.Port
	speaks := strings.ToLower(ptr.Deref(port.AppProtocol, port.Name))
	traffic.Behind = &wire.Behind{
		Address: traffic.Address, Protocol: traffic.Clients.Protocol,
		TLS: slices.Contains([]string{"https", "grpcs", "kubernetes.io/wss"}, speaks) || port.Port == 443,
	}
	if p := traffic.Clients.Protocol; p == cell.HTTP1 || p == cell.H2C {
		if traffic.Behind.Protocol = cell.HTTP1; strings.HasSuffix(speaks, "h2c") {
			traffic.Behind.Protocol = cell.H2C
		}
	}
	traffic.Address, traffic.Host = address(e.route.Proxy.Spec.ClusterIP, int(e.route.Port)), cmp.Or(e.route.Host, HostOf(e.route.Proxy))
	traffic.Clients.Path, traffic.Clients.TLS = e.route.Path, e.route.TLS
	return traffic
}

// awaitRoute gives a proxy the time to learn of a route that is new. If it never does, the control says what it answers.
func (e *Experiment) awaitRoute(ctx context.Context) error {
	if e.route == nil {
		return nil
	}
	return passable(e.await(ctx, proxyLearnsIn, e.rest().missingTraffic))
}

// awaitProxy waits until the proxy has caught up with the replicas. Open streams cannot show that.
func (e *Experiment) awaitProxy(ctx context.Context) error {
	if e.route == nil || e.streams() {
		return nil
	}
	since, err := e.session.now(ctx)
	if err != nil {
		return err
	}
	// A proxy may keep to some of the pods for good. The evidence shows whether the run counts.
	if err := passable(e.await(ctx, proxyLearnsIn, func(state *observed.State) string {
		if slices.ContainsFunc(livePods(state, e.workload), func(pod *lines.Pod) bool { return state.Reached[pod.Name] < since }) {
			return "the proxy has not used every pod"
		}
		return ""
	})); err != nil {
		return err
	}
	// A request to a pod that has gone fails only at its timeout.
	if err := wait.For(ctx, e.timeForTraffic()); err != nil {
		return err
	}
	now, err := e.session.now(ctx)
	if err != nil {
		return err
	}
	if err := e.settle(ctx, now); err != nil {
		return err
	}
	return e.await(ctx, e.patience(), e.rest().missing)
}

// passable drops the error of a wait that ran out.
func passable(err error) error {
	if errors.Is(err, errNoRest) {
		return nil
	}
	return err
}

// followArrivals keeps one node's agent told of the Service's endpoints there, until ctx ends.
// One that has left stays for a while, since a proxy that still sends to it is the point.
func (e *Experiment) followArrivals(ctx context.Context, node string) {
	if e.route == nil {
		return
	}
	agent, order := e.session.system.Agents[node], wire.ArrivalScope{Pods: map[string]string{}}
	for _, c := range e.clients {
		order.Ignore = append(order.Ignore, c.pod.Status.PodIP)
	}
	listed := map[string]time.Time{}
	for e.feed.view.Await(ctx, func(state *observed.State) (grown bool) {
		for _, endpoint := range sliceOf(state, e.workload).Endpoints {
			if at := address(endpoint.IP, endpoint.Port); endpoint.Node == node {
				grown = grown || order.Pods[at] != endpoint.Pod
				order.Pods[at], listed[at] = endpoint.Pod, time.Now()
			}
		}
		return grown
	}) == nil {
		maps.DeleteFunc(order.Pods, func(at, _ string) bool { return time.Since(listed[at]) > arrivalsLinger })
		if _, err := wire.Call(ctx, agent, wire.FollowArrivals, order); err != nil && ctx.Err() == nil {
			e.report(fmt.Sprintf("cannot see the proxy's requests on node %s: %v", node, err))
		}
	}
	quick, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_, _ = wire.Call(quick, agent, wire.FollowArrivals, wire.ArrivalScope{}) // it also stops by itself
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
