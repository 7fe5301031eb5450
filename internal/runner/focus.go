package runner

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// followers keep the agents told of a changing workload, while its stage has the session's focus.
type followers struct {
	life    context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (f *followers) start(follow func(life context.Context)) { f.running.Go(func() { follow(f.life) }) }

// focus turns the watcher and the agents to this stage and starts its traffic, in place of any other's.
// Unless the workload is still under a fault, the traffic waits for its routes.
func (s *stage) focus(ctx context.Context, underFault bool) error {
	session := s.session
	if other := session.focus.Load(); other == s {
		return nil
	} else if other != nil {
		other.blur()
		other.pause(ctx)
	}
	// Stop the old watches first, so that none of their lines reaches this view.
	if err := session.watch(ctx, nil, wire.Service{}); err != nil {
		return err
	}
	s.feed.view.Reset()
	s.hops.Store(nil)
	if s.system != nil && !s.discovered {
		s.feed.view.Read(func(state *observed.State) { state.Heard = &observed.Heard{} })
	}
	s.followers = &followers{}
	s.followers.life, s.followers.cancel = context.WithCancel(context.WithoutCancel(ctx))
	session.focus.Store(s)
	if err := session.watch(ctx, s.scopes(), s.course.frontend); err != nil {
		return err
	}
	if err := errors.Join(keepTold(ctx, s, wire.Track, s.containersOn), s.followSystem(ctx), s.way.follow(ctx)); err != nil {
		return err
	}
	return s.startTraffic(ctx, underFault)
}

func (s *stage) blur() {
	if s.session.focus.CompareAndSwap(s, nil) {
		s.followers.cancel()
		s.followers.running.Wait()
	}
}

// scopes are the pods and Services that the watcher follows.
func (s *stage) scopes() []wire.Scope {
	scopes := []wire.Scope{s.workload.Scope()}
	if s.system != nil {
		scopes = s.system.Scopes()
	} else if s.dependency != nil {
		scopes = append(scopes, s.dependency.Scope())
	}
	if w := s.workload; s.cell.Spec.Autoscales() {
		scopes = append(scopes, wire.Scope{Namespace: w.Namespace, Selector: w.Selector, Autoscaled: string(w.Kind) + "/" + w.Name})
	}
	if s.usesZtunnel() {
		scopes = append(scopes, wire.Scope{Namespace: s.mesh.Ztunnel.Namespace, Selector: s.mesh.Ztunnel.Spec.Selector.MatchLabels, Ztunnel: true})
	}
	return scopes
}

func (s *Session) watchAPI(ctx context.Context, scopes []wire.Scope) error {
	_, err := callAll(ctx, map[string]*wire.Conn{"of the watcher": s.system.Watcher}, wire.Watch, scopes)
	return err
}

func (s *Session) watch(ctx context.Context, scopes []wire.Scope, service wire.Service) error {
	if err := s.watchAPI(ctx, scopes); err != nil {
		return err
	}
	_, err := callAll(ctx, s.system.Agents, wire.Observe, service)
	return err
}

// startTraffic waits for the routes first: a connect that finds none would leave a stale entry, or a long back-off.
func (s *stage) startTraffic(ctx context.Context, underFault bool) error {
	missing := s.rest().missingRoutes
	if s.course.discovery != nil {
		missing = s.rest().missingEndpoints // the clients learn of the pods only once they have started
	}
	if !underFault {
		if err := s.await(ctx, s.readyTimeout(), missing); err != nil {
			return err
		}
	}
	if err := s.lookUpMethod(ctx); err != nil {
		return err
	}
	return s.send(ctx)
}

// send starts the clients' traffic anew.
func (s *stage) send(ctx context.Context) error {
	_, err := callEach(ctx, orderLimit, s.clients.conns(), wire.Start, func(node string) wire.Traffic {
		traffic := s.traffic(s.clients.index(node))
		traffic.Clients.Rate = s.rate()
		return traffic
	})
	return err
}

// keepTold gives each agent an order that depends on the state: now, and again whenever it changes.
// Each node has its own follower, so that a node which is cut off delays no other.
func keepTold[T any](ctx context.Context, s *stage, method wire.Method[T, wire.None], orderFor func(state *observed.State, node string) T) error {
	first, err := tell(ctx, s, method, orderFor)
	for node, told := range first {
		s.followers.start(func(life context.Context) {
			for s.feed.view.Await(life, func(state *observed.State) bool {
				before := told
				told = orderFor(state, node)
				return !reflect.DeepEqual(told, before)
			}) == nil {
				// A lost order costs lines of this run at most, and a fault that needs them says so.
				_, _ = wire.Call(life, s.session.system.Agents[node], method, told)
			}
		})
	}
	return err
}

// tell gives each agent an order that depends on the state, and returns the orders by node.
func tell[T any](ctx context.Context, s *stage, method wire.Method[T, wire.None], orderFor func(state *observed.State, node string) T) (map[string]T, error) {
	orders := map[string]T{}
	s.feed.view.Read(func(state *observed.State) {
		for node := range s.session.system.Agents {
			orders[node] = orderFor(state, node)
		}
	})
	_, err := callEach(ctx, orderLimit, s.session.system.Agents, method, func(node string) T { return orders[node] })
	return orders, err
}

// containersOn lists the containers on a node: the system's or, with the built-in server, the workload's.
func (s *stage) containersOn(state *observed.State, node string) (found []wire.Container) {
	pods := state.All()
	if s.builtIn() {
		pods = livePods(state, s.workload)
	}
	for _, pod := range pods {
		for _, status := range pod.Containers {
			if pod.Node == node && status.ID != "" && !observed.Ended(pod) {
				found = append(found, containerOf(pod, status))
			}
		}
	}
	return found
}

func containerOf(pod *lines.Pod, status lines.Container) wire.Container {
	return wire.Container{Namespace: pod.Namespace, Pod: pod.Name, PodUID: pod.UID, IP: pod.IP, Name: status.Name, ID: status.ID}
}
