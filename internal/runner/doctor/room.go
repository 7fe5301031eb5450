package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

const (
	// roomLimit bounds the wait for terminating pods: a few default grace periods.
	roomLimit = 90 * time.Second
	// accountLimit bounds the wait for a new namespace's default service account.
	accountLimit = 30 * time.Second

	roomRemedy = "delete some pods, lower their requests, or give the engine more CPUs and memory"
)

// AwaitRoom returns once pods of these specs would fit on the nodes. It waits, for a
// bounded time, only for room that terminating pods still hold. The namespace must exist.
func AwaitRoom(ctx context.Context, cluster *kube.Cluster, namespace string, specs []corev1.PodSpec, progress func(string)) error {
	wanted, err := admit(ctx, cluster, namespace, specs)
	if err != nil {
		return err
	}
	told := false
	return kube.Await(ctx, roomLimit, func(ctx context.Context) (string, error) {
		now, later, err := measureRoom(ctx, cluster, wanted)
		switch {
		case err != nil || now == "":
			return "", err
		case later != "":
			return "", errors.New(later + ": " + roomRemedy)
		case !told:
			told = true
			progress("Waiting for terminating pods to make room")
		}
		return now + ", while terminating pods hold the rest", nil
	})
}

// admit returns the pods as admission would leave them, with any overhead, defaults and sidecars.
func admit(ctx context.Context, cluster *kube.Cluster, namespace string, specs []corev1.PodSpec) ([]corev1.Pod, error) {
	var admitted []corev1.Pod
	for _, spec := range specs {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: spec.Containers[0].Name + "-"}, Spec: spec}
		err := kube.Await(ctx, accountLimit, func(ctx context.Context) (string, error) {
			created, err := cluster.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "error looking up service account") {
				return err.Error(), nil
			}
			if err == nil {
				admitted = append(admitted, *created)
			}
			return "", err
		})
		if err != nil {
			return nil, fmt.Errorf("the cluster would not admit the %s pod in namespace %s: %w", spec.Containers[0].Name, namespace, err)
		}
	}
	return admitted, nil
}

// measureRoom returns the shortage now, and the one that is left once terminating pods have gone.
func measureRoom(ctx context.Context, cluster *kube.Cluster, wanted []corev1.Pod) (now, later string, err error) {
	nodes, err := cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", "", fmt.Errorf("list nodes: %w", err)
	}
	pods, err := cluster.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", "", fmt.Errorf("list pods: %w", err)
	}
	now = shortage(nodes.Items, pods.Items, wanted)
	staying := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	return now, shortage(nodes.Items, staying, wanted), nil
}

func (e *exam) checkRoom(ctx context.Context) []Finding {
	if err := labparts.EnsureNamespace(ctx, e.cluster); err != nil {
		return failed(err)
	}
	installed, err := e.cluster.Client.CoreV1().Pods(labparts.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labparts.RoleLabel})
	if err != nil {
		return failed(err)
	}
	wanted, err := admit(ctx, e.cluster, labparts.Namespace, defaultRun(e.cluster.Nodes, installed.Items))
	if err != nil {
		return failed(err)
	}
	now, later, err := measureRoom(ctx, e.cluster, wanted)
	switch {
	case err != nil:
		return failed(err)
	case now == "":
		return []Finding{good("%d more pods fit, as a run with the built-in server needs", len(wanted))}
	case later == "":
		return []Finding{warning(now, fmt.Sprintf("terminating pods hold the rest, and a run waits up to %s for them", roomLimit))}
	}
	return []Finding{failure(later, roomRemedy)}
}

// defaultRun lists the pods that a run with the built-in server would add to those installed.
func defaultRun(nodes []corev1.Node, installed []corev1.Pod) []corev1.PodSpec {
	var specs []corev1.PodSpec
	add := func(role, node string) {
		if slices.ContainsFunc(installed, func(pod corev1.Pod) bool {
			return pod.Labels[labparts.RoleLabel] == role && pod.Spec.NodeName == node
		}) {
			return
		}
		spec := labparts.PodSpec("labd", role) // a dry run needs no real image
		spec.NodeName = node
		specs = append(specs, spec)
	}
	for i := range nodes {
		add(labparts.RoleAgent, nodes[i].Name)
		add(labparts.RoleClient, nodes[i].Name)
	}
	if i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return kube.IsControlPlane(&node) }); i >= 0 {
		add(labparts.RoleWatcher, nodes[i].Name)
	}
	for range cell.DefaultServer().Replicas + 1 { // a replacement starts while the old pod terminates
		specs = append(specs, labparts.PodSpec("labd", labparts.RoleServer))
	}
	return specs
}
