package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/entrypoint"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/topology"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/doctor"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/requestfile"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/traits"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// stage is what a cell has in the cluster: the workload, the clients, and the way between them.
type stage struct {
	session *Session
	cell    cell.Cell
	options Options
	plan    faults.Plan
	traits  traits.Fault
	feed    *feed

	namespace namespace
	// home is the namespace that the user works in. An entry may lead to a workload in another.
	home       string
	workload   *workload.Workload
	dependency *workload.Workload // nil without one
	// system is nil for the built-in server. It is whole once discovered, and members are then the others in it that rest waits for.
	// Until then, that is only the dependency.
	system     *topology.System
	discovered bool
	members    []*workload.Workload
	// proven says that the traffic has passed a control.
	proven bool
	// hops is nil while the agents follow none.
	hops    atomic.Pointer[hopsPlan]
	clients fleet
	mesh    membership
	way     way
	course  course
	// ceiling bounds the rate until the control has reached the cell's, and is zero after that.
	ceiling float64
	// pace is that of the slowest workload for which the runs wait.
	pace workload.Pace
	// performers are the clients as the fault knows them, by node. It shares the map, and so follows a replacement.
	performers map[string]perform.Client
	payload    requestfile.Payload
	// grpc is nil unless the cell names a gRPC method.
	grpc *wire.GRPCCall
	// followers is nil until the stage first has the session's focus.
	followers *followers
}

func (s *Session) newStage(c cell.Cell, options Options) *stage {
	return &stage{
		session: s, cell: c, options: options, traits: c.Spec.Traits(), feed: newFeed(),
		namespace: namespace{session: s}, performers: map[string]perform.Client{}, ceiling: safeRate,
	}
}

func (s *stage) builtIn() bool { return s.cell.Spec.Workload == nil }

func (s *stage) readyTimeout() time.Duration {
	return ReadyTimeout(*cmp.Or(s.cell.Spec.Workload, &cell.Workload{}))
}

// ReadyTimeout bounds each wait for a user's workload to be ready.
func ReadyTimeout(w cell.Workload) time.Duration {
	return cmp.Or(w.ReadyTimeout.Std(), defaultReadyTimeout)
}

// patience bounds a wait for the workload to come to rest after a fault, in which every pod may use its grace and its minReadySeconds.
func (s *stage) patience() time.Duration {
	return s.readyTimeout() + time.Duration(s.workload.Replicas)*(s.workload.Subject(nil).Grace+s.workload.MinReady).Std()
}

// report tells the user of a step outside the runs.
func (s *stage) report(message string) {
	if s.options.Label != "" {
		message = s.options.Label + ": " + message
	}
	s.session.progress(message)
}

// deploy brings up the clients, and the built-in server if the cell has it, and waits for the workload.
func (s *stage) deploy(ctx context.Context) (err error) {
	var route *entrypoint.Route
	if !s.builtIn() {
		// A mistake in the command shows before anything is created.
		if route, err = s.find(ctx); err != nil {
			return err
		}
		s.lint(ctx)
	} else if err := s.readPayload(ctx, s.session.cluster.Namespace); err != nil {
		return err
	}
	if s.plan, err = Plan(s.cell, s.workload); err != nil {
		return err
	}
	if err := s.chooseMesh(ctx); err != nil {
		return err
	}
	earlier, err := s.takeOver(ctx)
	if err != nil {
		return err
	}
	if earlier != nil {
		err = s.chooseWay(ctx, route)
	} else {
		err = s.build(ctx, route)
	}
	if err != nil {
		return err
	}
	if s.traits.RunsCommand() {
		if err := s.session.cluster.Apply(ctx, labparts.Keeper(s.namespace.name, s.session.image)); err != nil {
			return err
		}
	}
	if err := s.awaitWorkloads(ctx); err != nil {
		return err
	}
	return s.inheritSystem(ctx, earlier)
}

// build makes the lab's namespace and what runs in it.
func (s *stage) build(ctx context.Context, route *entrypoint.Route) error {
	if err := s.namespace.create(ctx, s.mesh); err != nil {
		return err
	}
	if err := s.awaitRoom(ctx); err != nil {
		return err
	}
	if s.builtIn() {
		if err := s.deployBuiltIn(ctx); err != nil {
			return err
		}
	}
	if err := s.chooseWay(ctx, route); err != nil {
		return err
	}
	if !s.builtIn() {
		s.report(fmt.Sprintf("starting the clients for %s, through %s", s.workload.Ref(), s.course.name))
	}
	return s.startClients(ctx)
}

func (s *stage) learnPace(ctx context.Context) error {
	var all []corev1.Pod
	for _, w := range slices.Concat(s.named(), s.members) {
		if w != s.workload && w != s.dependency && topology.IsDNS(w.Service) {
			continue // it is in every system, and its probes would double every wait
		}
		pods, err := w.Pods(ctx, s.session.cluster.Client)
		if err != nil {
			return err
		}
		all = append(all, pods...)
	}
	s.pace = workload.PaceOf(all)
	return nil
}

