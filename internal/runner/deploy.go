package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/doctor"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// deploy brings up the clients, and the built-in server if the cell has it, and waits for the workload.
func (e *Experiment) deploy(ctx context.Context) (err error) {
	if !e.builtIn() {
		// A mistake in the command shows before anything is created.
		if err := e.find(ctx); err != nil {
			return err
		}
	}
	if e.plan, err = Plan(e.cell, e.workload); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{e.chooseMesh, e.createNamespace, e.logAccess} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := e.awaitRoom(ctx); err != nil {
		return err
	}
	if e.builtIn() {
		e.report("starting the built-in server and the clients in namespace " + e.namespace)
		deployed, err := e.deployBuiltIn(ctx)
		if err != nil {
			return err
		}
		if err := e.resolve(ctx, deployed); err != nil {
			return err
		}
	} else {
		e.report(fmt.Sprintf("starting the clients for %s, through %s", e.workload.Ref(), e.way()))
	}
	if err := e.findPools(ctx); err != nil {
		return err
	}
	if err := e.createClients(ctx); err != nil {
		return err
	}
	if err := e.attachClients(ctx); err != nil {
		return err
	}
	return e.awaitWorkloads(ctx)
}

func (e *Experiment) awaitRoom(ctx context.Context) error {
	var pods []corev1.PodSpec
	for _, node := range e.session.cluster.Nodes {
		pods = append(pods, e.clientSpec(node.Name))
	}
	if e.builtIn() {
		pods = append(pods, slices.Repeat([]corev1.PodSpec{labparts.PodSpec(e.session.image, labparts.RoleServer)}, e.cell.Spec.Server.Replicas)...)
	}
	return doctor.AwaitRoom(ctx, e.session.cluster, e.namespace, pods, e.report)
}

func (e *Experiment) resolve(ctx context.Context, want cell.Workload) (err error) {
	cluster := e.session.cluster
	if e.workload, err = workload.ResolveFor(ctx, cluster.Client, cluster.Namespace, want, e.cell.Spec.Clients); err != nil {
		return err
	}
	if want.Dependency != "" {
		e.dependency, err = workload.ResolveDependency(ctx, cluster.Client, e.workload.Namespace, want.Dependency)
	}
	return err
}

func (e *Experiment) awaitWorkloads(ctx context.Context) error {
	controllers := []*workload.Controller{&e.workload.Controller}
	if e.dependency != nil {
		controllers = append(controllers, &e.dependency.Controller)
	}
	return workload.AwaitAll(ctx, e.session.cluster.Client, controllers, e.readyTimeout(), e.report)
}

// Install applies the manifests of a user's workload and waits for them. It returns the
// workload with its namespace, which the manifests may have chosen, and no manifests.
func (s *Session) Install(ctx context.Context, w cell.Workload, set manifest.Set) (cell.Workload, error) {
	namespace := cmp.Or(w.Namespace, s.cluster.Namespace)
	w.Namespace, w.Manifests = cmp.Or(set.NamespaceOf(w.Ref), namespace), nil
	return w, set.Apply(ctx, s.cluster, namespace, ReadyTimeout(w), s.progress)
}

// find resolves the user's workload, once its manifests are in.
func (e *Experiment) find(ctx context.Context) (err error) {
	want, set := *e.cell.Spec.Workload, e.options.Manifests
	if set == nil {
		if set, err = manifest.Read(want.Manifests, nil); err != nil {
			return err
		}
	}
	installed, err := e.session.Install(ctx, want, set)
	if err != nil {
		return err
	}
	want.Namespace = installed.Namespace
	e.cell.Spec.Workload = &want
	if err := e.resolve(ctx, want); err != nil {
		return err
	}
	if err := e.findRoute(ctx); err != nil {
		return err
	}
	return e.awaitWorkloads(ctx)
}

func (e *Experiment) namespaceObject() undo.Object {
	return undo.Object{Kind: undo.NamespaceKind, Name: e.namespace}
}

func (e *Experiment) createNamespace(ctx context.Context) error {
	e.namespace = "kubectl-lab-" + rand.String(5)
	if err := e.session.claim.Creating(ctx, e.namespaceObject()); err != nil {
		return err
	}
	cluster := e.session.cluster
	// Admission refuses pods until the namespace has this account, and its controller takes a moment.
	return cluster.Apply(ctx, e.ownNamespace(), &corev1.ServiceAccount{ObjectMeta: labparts.Meta(e.namespace, "default")})
}

// focus turns the watcher and the agents to this experiment and starts its traffic, in place of any other's.
func (e *Experiment) focus(ctx context.Context) error {
	s := e.session
	if other := s.focus.Load(); other == e {
		return nil
	} else if other != nil {
		other.blur()
		if _, err := callAll(ctx, other.clientConns(), wire.Pause, wire.None{}); err != nil {
			return err
		}
	}
	// Stop the old watches first, so that none of their lines reaches this view.
	if err := s.watch(ctx, nil, wire.Service{}); err != nil {
		return err
	}
	e.feed.view.Reset()
	s.focus.Store(e)
	scopes := []wire.Scope{e.workload.Scope()}
	if e.cell.Spec.Autoscales() {
		scopes[0].Autoscaled = string(e.workload.Kind) + "/" + e.workload.Name
	}
	if e.dependency != nil {
		scopes = append(scopes, e.dependency.Scope())
	}
	if err := s.watch(ctx, append(scopes, e.ztunnelScopes()...), e.frontend()); err != nil {
		return err
	}

	tracking, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var trackers sync.WaitGroup
	for _, node := range s.nodeNames() {
		trackers.Go(func() { e.track(tracking, node) })
		trackers.Go(func() { e.followArrivals(tracking, node) })
	}
	e.unfocus = func() {
		cancel()
		trackers.Wait()
	}
	if err := e.startTaps(ctx, tracking, &trackers); err != nil {
		return err
	}
	return e.startTraffic(ctx)
}

