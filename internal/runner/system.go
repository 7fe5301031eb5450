package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/topology"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// membersRestIn is how long a workload that has just been found gets to come to rest.
const membersRestIn = 10 * time.Second

// Discover sends a cell's traffic with no fault, and returns the system that it reaches. The cell's fault is not carried out.
func (s *Session) Discover(ctx context.Context, c cell.Cell, options Options) (*record.System, error) {
	if c.Spec.Workload == nil {
		return nil, errors.New("the built-in server is no system: name a workload or an entry")
	}
	if err := c.Validate(); err != nil {
		return nil, err
	}
	stage := s.newStage(c, options)
	err := stage.deploy(ctx)
	if err == nil {
		err = stage.despiteLosses(ctx, func(ctx context.Context) error {
			if err := stage.focus(ctx, false); err != nil {
				return err
			}
			return stage.survey(ctx)
		})
	}
	if err = errors.Join(err, stage.clear(ctx)); err != nil {
		return nil, err
	}
	return &stage.system.Record, nil
}

// survey runs the control, and finds the system from it.
func (s *stage) survey(ctx context.Context) (err error) {
	defer func() { s.proven = err == nil }()
	if s.discovered {
		return errors.Join(s.way.learn(ctx), s.awaitMembers(ctx))
	}
	if err := (control{s}).run(ctx); err != nil || s.builtIn() {
		return err
	}
	return s.discover(ctx)
}

// findSystem finds the workloads behind the entry. With no traffic, those are the ones that are known beforehand.
func (s *stage) findSystem(ctx context.Context, traffic topology.Traffic) error {
	if s.builtIn() {
		return nil
	}
	system, err := topology.Discover(ctx, s.session.cluster.Client, s.course.entry, s.named(), traffic)
	if err == nil { // the survey is repeated after a lost part, with the system so far
		s.system = system
	}
	return err
}

// named lists the workloads that the cell names.
func (s *stage) named() []*workload.Workload {
	if s.dependency == nil {
		return []*workload.Workload{s.workload}
	}
	return []*workload.Workload{s.workload, s.dependency}
}

// discover widens what is observed to all that the traffic so far has reached.
func (s *stage) discover(ctx context.Context) error {
	// The calls within a pod are seen only once it is known, and then take traffic of their own.
	unseen := s.unseenCalls()
	if err := s.widen(ctx); err != nil {
		return err
	}
	if s.unseenCalls() > unseen {
		s.feed.view.Read(func(state *observed.State) { state.Heard = &observed.Heard{} })
		if _, err := s.settleAfter(ctx, max(controlFor, s.timeForTraffic()), "the lab is finding the system behind the entry"); err != nil {
			return err
		}
		if err := s.widen(ctx); err != nil {
			return err
		}
	}
	s.discovered = true
	s.feed.view.Read(func(state *observed.State) { state.Heard = nil })
	if reached := s.system.Record.Reached(); !s.system.Reaches(s.workload) && len(reached) > 0 && !topology.IsDNS(s.workload.Service) {
		s.report(fmt.Sprintf("no request has reached %s so far, only %s: check --path and the Host", s.workload.Ref(), strings.Join(reached, ", ")))
	} else if len(reached) > 1 {
		s.report("the requests reach " + strings.Join(reached, ", "))
	}
	return errors.Join(s.followSystem(ctx), s.awaitMembers(ctx))
}

// unseenCalls counts the members whose calls show only once the agents have been told of them.
func (s *stage) unseenCalls() (count int) {
	for _, w := range s.system.Members {
		if spec := &w.Template.Spec; spec.HostNetwork || len(workload.RunningContainers(spec)) > 1 {
			count++
		}
	}
	return count
}

func (s *stage) widen(ctx context.Context) error {
	if err := s.flushCalls(ctx); err != nil {
		return err
	}
	var traffic topology.Traffic
	s.feed.view.Read(func(state *observed.State) { traffic = topology.Traffic(*state.Heard) })
	if err := s.findSystem(ctx, traffic); err != nil {
		return err
	}
	if err := s.session.watchAPI(ctx, s.scopes()); err != nil {
		return err
	}
	return s.followSystem(ctx)
}

// followSystem keeps the agents told of the system as it is now known.
func (s *stage) followSystem(ctx context.Context) error {
	if s.system == nil {
		return nil
	}
	plan := hopsPlan{}
	for _, f := range s.system.Frontends {
		if at := f.Address(); at.Addr().Is4() && at.String() != address(s.course.frontend.ClusterIP, s.course.frontend.Port) {
			plan.services = append(plan.services, at)
		}
	}
	if s.discovered {
		plan.strangers = s.system.Addresses
	}
	for _, c := range s.clients {
		// Unless they go through a proxy, the clients' own lines tell all of their hop.
		if ip, err := netip.ParseAddr(c.pod.Status.PodIP); err == nil {
			plan.strangers = slices.DeleteFunc(slices.Clone(plan.strangers), func(other netip.Addr) bool { return other == ip })
			if s.course.entry.Service == s.workload.Service {
				plan.strangers = append(plan.strangers, ip)
			}
		}
	}
	plan.podNetworks = s.podNetworks()
	if s.hops.Swap(&plan) == nil {
		return keepTold(ctx, s, wire.FollowHops, s.hopsOn)
	}
	_, err := tell(ctx, s, wire.FollowHops, s.hopsOn)
	return err
}

