package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
)

const (
	// examineEvery spares the API server: a diagnosis takes several calls.
	examineEvery = 2 * time.Second
	// lastingFor gives an operator or a hook the time to remove an obstacle.
	lastingFor = 10 * time.Second
	// remindEvery is how often a long wait says what it is waiting for.
	remindEvery = 15 * time.Second
)

// AwaitReady waits until the controller has rolled out and all its pods are ready,
// and updates Replicas, which a DaemonSet learns only then.
func (c *Controller) AwaitReady(ctx context.Context, client kubernetes.Interface, limit time.Duration, progress func(string)) error {
	return AwaitAll(ctx, client, []*Controller{c}, limit, progress)
}

// AwaitAll is AwaitReady for several controllers. It gives up early, with the cause,
// when one has a pod that cannot start: the others may well be waiting for that.
func AwaitAll(ctx context.Context, client kubernetes.Interface, controllers []*Controller, limit time.Duration, progress func(string)) error {
	var found obstacle
	examined, reminded, hopeful := time.Now(), time.Now(), time.Now()
	return kube.Await(ctx, limit, func(ctx context.Context) (string, error) {
		unready, err := unreadyOf(ctx, client, controllers)
		if err != nil || len(unready) == 0 {
			return "", err
		}
		if found.why == "" || time.Since(examined) > examineEvery {
			for _, c := range unready {
				if found = c.obstacle(ctx, client); found.lasting {
					break
				}
			}
			examined = time.Now()
		}
		switch {
		case !found.lasting:
			hopeful = time.Now()
		case time.Since(hopeful) > lastingFor:
			return "", errors.New(found.why)
		}
		if time.Since(reminded) > remindEvery {
			progress("waiting: " + found.why)
			reminded = time.Now()
		}
		return found.why, nil
	})
}

func unreadyOf(ctx context.Context, client kubernetes.Interface, controllers []*Controller) ([]*Controller, error) {
	var unready []*Controller
	for _, c := range controllers {
		status, err := c.status(ctx, client)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", c.Ref(), err)
		}
		c.Replicas, c.Selector = int(status.wanted), status.selector
		if !status.current || status.ready != status.wanted {
			unready = append(unready, c)
		}
	}
	return unready, nil
}

// obstacle says why the controller is not ready.
func (c *Controller) obstacle(ctx context.Context, client kubernetes.Interface) obstacle {
	pods, _ := c.Pods(ctx, client) // unreadyOf reports a failing API
	for i := range pods {
		if pod := &pods[i]; !kube.PodReady(pod) && pod.DeletionTimestamp == nil {
			found := examine(ctx, client, pod).diagnose()
			found.why = fmt.Sprintf("pod %s of %s is not ready: %s", pod.Name, c.Ref(), found.why)
			return found
		}
	}
	if refusal := warningsOf(ctx, client, c.Namespace, "reason=FailedCreate", c.Name)["FailedCreate"]; refusal != "" && len(pods) < c.Replicas {
		return obstacle{fmt.Sprintf("the pods of %s are refused: %s", c.Ref(), refusal), true}
	}
	return obstacle{why: c.Ref() + " is still rolling out"}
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
	current  bool
	selector map[string]string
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
		return rollout{wanted, s.Status.ReadyReplicas, s.Status.ObservedGeneration >= s.Generation && (byHand || s.Status.UpdatedReplicas == wanted),
			Flatten(s.Spec.Selector, s.Spec.Template.Labels)}, nil
	case ReplicaSet:
		r, err := apps.ReplicaSets(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
		if err != nil {
			return rollout{}, err
		}
		return rollout{ptr.Deref(r.Spec.Replicas, 1), r.Status.ReadyReplicas, r.Status.ObservedGeneration >= r.Generation,
			Flatten(r.Spec.Selector, r.Spec.Template.Labels)}, nil
	case ReplicationController:
		r, err := client.CoreV1().ReplicationControllers(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
		if err != nil {
			return rollout{}, err
		}
		return rollout{ptr.Deref(r.Spec.Replicas, 1), r.Status.ReadyReplicas, r.Status.ObservedGeneration >= r.Generation, r.Spec.Selector}, nil
	case DaemonSet:
		d, err := apps.DaemonSets(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
		if err != nil {
			return rollout{}, err
		}
		byHand := d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
		wanted := d.Status.DesiredNumberScheduled
		return rollout{wanted, d.Status.NumberReady, d.Status.ObservedGeneration >= d.Generation && (byHand || d.Status.UpdatedNumberScheduled == wanted),
			Flatten(d.Spec.Selector, d.Spec.Template.Labels)}, nil
	}
	d, err := apps.Deployments(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
	if err != nil {
		return rollout{}, err
	}
	wanted := ptr.Deref(d.Spec.Replicas, 1)
	rolled := d.Spec.Paused || d.Status.UpdatedReplicas == wanted && d.Status.Replicas == wanted
	return rollout{wanted, d.Status.ReadyReplicas, d.Status.ObservedGeneration >= d.Generation && rolled,
		Flatten(d.Spec.Selector, d.Spec.Template.Labels)}, nil
}
