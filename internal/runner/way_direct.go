package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// direct is the way of clients that pick pods for themselves.
type direct struct{ throughService }

func newDirect(ctx context.Context, s *stage) (_ way, err error) {
	w, route := s.workload, s.cell.Spec.Clients.Route
	s.course.name, s.course.frontend = "their own view of the pods of svc/"+w.Service.Name, wire.Service{Bypassed: true}
	if route == nil {
		// DNS gives the pods' addresses, so the Service's own port means nothing. The last dot spares a search.
		s.course.discovery = &wire.Discovery{Pools: []wire.Scope{w.Scope()}, DNS: address(HostOf(w.Service)+".", w.TargetPort())}
	} else if s.course.discovery, err = workload.ResolveRule(ctx, s.session.cluster.Client, w.Namespace, route, w); err == nil {
		err = s.namespace.grantWatch(ctx, s.course.discovery.Pools)
	}
	return direct{throughService{s}}, err
}

// aim gives the address of a ready pod too, for what is no traffic.
func (w direct) aim(traffic wire.Traffic) wire.Traffic {
	w.feed.view.Read(func(state *observed.State) { traffic.Address = cmp.Or(readyBackends(sliceOf(state, w.workload))...) })
	traffic.Discovery = w.course.discovery
	return traffic
}

func (direct) follow(context.Context) error { return nil }

func (w direct) ready(ctx context.Context) error {
	if err := w.await(ctx, w.patience(), w.rest().missing); err != nil {
		return err
	}
	return w.learn(ctx)
}

// resolveEvery is how long a new channel gets to show that DNS has caught up with the pods.
const resolveEvery = 2 * time.Second

// learn gives each gRPC client that uses DNS a new channel, until that knows exactly the ready pods.
// Every run so begins just after a resolution, which is the worst case: grpc-go makes no other for 30 s.
func (w direct) learn(ctx context.Context) error {
	if !w.cell.Spec.Clients.DNS {
		return nil
	}
	r := w.rest()
	defer wait.Begin(ctx, w.patience(), "DNS has not caught up with the pods").End()
	for deadline := time.Now().Add(w.patience()); ; {
		since, err := w.session.now(ctx)
		if err != nil {
			return err
		}
		if _, err := callAll(ctx, w.clients.conns(), wire.Reconnect, wire.None{}); err != nil {
			return err
		}
		err = w.await(ctx, resolveEvery+w.timeForTraffic(), func(state *observed.State) string {
			for _, node := range r.nodes {
				if pool := r.routesOf(state, node); pool == nil || pool.T < since {
					return fmt.Sprintf("the client on node %s has no answer from DNS for %s", node, w.course.discovery.DNS)
				}
			}
			return r.staleRoutes(state)
		})
		if err == nil {
			// A stale answer may have failed requests. For a workload that fails anyway, the control says why.
			return passable(w.await(ctx, resolveEvery+w.cell.Spec.Clients.Timeout.Std(), r.missingTraffic))
		}
		if !errors.Is(err, errNoRest) || time.Now().After(deadline) {
			return err
		}
	}
}
