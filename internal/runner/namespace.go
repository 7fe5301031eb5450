package runner

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// namespace holds the clients and the built-in server.
type namespace struct {
	session *Session
	name    string // empty until it is created
	// granted are the namespaces in which the clients have a role.
	granted []string
}

var deleteSoon = metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}

func (n *namespace) object() undo.Object { return undo.Object{Kind: undo.NamespaceKind, Name: n.name} }

func (n *namespace) create(ctx context.Context, member membership) error {
	n.name = "kubectl-lab-" + rand.String(5)
	if err := n.session.claim.Creating(ctx, n.object()); err != nil {
		return err
	}
	cluster, own := n.session.cluster, labparts.NewNamespace(n.name)
	if member.Mode != "" {
		mesh.Enrol(own, member.Mode, member.revision)
	}
	// Admission refuses pods until the namespace has this account, and its controller takes a moment.
	if err := cluster.Apply(ctx, own, &corev1.ServiceAccount{ObjectMeta: labparts.Meta(n.name, "default")}); err != nil || member.Mode != mesh.Sidecar {
		return err
	}
	return mesh.LogAccess(ctx, cluster.Client, n.name)
}

// grantWatch lets the clients watch the EndpointSlices of their pools' namespaces.
// The lab's namespace owns the roles, so that they go with it even if the plugin is killed.
func (n *namespace) grantWatch(ctx context.Context, pools []wire.Scope) error {
	cluster := n.session.cluster
	owner, err := cluster.Client.CoreV1().Namespaces().Get(ctx, n.name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read namespace %s: %w", n.name, err)
	}
	for _, pool := range pools {
		n.granted = append(n.granted, pool.Namespace)
		meta := labparts.Meta(pool.Namespace, n.name)
		meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: owner.Name, UID: owner.UID}}
		err := cluster.Apply(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{labparts.WatchEndpoints}}, &rbacv1.RoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: n.name, Name: "default"}},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// remove is ahead of the namespace controller, which starts five seconds
// later: its changes to the Services would fall into the next cell's first run.
func (n *namespace) remove(ctx context.Context) error {
	client := n.session.cluster.Client
	// The namespace's deletion catches whatever fails here.
	for _, name := range []string{cell.ServerName, redisName} {
		_ = client.CoreV1().Services(n.name).Delete(ctx, name, metav1.DeleteOptions{})
	}
	_ = client.AppsV1().Deployments(n.name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	_ = client.AppsV1().ReplicaSets(n.name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	_ = client.CoreV1().ReplicationControllers(n.name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	_ = client.CoreV1().Pods(n.name).DeleteCollection(ctx, deleteSoon, metav1.ListOptions{})
	for _, granted := range n.granted {
		_ = client.RbacV1().RoleBindings(granted).Delete(ctx, n.name, metav1.DeleteOptions{})
		_ = client.RbacV1().Roles(granted).Delete(ctx, n.name, metav1.DeleteOptions{})
	}
	_, err := n.session.claim.Undo(ctx, n.object())
	return err
}

// awaitGone lets someone who interrupted the lab see that nothing is left.
func (n *namespace) awaitGone(ctx context.Context) error {
	return kube.Await(ctx, time.Minute, func(ctx context.Context) (string, error) {
		_, err := n.session.cluster.Client.CoreV1().Namespaces().Get(ctx, n.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return "", nil
		}
		return "namespace " + n.name + " is still being deleted", err
	})
}
