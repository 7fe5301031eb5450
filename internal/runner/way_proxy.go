package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/entrypoint"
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
	port := slices.IndexFunc(route.Proxy.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == route.Port })
	s.course.entry = topology.Frontend{Service: route.Proxy, Port: route.Proxy.Spec.Ports[port]}
	s.course.unheld = s.course.unheld || !route.Named && !speaksHTTP(s.workload)
	return throughProxy{s.way, s, route}
}

// speaksHTTP reports whether a workload's settings show that its port takes HTTP. Behind a proxy it may well be a database's.
func speaksHTTP(w *workload.Workload) bool {
	names := []string{ptr.Deref(w.Port.AppProtocol, ""), w.Port.Name, w.Port.TargetPort.StrVal}
	for _, c := range workload.RunningContainers(&w.Template.Spec) {
		own := []string{strconv.Itoa(w.TargetPort())}
		for _, port := range c.Ports {
			if int(port.ContainerPort) == w.TargetPort() {
				own, names = append(own, port.Name), append(names, port.Name)
			}
		}
		for _, probe := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
			if probe != nil && (probe.HTTPGet != nil && slices.Contains(own, probe.HTTPGet.Port.String()) || probe.GRPC != nil && int(probe.GRPC.Port) == w.TargetPort()) {
				return true
			}
		}
	}
	return slices.ContainsFunc(names, httpName.MatchString)
}

var httpName = regexp.MustCompile(`(?i)(^|[-/])(https?|http2|h2c|grpcs?|web|wss?)($|-)`)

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
	if err := w.way.ready(ctx); err != nil || w.streams() || !w.system.Reaches(w.workload) {
		return err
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
