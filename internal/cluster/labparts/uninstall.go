package labparts

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labimage"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

const removeLimit = 3 * time.Minute

var ownObjects = metav1.ListOptions{LabelSelector: ManagedByLabel + "=" + kube.FieldManager}

// Uninstall removes all that the lab has put into a cluster. Heal first: it refuses
// while an undo is stored, since that would be lost with the namespace.
func Uninstall(ctx context.Context, target *kube.Cluster) error {
	store, err := undo.NewStore(target.Config)
	if err != nil {
		return err
	}
	left, err := store.Entries(ctx)
	if err != nil {
		return err
	}
	if len(left) > 0 {
		return fmt.Errorf(`an undo is still stored (%s): run "kubectl lab heal" first`, left[0])
	}
	if err := deleteNamespaces(ctx, target); err != nil {
		return err
	}
	rbac := target.Client.RbacV1()
	for _, remove := range []func(context.Context, string, metav1.DeleteOptions) error{rbac.ClusterRoleBindings().Delete, rbac.ClusterRoles().Delete} {
		if err := remove(ctx, WatcherRBAC, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete the watcher's role: %w", err)
		}
	}
	nodes, err := kind.Nodes(target.Nodes)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if _, err := node.Output(ctx, "rm", "-rf", "--one-file-system", wire.NodeDir); err != nil {
			return fmt.Errorf("remove %s from node %s: %w", wire.NodeDir, node.Name, err)
		}
	}
	return labimage.Remove(ctx, target.Nodes)
}

// deleteNamespaces returns when they are gone, and with them every pod of the lab.
func deleteNamespaces(ctx context.Context, target *kube.Cluster) error {
	namespaces := target.Client.CoreV1().Namespaces()
	return kube.Await(ctx, removeLimit, func(ctx context.Context) (pending string, err error) {
		list, err := namespaces.List(ctx, ownObjects)
		if err != nil {
			return "", fmt.Errorf("list the lab's namespaces: %w", err)
		}
		for _, namespace := range list.Items {
			pending = "namespace " + namespace.Name + " is still being deleted"
			if namespace.DeletionTimestamp != nil {
				continue
			}
			if err := namespaces.Delete(ctx, namespace.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
				return "", fmt.Errorf("delete namespace %s: %w", namespace.Name, err)
			}
		}
		return pending, nil
	})
}
