package runner

import (
	"context"
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/entrypoint"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/topology"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
)

// way is how traffic travels from the clients to the pods. A way that adds to another wraps it.
type way interface {
	// aim turns traffic for the workload's Service onto this way.
	aim(wire.Traffic) wire.Traffic
	// follow has the agents observe the way, for as long as the stage has the focus.
	follow(context.Context) error
	// learn waits until the way can carry the first traffic.
	learn(context.Context) error
	// ready waits for the rest in which a run starts.
	ready(context.Context) error
	// conclude adds the last lines to a run that has been observed, with the evidence that course.needs names.
	conclude(context.Context, record.Closing) error
	// leave takes away what the traffic has left in the workload.
	leave(context.Context)
}

// course holds the facts of a way, which each part of it fills in.
type course struct {
	// name says what the clients dial.
	name     string
	frontend wire.Service
	// entry is the Service that the clients dial, or whose pods they do.
	entry topology.Frontend
	// discovery is nil unless the clients pick pods for themselves.
	discovery *wire.Discovery
	// sidecars says that each client has one, and balanced that it picks a pod for each request, so that no connection is on one.
	sidecars, balanced bool
	// unheld says that no slow request can be held on a pod.
	unheld bool
	// needs names the evidence that the way adds to the fault's own. Quiet streams can give none of it.
	needs []string
	// remedy replaces the control's own advice.
	remedy string
	// bypassed names the routes through a proxy that the clients could have taken.
	bypassed []string
}

// chooseWay puts the way together. The route is nil without a proxy.
func (s *stage) chooseWay(ctx context.Context, route *entrypoint.Route) (err error) {
	w, clients := s.workload, s.cell.Spec.Clients
	s.way, s.course.name = throughService{s}, fmt.Sprintf("svc/%s port %d", w.Service.Name, w.Port.Port)
	s.course.frontend = wire.Service{ClusterIP: w.Service.Spec.ClusterIP, Port: int(w.Port.Port)}
	if s.course.entry = (topology.Frontend{Service: w.Service, Port: w.Port}); !s.course.entry.Address().IsValid() {
		s.course.frontend = wire.Service{Bypassed: true}
	}
	if s.mesh.Mode != "" {
		s.way = newThroughMesh(s)
	} else if clients.Direct() {
		s.way, err = newDirect(ctx, s)
	}
	if route != nil {
		s.way = newThroughProxy(s, route)
	}
	if clients.Protocol.Traits().Cache {
		s.way = newToCache(s)
	}
	s.course.frontend.Metered = s.cell.Spec.Autoscales()
	return err
}

// throughService is the plain way, on which each node's rules pick the pod.
type throughService struct{ *stage }

func (throughService) aim(traffic wire.Traffic) wire.Traffic          { return traffic }
func (throughService) learn(context.Context) error                    { return nil }
func (throughService) conclude(context.Context, record.Closing) error { return nil }
func (throughService) leave(context.Context)                          {}

func (w throughService) follow(ctx context.Context) error {
	if w.session.about.Dataplane != kind.Cilium {
		return nil
	}
	return w.tap(ctx, wire.TapConnects) // Cilium picks the pod in the client's socket
}

// tap has the agents follow the clients' sockets.
func (w throughService) tap(ctx context.Context, kind wire.TapKind) error {
	if w.session.about.Missing["listeners"] != "" { // the same tracepoint; the record says why
		return nil
	}
	_, err := callEach(ctx, orderLimit, w.session.system.Agents, wire.Tap, func(node string) []wire.Tapping {
		return []wire.Tapping{{Kind: kind, Container: w.clients[w.clients.index(node)].container()}}
	})
	return err
}

func (w throughService) ready(ctx context.Context) error {
	// Old handshakes would fail new connects on the same ports, and so put off the rest.
	if err := w.flushHandshakes(ctx); err != nil {
		return err
	}
	r, lead := w.rest(), millis(w.timeForTraffic())
	return w.await(ctx, w.patience(), func(state *observed.State) string {
		missing := r.missing(state)
		if missing == "" && state.Latest+lead < r.proxyIdleAt(state, w.session.about.MinSyncPeriod.Std()) {
			return "the Service's endpoints keep changing"
		}
		return missing
	})
}

func (s *stage) flushHandshakes(ctx context.Context) error {
	if s.course.frontend.Bypassed {
		return nil // an entry for a pod's own address leads nowhere else
	}
	if _, err := callAll(ctx, s.session.system.Agents, wire.FlushHandshakes, wire.None{}); err != nil {
		return fmt.Errorf("flush old handshakes: %w", err)
	}
	return nil
}