func (e *Experiment) blur() {
	e.unfocus()
	e.session.focus.CompareAndSwap(e, nil)
}

func (e *Experiment) frontend() wire.Service {
	if e.discovery != nil {
		return wire.Service{Bypassed: true, Metered: e.cell.Spec.Autoscales()}
	}
	return wire.Service{ClusterIP: e.workload.Service.Spec.ClusterIP, Port: int(e.workload.Port.Port), Metered: e.cell.Spec.Autoscales()}
}

func (s *Session) watch(ctx context.Context, scopes []wire.Scope, service wire.Service) error {
	if _, err := callAll(ctx, map[string]*wire.Conn{"of the watcher": s.system.Watcher}, wire.Watch, scopes); err != nil {
		return err
	}
	_, err := callAll(ctx, s.system.Agents, wire.Observe, service)
	return err
}

// startTraffic waits for the routes first: a connect that finds none would leave a stale entry, or a long back-off.
func (e *Experiment) startTraffic(ctx context.Context) error {
	missing := e.rest().missingRoutes
	if e.discovery != nil {
		missing = e.rest().missingEndpoints // the clients learn of the pods only once they have started
	}
	if err := e.await(ctx, e.readyTimeout(), missing); err != nil {
		return err
	}
	if err := e.lookUpMethod(ctx); err != nil {
		return err
	}
	traffic := map[string]wire.Traffic{}
	for i, c := range e.clients {
		traffic[c.node()] = e.traffic(i)
	}
	_, err := callEach(ctx, orderLimit, e.clientConns(), wire.Start, func(node string) wire.Traffic { return traffic[node] })
	return err
}

// errNoRest marks a wait for rest that ran out.
var errNoRest = errors.New("the workload did not come to rest")

// await waits until nothing is missing. After limit, the error says what still was.
func (e *Experiment) await(ctx context.Context, limit time.Duration, missing func(*observed.State) string) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var last string
	err := e.feed.view.Await(bounded, func(state *observed.State) bool {
		last = missing(state)
		return last == ""
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w in %s: %s", errNoRest, limit, last)
	}
	return err
}

// tearDown removes what the experiment has put into the cluster, even after ctx has ended.
func (e *Experiment) tearDown(ctx context.Context) error {
	return errors.Join(e.removeNamespace(ctx), e.restoreZtunnel(ctx), e.putBack(ctx))
}

func (e *Experiment) removeNamespace(ctx context.Context) error {
	interrupted := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	if e.session.focus.Load() == e {
		e.clearKeys(ctx)
		e.blur()
		quick, cancel := context.WithTimeout(ctx, 3*time.Second)
		_ = e.flushHandshakes(quick)                    // or they expire in two minutes
		_ = e.session.watch(quick, nil, wire.Service{}) // the agents also stop by themselves
		cancel()
	}
	for _, c := range e.clients {
		if c.conn != nil {
			c.conn.Close()
		}
	}
	if e.namespace == "" {
		return nil
	}
	e.emptyNamespace(ctx)
	e.revokeWatch(ctx)
	if _, err := e.session.claim.Undo(ctx, e.namespaceObject()); err != nil || !interrupted {
		return err
	}
	return e.awaitNamespaceGone(ctx)
}

// emptyNamespace is ahead of the namespace controller, which starts five seconds
// later: its changes to the Services would fall into the next cell's first run.
func (e *Experiment) emptyNamespace(ctx context.Context) {
	client, now := e.session.cluster.Client, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}
	// The namespace's deletion catches whatever fails here.
	for _, name := range []string{cell.ServerName, redisName} {
		_ = client.CoreV1().Services(e.namespace).Delete(ctx, name, metav1.DeleteOptions{})
	}
	_ = client.AppsV1().Deployments(e.namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	_ = client.AppsV1().ReplicaSets(e.namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	_ = client.CoreV1().ReplicationControllers(e.namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	_ = client.CoreV1().Pods(e.namespace).DeleteCollection(ctx, now, metav1.ListOptions{})
}

// awaitNamespaceGone lets someone who interrupted the lab see that nothing is left.
func (e *Experiment) awaitNamespaceGone(ctx context.Context) error {
	e.report("removing namespace " + e.namespace)
	return kube.Await(ctx, time.Minute, func(ctx context.Context) (string, error) {
		_, err := e.session.cluster.Client.CoreV1().Namespaces().Get(ctx, e.namespace, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return "", nil
		}
		return "namespace " + e.namespace + " is still being deleted", err
	})
}