func (s *stage) awaitRoom(ctx context.Context) error {
	var pods []corev1.PodSpec
	for _, node := range s.session.cluster.Nodes {
		pods = append(pods, s.clientSpec(node.Name))
	}
	if s.builtIn() {
		pods = append(pods, slices.Repeat([]corev1.PodSpec{labparts.PodSpec(s.session.image, labparts.RoleServer)}, s.cell.Spec.Server.Replicas)...)
	}
	return doctor.AwaitRoom(ctx, s.session.cluster, s.namespace.name, pods, s.report)
}

func (s *stage) resolve(ctx context.Context, want cell.Workload) (err error) {
	cluster := s.session.cluster
	if s.workload, err = workload.ResolveFor(ctx, cluster.Client, cluster.Namespace, want, s.cell.Spec.Clients); err != nil {
		return err
	}
	if want.Dependency != "" {
		s.dependency, err = workload.ResolveDependency(ctx, cluster.Client, s.workload.Namespace, want.Dependency)
		s.members = []*workload.Workload{s.dependency}
	}
	return err
}

// lint notes the workload's findings for the record, and says them unless this cell is one of many, or the built-in server has its flaw on purpose.
func (s *stage) lint(ctx context.Context) {
	if err := s.workload.Lint(ctx, s.session.cluster.Client); err != nil {
		s.report(fmt.Sprintf("going on without lint's findings: %v", err))
	}
	if s.options.Check == nil && !s.options.Keep && s.cell.Spec.Server == nil {
		for _, f := range s.workload.Linted.Findings {
			s.report(fmt.Sprintf("lint finds %s: %s", f.Rule, f.Problem))
		}
	}
}

func (s *stage) awaitWorkloads(ctx context.Context) error {
	if s.discovered && s.traits.RunsCommand() {
		return nil // the fault has waited for those that the command left, which may be others
	}
	controllers := []*workload.Controller{&s.workload.Controller}
	for _, w := range s.members {
		controllers = append(controllers, &w.Controller)
	}
	return workload.AwaitAll(ctx, s.session.cluster.Client, controllers, s.readyTimeout())
}

// Install applies the manifests of a user's workload and waits for them. It returns the
// workload with its namespace, which the manifests may have chosen, and no manifests.
func (s *Session) Install(ctx context.Context, w cell.Workload, set manifest.Set) (cell.Workload, error) {
	namespace := cmp.Or(w.Namespace, s.cluster.Namespace)
	w.Namespace, w.Manifests = cmp.Or(set.NamespaceOf(cmp.Or(w.Ref, w.Via)), namespace), nil
	return w, set.Apply(ctx, s.cluster, namespace, ReadyTimeout(w), s.progress)
}

// find resolves the user's workload, once its manifests are in, and the proxy before it if the cell names one.
func (s *stage) find(ctx context.Context) (route *entrypoint.Route, err error) {
	want, set := *s.cell.Spec.Workload, s.options.Manifests
	if set == nil {
		if set, err = manifest.Read(want.Manifests, nil); err != nil {
			return nil, err
		}
	}
	installed, err := s.session.Install(ctx, want, set)
	if err != nil {
		return nil, err
	}
	s.home, want.Namespace = installed.Namespace, installed.Namespace
	if err := s.readPayload(ctx, s.home); err != nil {
		return nil, err
	}
	if want, err = Complete(ctx, s.session.cluster, want, s.routedAs()); err != nil {
		return nil, err
	}
	s.cell.Spec.Workload = &want
	if err := s.resolve(ctx, want); err != nil {
		return nil, err
	}
	if want.Via == "" {
		s.course.bypassed = s.session.Bypassed(ctx, s.workload)
	} else if route, err = routesTo(s.session.cluster, s.workload).Resolve(ctx, want.Via, s.routedAs()); err != nil {
		return nil, err
	} else if route.Own { // the workload is the first tier, and has nothing before it
		want.Via, want.Service, want.Port = "", route.Proxy.Name, fmt.Sprint(route.Port)
		return nil, cmp.Or(s.resolve(ctx, want), s.awaitWorkloads(ctx))
	}
	return route, s.awaitWorkloads(ctx)
}

// clear removes the clients and the built-in server, even after ctx has ended, unless the clients are to be kept.
func (s *stage) clear(ctx context.Context) error {
	interrupted := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	defer wait.Begin(ctx, cleanupLimit, "the lab is removing its clients").End()
	if s.session.focus.Load() == s {
		s.blur()
		s.way.leave(ctx)
		quick, cancel := context.WithTimeout(ctx, 3*time.Second)
		_ = s.flushHandshakes(quick)                    // or they expire in two minutes
		_ = s.session.watch(quick, nil, wire.Service{}) // the agents also stop by themselves
		cancel()
	}
	if s.options.Keep && !s.builtIn() && !interrupted && len(s.clients) > 0 {
		return s.keep(ctx)
	}
	s.clients.close()
	if s.namespace.name == "" {
		return nil
	}
	if err := s.namespace.remove(ctx); err != nil || !interrupted {
		return err
	}
	s.report("removing namespace " + s.namespace.name)
	return s.namespace.awaitGone(ctx)
}
