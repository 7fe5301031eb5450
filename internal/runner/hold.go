package runner

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// releaseLimit allows for a slow path, whose requests in flight must end before the client can tell.
const releaseLimit = 70 * time.Second

// holds keeps a slow request open on each dying pod, to see whether a pod that stops finishes
// it. After a preStop sleep no new request comes, so nothing else would show that.
type holds struct {
	stage   *stage
	client  *wire.Conn
	pods    []heldPod
	since   float64
	cancel  context.CancelFunc
	waiting sync.WaitGroup
}

type heldPod struct {
	*lines.Pod
	// container is the one that serves the request.
	container string
	order     wire.Holding
}

// hold opens the requests, and releases each at its pod's stop signal.
func (s *stage) hold(ctx context.Context, since float64, dying []*lines.Pod) (*holds, error) {
	h := &holds{stage: s, client: s.clients[0].conn, pods: s.holdable(dying), since: since}
	var watching context.Context
	watching, h.cancel = context.WithCancel(ctx)
	defer wait.Begin(ctx, orderLimit, "a client is opening a slow request on each pod that may stop").End()
	var opening errgroup.Group
	for _, pod := range h.pods {
		opening.Go(func() error {
			if _, err := wire.Call(ctx, h.client, wire.Hold, pod.order); err != nil {
				return fmt.Errorf("hold a request on pod %s: %w", pod.Name, err)
			}
			return nil
		})
	}
	if err := opening.Wait(); err != nil {
		return h, err
	}
	for _, pod := range h.pods {
		h.waiting.Go(func() { h.releaseWhenDue(ctx, watching, pod) })
	}
	return h, nil
}

// holdable returns those of the dying pods whose port takes a request that can be held.
func (s *stage) holdable(dying []*lines.Pod) (pods []heldPod) {
	traffic := s.traffic(0)
	s.feed.view.Read(func(state *observed.State) {
		for _, w := range s.system.Members {
			as, can := s.heldAs(w, traffic)
			for _, pod := range livePods(state, w) {
				port := cmp.Or(endpointOf(sliceOf(state, w), pod), &lines.Endpoint{Port: w.TargetPort()}).Port
				if can && port != 0 && s.dialsDirectly(pod) && slices.ContainsFunc(dying, func(other *lines.Pod) bool { return other.UID == pod.UID }) {
					order := wire.Holding{Pod: pod.Name, Address: address(pod.IP, port), As: as, Relays: s.callsAny(w, dying)}
					order.Intercepted = w.Container != mesh.ProxyContainer && slices.ContainsFunc(pod.Containers, func(c lines.Container) bool { return c.Name == mesh.ProxyContainer })
					if w != s.workload {
						order.Workload = w.Namespace + "/" + w.Ref()
					}
					pods = append(pods, heldPod{pod, w.Container, order})
				}
			}
		}
	})
	return pods
}

// dialsDirectly reports whether a request to a pod's address is sure to get there. Only the pods' networks bypass a client's sidecar.
func (s *stage) dialsDirectly(pod *lines.Pod) bool {
	ip, _ := netip.ParseAddr(pod.IP) // no network contains an invalid one
	return !s.course.sidecars || slices.ContainsFunc(s.podNetworks(), func(network netip.Prefix) bool { return network.Contains(ip) })
}

// callsAny reports whether a workload's requests lead, by any hops, to another that has one of the pods.
func (s *stage) callsAny(w *workload.Workload, pods []*lines.Pod) bool {
	reached := []record.Party{{Namespace: w.Namespace, Workload: w.Ref()}}
	for i := 0; i < len(reached); i++ {
		for _, hop := range s.system.Record.Hops {
			if hop.From == reached[i] && !hop.Within && !slices.Contains(reached, hop.To) {
				reached = append(reached, hop.To)
			}
		}
	}
	return slices.ContainsFunc(pods, func(pod *lines.Pod) bool {
		return slices.Contains(reached[1:], record.Party{Namespace: pod.Namespace, Workload: pod.Owner})
	})
}

// heldAs returns the traffic of which a workload's held request is made, or nil if that is the clients' own as the subject takes it.
func (s *stage) heldAs(w *workload.Workload, traffic wire.Traffic) (_ *wire.Traffic, can bool) {
	if w == s.workload {
		return nil, !s.course.unheld
	}
	protocol, tls := w.Speaks()
	own, clients := traffic.Direct().Clients, &traffic.Clients
	switch entry := s.course.entry.Service; {
	case w.Namespace == entry.Namespace && w.Service.Name == entry.Name:
	case protocol == cell.TCP:
		return nil, false
	case clients.Protocol.Traits().PlainHTTP && protocol != cell.GRPC:
		clients.Protocol, clients.TLS = cmp.Or(protocol, cell.HTTP1), tls
	default: // the user's request means nothing to it
		traffic = wire.Traffic{Address: traffic.Address, Host: HostOf(w.Service), Clients: cell.Clients{Protocol: cmp.Or(protocol, cell.HTTP1), TLS: tls, Path: "/", Timeout: clients.Timeout}}
		return &traffic, true
	}
	if traffic.Behind = nil; clients.Protocol == own.Protocol && clients.TLS == own.TLS {
		return nil, true
	}
	return &traffic, true
}

func (h *holds) releaseWhenDue(ctx, watching context.Context, pod heldPod) {
	var signal *float64
	err := h.stage.feed.view.Await(watching, func(state *observed.State) (due bool) {
		signal, due = h.due(state, pod)
		return due
	})
	if err == nil {
		// Once begun, the release is worth its line even if the run is ending.
		release, cancel := context.WithTimeout(ctx, releaseLimit)
		defer cancel()
		_, _ = wire.Call(release, h.client, wire.Release, wire.Releasing{Pod: pod.Name, Signal: signal}) // no line reads as not tested
	}
}

// due returns the stamp of the pod's stop signal, if it has had one, and whether to release its request.
func (h *holds) due(state *observed.State, held heldPod) (signalled *float64, due bool) {
	pod := state.Pods[observed.Name{Namespace: held.Namespace, Name: held.Name}]
	gone := pod == nil || pod.UID != held.UID // a StatefulSet reuses names
	if signal := state.Signals[lines.Process{Pod: held.Name, Container: held.container}]; signal != nil && signal.T >= h.since && (gone || pod.Deleting) {
		return &signal.T, true
	}
	return nil, gone
}

// finish waits for the releases under way. Call it before the run ends.
func (h *holds) finish(ctx context.Context) {
	if h != nil {
		defer wait.Begin(ctx, releaseLimit, "a slow request on a stopping pod has not ended").End()
		h.cancel()
		h.waiting.Wait()
	}
}

// dropRest lets go of the pods that never stopped. Call it after the run, which their lines are no part of.
func (h *holds) dropRest(ctx context.Context) {
	if h == nil {
		return
	}
	for _, pod := range h.pods {
		_, _ = wire.Call(ctx, h.client, wire.Release, wire.Releasing{Pod: pod.Name}) // most are gone already
	}
}
