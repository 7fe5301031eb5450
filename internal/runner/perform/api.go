package perform

import (
	"context"
	"fmt"
	"math"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var (
	replicasPath     = undo.Path{"spec", "replicas"}
	rollPath         = undo.Path{"spec", "template", "metadata", "annotations", rollAnnotation}
	deletionCostPath = undo.Path{"metadata", "annotations", corev1.PodDeletionCost}
)

func (r *Run) deleteTarget(ctx context.Context, _ faults.Step) (outcome, error) {
	return r.deletePod(ctx, r.Target)
}

func (r *Run) deletePod(ctx context.Context, pod *lines.Pod) (outcome, error) {
	return r.stamped(ctx, pod.Name, pod.Node, func() error {
		return r.scene.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(pod.UID))
	})
}

const rollAnnotation = "kubectl-lab/rolled"

// roll makes the template differ from what it is. Taking the annotation off again
// does that as well as a new value would, and it leaves a Deployment's revision
// history one ReplicaSet longer however many runs there are.
func (r *Run) roll(ctx context.Context, _ faults.Step) (outcome, error) {
	r.rolled = r.podsOf(faults.Replicas)
	return r.stamped(ctx, r.scene.Workload.Ref(), "", func() error { return Roll(ctx, r.scene.Claim, &r.scene.Workload.Controller) })
}

// Roll starts a rollout by marking the template, or by taking off the mark of the last one.
func Roll(ctx context.Context, claim *undo.Claim, w *workload.Controller) error {
	if undone, err := claim.Undo(ctx, ObjectOf(w), rollPath); undone || err != nil {
		return err
	}
	// The mark must differ from the template's own, which it has if it was copied from a cluster during a run.
	return claim.Set(ctx, ObjectOf(w), undo.Field{Path: rollPath, Value: w.Template.Annotations[rollAnnotation] + "true"})
}

func (r *Run) scale(ctx context.Context, step faults.Step) (outcome, error) {
	object, name := r.workloadObject(), r.scene.Workload.Ref()
	if step.On == faults.Dependency {
		object, name = r.dependency, "svc/"+r.scene.Dependency.Service
	}
	if step.On == faults.Dependency && !step.Undo {
		r.dependencyPods = r.podsOf(faults.Dependency) // a later cycle removes their successors
	}
	if step.On == faults.Replicas && r.scene.Workload.Kind != workload.StatefulSet {
		if err := r.markSurplus(ctx, !step.Undo); err != nil {
			return outcome{}, err
		}
	}
	return r.change(ctx, step, name, object, undo.Field{Path: replicasPath, Value: step.Count})
}

// markSurplus tells a ReplicaSet which pods to remove, or takes the marks off any that are left.
func (r *Run) markSurplus(ctx context.Context, mark bool) (err error) {
	for _, pod := range r.Dying {
		object := undo.Object{Kind: undo.Pod, Namespace: pod.Namespace, Name: pod.Name}
		if mark {
			err = r.scene.Claim.Set(ctx, object, undo.Field{Path: deletionCostPath, Value: strconv.Itoa(math.MinInt32)})
		} else {
			_, err = r.scene.Claim.Undo(ctx, object, deletionCostPath)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// change sets a field or, for a step that undoes, puts it back.
func (r *Run) change(ctx context.Context, step faults.Step, name string, object undo.Object, field undo.Field) (outcome, error) {
	return r.stamped(ctx, name, "", func() error {
		if step.Undo {
			_, err := r.scene.Claim.Undo(ctx, object, field.Path)
			return err
		}
		return r.scene.Claim.Set(ctx, object, field)
	})
}

func (r *Run) replaceRestarted(ctx context.Context, _ faults.Step) (outcome, error) {
	var restarted []*lines.Pod
	for _, pod := range r.podsOf(faults.Replicas) {
		for _, before := range r.replicas {
			if before.UID == pod.UID && restarts(pod) > restarts(before) {
				restarted = append(restarted, pod)
			}
		}
	}
	return r.replace(ctx, restarted)
}

// replace deletes pods, and returns once the view shows it, so that it cannot be taken for rest.
func (r *Run) replace(ctx context.Context, pods []*lines.Pod) (outcome, error) {
	var all outcome
	for _, pod := range pods {
		result, err := r.deletePod(ctx, pod)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return all, fmt.Errorf("delete pod %s: %w", pod.Name, err)
		}
		all.acts = append(all.acts, result.acts...)
	}
	return all, r.awaitDeleting(ctx, pods)
}

func restarts(pod *lines.Pod) int {
	total := 0
	for _, container := range pod.Containers {
		total += container.Restarts
	}
	return total
}
