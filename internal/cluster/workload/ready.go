package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

const (
	// examineEvery spares the API server: a diagnosis takes several calls.
	examineEvery = 2 * time.Second
	// lastingFor gives an operator or a hook the time to remove an obstacle.
	lastingFor = 10 * time.Second
)

// AwaitReady waits until the controller has rolled out and all its pods are ready,
// and updates Replicas, which a DaemonSet learns only then.
func (c *Controller) AwaitReady(ctx context.Context, client kubernetes.Interface, limit time.Duration) error {
	return AwaitAll(ctx, client, []*Controller{c}, limit)
}

// AwaitAll is AwaitReady for several controllers. It gives up early, with the cause,
// when one has a pod that cannot start: the others may well be waiting for that.
func AwaitAll(ctx context.Context, client kubernetes.Interface, controllers []*Controller, limit time.Duration) error {
	var found obstacle
	examined, hopeful := time.Now(), time.Now()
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
			return "", wait.GaveUp(found.why)
		}
		return found.why, nil
	})
}

// AwaitStopped is AwaitReady, and then waits for the pods that a rollout has left stopping.
func (c *Controller) AwaitStopped(ctx context.Context, client kubernetes.Interface, limit time.Duration) error {
	if err := c.AwaitReady(ctx, client, limit); err != nil {
		return err
	}
	grace := time.Duration(ptr.Deref(c.Template.Spec.TerminationGracePeriodSeconds, 0)) * time.Second
	return kube.Await(ctx, limit+grace, func(ctx context.Context) (string, error) {
		pods, err := c.Pods(ctx, client)
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
		if i < 0 {
			return "", err
		}
		return fmt.Sprintf("pod %s of %s is still stopping", pods[i].Name, c.Ref()), nil
	})
}

// AtRest reports whether the controller has rolled out, and has no pod that is stopping or not ready.
func (c *Controller) AtRest(ctx context.Context, client kubernetes.Interface) (bool, error) {
	now, err := c.Read(ctx, client)
	if err != nil || !now.Settled {
		return false, err
	}
	pods, err := c.Pods(ctx, client)
	return !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || !kube.PodReady(&pod) }), err
}

func unreadyOf(ctx context.Context, client kubernetes.Interface, controllers []*Controller) ([]*Controller, error) {
	var unready []*Controller
	for _, c := range controllers {
		now, err := c.Read(ctx, client)
		if err != nil {
			return nil, err
		}
		if c.Replicas, c.Selector = now.Replicas, now.Selector; !now.Settled {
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
