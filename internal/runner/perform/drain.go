package perform

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	evictEvery = 500 * time.Millisecond
	// budgetLag is how long a budget may take to count pods that are already ready.
	budgetLag = 5 * time.Second
)

var cordonPath = undo.Path{"spec", "unschedulable"}

func (r *Run) cordon(ctx context.Context, step faults.Step) (outcome, error) {
	node := undo.Object{Kind: undo.Node, Name: r.Target.Node}
	return r.change(ctx, step, node.Name, node, undo.Field{Path: cordonPath, Value: true})
}

// evict asks for each eviction in turn without waiting for the pod to go, as kubectl drain does.
func (r *Run) evict(ctx context.Context, _ faults.Step) (outcome, error) {
	var all outcome
	for i, pod := range r.Dying {
		result, err := r.evictOnceAllowed(ctx, pod, i == 0)
		if err != nil {
			return all, fmt.Errorf("evict pod %s: %w", pod.Name, err)
		}
		all.acts = append(all.acts, result.acts...)
	}
	return all, nil
}

// evictOnceAllowed waits for the pod's disruption budget. A budget that refuses
// while the workload is at rest will never allow it.
func (r *Run) evictOnceAllowed(ctx context.Context, pod *lines.Pod, atRest bool) (outcome, error) {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(pod.UID),
	}
	for began := time.Now(); ; {
		result, err := r.stamped(ctx, pod.Name, pod.Node, func() error {
			// The client would otherwise sleep through the Retry-After of a refusal by itself.
			return r.scene.Client.CoreV1().RESTClient().Post().MaxRetries(0).
				Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").Body(eviction).Do(ctx).Error()
		})
		if !apierrors.IsTooManyRequests(err) {
			return result, err
		}
		if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
			err = errors.New(cause.Message)
		}
		if atRest && time.Since(began) > budgetLag {
			return outcome{}, fmt.Errorf("%w, with every replica ready, so a real drain would hang too: add a replica or loosen the PodDisruptionBudget", err)
		}
		if waitErr := wait.For(ctx, evictEvery); waitErr != nil {
			return outcome{}, fmt.Errorf("%w: %w", waitErr, err)
		}
	}
}

// awaitMoved holds the cordon until the scheduler has decided on every successor.
// One that fits nowhere else, because of its volume say, comes back after the uncordon.
func (r *Run) awaitMoved(ctx context.Context, step faults.Step) (outcome, error) {
	result, err := r.awaitGone(ctx, step)
	if err != nil {
		return result, err
	}
	w := r.scene.Workload
	for {
		pods, err := r.scene.Client.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(w.Selector)})
		if err != nil {
			return result, err
		}
		if placed, stuck := countPlaced(pods.Items); placed >= w.Replicas || stuck {
			return result, nil
		}
		if err := wait.For(ctx, pollEvery); err != nil {
			return result, fmt.Errorf("%w: the evicted pods have no successors", err)
		}
	}
}

func countPlaced(pods []corev1.Pod) (placed int, stuck bool) {
	for _, pod := range pods {
		if pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil {
			placed++
		}
		for _, condition := range pod.Status.Conditions {
			stuck = stuck || condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse
		}
	}
	return placed, stuck
}

// rebalance keeps the next run from draining a node that holds every replica.
func (r *Run) rebalance(ctx context.Context, _ faults.Step) (outcome, error) {
	pods := only(r.podsOf(faults.Replicas), func(pod *lines.Pod) bool { return !pod.Deleting })
	if len(on(r.Target.Node, pods)) > 0 {
		return outcome{}, nil
	}
	crowded := only(pods, func(pod *lines.Pod) bool { return pod.Node != "" && len(on(pod.Node, pods)) > 1 })
	return r.replace(ctx, crowded[:min(len(crowded), 1)])
}
