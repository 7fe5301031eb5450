package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
)

// findPools tells the clients where to find the pods, if they pick them for themselves.
func (e *Experiment) findPools(ctx context.Context) (err error) {
	clients, w := e.cell.Spec.Clients, e.workload
	switch {
	case clients.DNS:
		// DNS gives the pods' addresses, so the Service's own port means nothing. The last dot spares a search.
		e.discovery = &wire.Discovery{Pools: []wire.Scope{w.Scope()}, DNS: address(HostOf(w.Service)+".", w.TargetPort())}
	case clients.Route != nil:
		if e.discovery, err = workload.ResolveRule(ctx, e.session.cluster.Client, w.Namespace, clients.Route, w); err != nil {
			return err
		}
		return e.grantWatch(ctx)
	}
	return nil
}

// grantWatch lets the clients watch the EndpointSlices of their pools' namespaces.
// The lab's namespace owns the roles, so that they go with it even if the plugin is killed.
func (e *Experiment) grantWatch(ctx context.Context) error {
	cluster := e.session.cluster
	owner, err := cluster.Client.CoreV1().Namespaces().Get(ctx, e.namespace, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read namespace %s: %w", e.namespace, err)
	}
	for _, pool := range e.discovery.Pools {
		meta := labparts.Meta(pool.Namespace, e.namespace)
		meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: owner.Name, UID: owner.UID}}
		err := cluster.Apply(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{labparts.WatchEndpoints}}, &rbacv1.RoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: e.namespace, Name: "default"}},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// revokeWatch is ahead of the garbage collector, which catches whatever fails here.
func (e *Experiment) revokeWatch(ctx context.Context) {
	if e.discovery == nil || e.discovery.Rule == nil {
		return
	}
	rbac := e.session.cluster.Client.RbacV1()
	for _, pool := range e.discovery.Pools {
		_ = rbac.RoleBindings(pool.Namespace).Delete(ctx, e.namespace, metav1.DeleteOptions{})
		_ = rbac.Roles(pool.Namespace).Delete(ctx, e.namespace, metav1.DeleteOptions{})
	}
}

// anyPod returns the address of a ready pod.
func (e *Experiment) anyPod() (found string) {
	e.feed.view.Read(func(state *observed.State) { found = cmp.Or(readyBackends(sliceOf(state, e.workload))...) })
	return found
}

// resolveEvery is how long a new channel gets to show that DNS has caught up with the pods.
const resolveEvery = 2 * time.Second

// awaitResolved gives each gRPC client that uses DNS a new channel, until that knows exactly the ready pods.
// Every run so begins just after a resolution, which is the worst case: grpc-go makes no other for 30 s.
func (e *Experiment) awaitResolved(ctx context.Context) error {
	if !e.cell.Spec.Clients.DNS {
		return nil
	}
	r := e.rest()
	for deadline := time.Now().Add(e.patience()); ; {
		since, err := e.session.now(ctx)
		if err != nil {
			return err
		}
		if _, err := callAll(ctx, e.clientConns(), wire.Reconnect, wire.None{}); err != nil {
			return err
		}
		err = e.await(ctx, resolveEvery+e.timeForTraffic(), func(state *observed.State) string {
			for _, node := range r.nodes {
				if pool := r.routesOf(state, node); pool == nil || pool.T < since {
					return fmt.Sprintf("the client on node %s has no answer from DNS for %s", node, e.discovery.DNS)
				}
			}
			return r.staleRoutes(state)
		})
		if err == nil {
			// A stale answer may have failed requests. For a workload that fails anyway, the control says why.
			return passable(e.await(ctx, resolveEvery+e.cell.Spec.Clients.Timeout.Std(), r.missingTraffic))
		}
		if !errors.Is(err, errNoRest) || time.Now().After(deadline) {
			return err
		}
	}
}