func (s *stage) podNetworks() (networks []netip.Prefix) {
	for _, node := range s.session.cluster.Nodes {
		for _, cidr := range node.Spec.PodCIDRs {
			if network, err := netip.ParsePrefix(cidr); err == nil {
				networks = append(networks, network)
			}
		}
	}
	return networks
}

// hopsPlan is the part of the agents' orders that does not change with the pods.
type hopsPlan struct {
	services    []netip.AddrPort
	strangers   []netip.Addr
	podNetworks []netip.Prefix
}

func (s *stage) hopsOn(state *observed.State, node string) wire.Hops {
	plan := s.hops.Load()
	order := wire.Hops{Services: plan.services}
	watched := map[netip.Addr]bool{}
	for _, pod := range state.All() {
		ip, err := netip.ParseAddr(pod.IP)
		if err != nil || pod.Node != node || observed.Ended(pod) {
			continue
		}
		watched[ip] = true
		running := slices.IndexFunc(pod.Containers, func(c lines.Container) bool { return c.State == "running" })
		// A mesh's sidecar takes the pod's calls over loopback under other addresses.
		meshed := slices.ContainsFunc(pod.Containers, func(c lines.Container) bool { return c.Name == mesh.ProxyContainer })
		switch {
		case s.session.isNode(pod.IP):
			order.Callers.Node, order.Callers.PodNetworks = ip, plan.podNetworks
		case len(pod.Containers) > 1 && running >= 0 && !meshed:
			order.Within = append(order.Within, containerOf(pod, pod.Containers[running]))
		}
	}
	order.Callers.Ignore = slices.DeleteFunc(slices.Clone(plan.strangers), func(ip netip.Addr) bool { return watched[ip] })
	return order
}

func (s *Session) isNode(ip string) bool {
	for _, node := range s.cluster.Nodes {
		for _, own := range node.Status.Addresses {
			if own.Address == ip {
				return true
			}
		}
	}
	return false
}

// flushCalls returns once every call that has begun has a line.
func (s *stage) flushCalls(ctx context.Context) error {
	if s.system == nil {
		return nil
	}
	_, err := callAll(ctx, s.session.system.Agents, wire.FlushCalls, wire.None{})
	return err
}

// awaitMembers chooses the members for which runs will wait. One that is unwell with no fault would keep every run waiting.
func (s *stage) awaitMembers(ctx context.Context) error {
	r := s.rest()
	r.members = slices.DeleteFunc(slices.Clone(s.system.Members), func(w *workload.Workload) bool { return w == s.workload })
	unwell := func(state *observed.State, w *workload.Workload) string {
		return cmp.Or(missingOwnPods(state, w), r.staleRoutesOf(state, w))
	}
	if err := passable(s.await(ctx, membersRestIn, func(state *observed.State) string { return r.missingMembers(state, unwell) })); err != nil {
		return err
	}
	s.members = slices.DeleteFunc(r.members, func(w *workload.Workload) bool {
		var missing string
		if s.feed.view.Read(func(state *observed.State) { missing = unwell(state, w) }); missing != "" {
			s.report(fmt.Sprintf("the runs will not wait for %s, which is not at rest with no fault: %s", w.Ref(), missing))
		}
		return missing != ""
	})
	return s.learnPace(ctx)
}

func (r rest) missingMembers(state *observed.State, check func(*observed.State, *workload.Workload) string) string {
	for _, w := range r.members {
		if missing := check(state, w); missing != "" {
			return missing
		}
	}
	return ""
}

// missingOwnPods takes any number of replicas, since a release or an autoscaler may change it.
func missingOwnPods(state *observed.State, w *workload.Workload) string {
	return missingPods(state, w, len(livePods(state, w)))
}

func (r rest) staleRoutesOf(state *observed.State, w *workload.Workload) string {
	service := address(w.Service.Spec.ClusterIP, int(w.Port.Port))
	for _, node := range r.nodes {
		if routes := state.Routes[observed.Route{Node: node, Service: service}]; routes != nil && !routesFit(state, w, node, routes.Backends) {
			return fmt.Sprintf("node %s routes svc/%s to %v, and the ready endpoints are %v", node, w.Service.Name, routes.Backends, readyBackends(sliceOf(state, w)))
		}
	}
	return ""
}
