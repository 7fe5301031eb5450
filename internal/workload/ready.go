package workload

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/kube"
)

// AwaitReady waits until the controller has rolled out and all its pods are ready,
// and updates Replicas, which a DaemonSet learns only then.
func (c *Controller) AwaitReady(ctx context.Context, client kubernetes.Interface, limit time.Duration) error {
	return kube.Await(ctx, limit, func(ctx context.Context) (string, error) {
		status, err := c.status(ctx, client)
		if err != nil {
			return "", fmt.Errorf("read %s: %w", c.Ref(), err)
		}
		if c.Replicas = int(status.wanted); status.current && status.wanted > 0 && status.ready == status.wanted {
			return "", nil
		}
		pods, err := c.Pods(ctx, client)
		if err != nil {
			return "", err
		}
		pending := fmt.Sprintf("%s has %d of %d pods ready", c.Ref(), status.ready, status.wanted)
		for i := range pods {
			if pod := &pods[i]; !kube.PodReady(pod) && pod.DeletionTimestamp == nil {
				return fmt.Sprintf("%s (pod %s: %s)", pending, pod.Name, kube.PodState(pod)), nil
			}
		}
		return pending, nil
	})
}

// Pods lists the controller's pods.
func (c *Controller) Pods(ctx context.Context, client kubernetes.Interface) ([]corev1.Pod, error) {
	pods, err := client.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(c.Selector).String()})
	if err != nil {
		return nil, fmt.Errorf("list the pods of %s: %w", c.Ref(), err)
	}
	return pods.Items, nil
}

// rollout is how far a controller has come.
type rollout struct {
	wanted, ready int32
	// current says that the counts are of the latest spec, and that no pod awaits an update.
	current bool
}

func (c *Controller) status(ctx context.Context, client kubernetes.Interface) (rollout, error) {
	apps := client.AppsV1()
	switch c.Kind {
	case StatefulSet:
		s, err := apps.StatefulSets(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
		if err != nil {
			return rollout{}, err
		}
		strategy := s.Spec.UpdateStrategy
		byHand := strategy.Type == appsv1.OnDeleteStatefulSetStrategyType ||
			strategy.RollingUpdate != nil && ptr.Deref(strategy.RollingUpdate.Partition, 0) > 0
		wanted := ptr.Deref(s.Spec.Replicas, 1)
		return rollout{wanted, s.Status.ReadyReplicas, s.Status.ObservedGeneration >= s.Generation && (byHand || s.Status.UpdatedReplicas == wanted)}, nil
	case DaemonSet:
		d, err := apps.DaemonSets(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
		if err != nil {
			return rollout{}, err
		}
		byHand := d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
		wanted := d.Status.DesiredNumberScheduled
		return rollout{wanted, d.Status.NumberReady, d.Status.ObservedGeneration >= d.Generation && (byHand || d.Status.UpdatedNumberScheduled == wanted)}, nil
	}
	d, err := apps.Deployments(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
	if err != nil {
		return rollout{}, err
	}
	wanted := ptr.Deref(d.Spec.Replicas, 1)
	rolled := d.Spec.Paused || d.Status.UpdatedReplicas == wanted && d.Status.Replicas == wanted
	return rollout{wanted, d.Status.ReadyReplicas, d.Status.ObservedGeneration >= d.Generation && rolled}, nil
}
