package perform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/endpoints"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	evictEvery = 500 * time.Millisecond
	// budgetLag is how long a budget may take to count pods that are already ready.
	budgetLag = 5 * time.Second
)

var cordoned = undo.Field{Path: undo.Path{"spec", "unschedulable"}, Value: true}

// evictable reports whether kubectl drain takes the pods of a workload. It leaves those of a
// DaemonSet, and without --force those that nothing would replace, such as the lab's clients.
func evictable(owner string) bool {
	return !strings.HasPrefix(owner, "ds/") && !strings.HasPrefix(owner, "pod/")
}

// castDrain chooses the node, and the pods of the system that must leave it.
func (r *Run) castDrain(index int) error {
	spec, whom := r.plan.Spec, "a replica of "+r.scene.Workload.Ref()
	movable := only(r.system, func(pod *lines.Pod) bool { return evictable(pod.Owner) && !observed.Ended(pod) })
	candidates := r.replicas
	if spec.WholeNode {
		candidates, whom = movable, "a pod of the system"
	}
	nodes := slices.DeleteFunc(slices.Clone(r.workers), func(node string) bool {
		return node != cmp.Or(spec.Node, node) || len(on(node, candidates)) == 0
	})
	if len(nodes) == 0 {
		return fmt.Errorf("%s needs %s on %s, and there is none", spec.Kind, whom, cmp.Or(spec.Node, "a worker node"))
	}
	r.Drain = &record.Drain{Node: nodes[max(index, 0)%len(nodes)]}
	r.Dying = on(r.Drain.Node, candidates)
	// Only the laws of the built-in server need a target to go by.
	if replicas := on(r.Drain.Node, r.replicas); len(replicas) > 0 && (!spec.WholeNode || r.scene.Spec.Workload == nil) {
		r.Target = replicas[max(index, 0)/len(nodes)%len(replicas)]
	}
	for _, pod := range on(r.Drain.Node, r.system) {
		if !slices.Contains(r.Dying, pod) && !strings.HasPrefix(pod.Owner, "ds/") && !observed.Ended(pod) {
			r.Drain.Stayed = append(r.Drain.Stayed, pod.Name)
		}
	}
	return nil
}

func (r *Run) cordon(ctx context.Context, step faults.Step) (outcome, error) {
	return r.change(ctx, step, r.Drain.Node, undo.Object{Kind: undo.Node, Name: r.Drain.Node}, cordoned)
}

// livePods lists the cluster's pods that have not ended, as lines, and names those that fit on no node.
func (r *Run) livePods(ctx context.Context) (pods []*lines.Pod, unplaced map[string]bool, _ error) {
	list, err := r.scene.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("list the pods: %w", err)
	}
	unplaced = map[string]bool{}
	for i := range list.Items {
		pod := &list.Items[i]
		pods = append(pods, &lines.Pod{
			Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID), Owner: endpoints.OwnerOf(pod), Node: pod.Spec.NodeName,
			Phase: string(pod.Status.Phase), Ready: kube.PodReady(pod), Deleting: pod.DeletionTimestamp != nil,
		})
		unplaced[string(pod.UID)] = slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
		})
	}
	return slices.DeleteFunc(pods, observed.Ended), unplaced, nil
}

// evict asks for every eviction without waiting for the pods to go, and again for those that were refused, as kubectl drain does.
// A budget that refuses while nothing starts or stops will never allow it.
func (r *Run) evict(ctx context.Context, step faults.Step) (all outcome, _ error) {
	before, _, err := r.livePods(ctx)
	if err != nil {
		return all, err
	}
	left := r.Dying
	if step.On == faults.Tenants {
		left = only(on(r.Drain.Node, before), func(pod *lines.Pod) bool { return evictable(pod.Owner) })
	}
	waiting := wait.Begin(ctx, r.scene.Patience, "the API server has not answered every eviction")
	defer waiting.End()
	for moved := time.Now(); ; {
		acts, refusals, err := r.evictAll(ctx, left)
		all.acts = append(all.acts, acts...)
		if left = only(left, func(pod *lines.Pod) bool { return refusals[pod] != "" }); err != nil || len(left) == 0 {
			return all, err
		}
		why := fmt.Sprintf("pod %s may not be evicted: %s", left[0].Name, refusals[left[0]])
		waiting.Because(why)
		now, unplaced, err := r.livePods(ctx)
		if err != nil {
			return all, err
		}
		if slices.ContainsFunc(now, func(pod *lines.Pod) bool {
			near := slices.ContainsFunc(left, func(other *lines.Pod) bool { return other.Namespace == pod.Namespace })
			return near && (pod.Deleting || !pod.Ready && !unplaced[pod.UID] && withUID(before, pod.UID) == nil)
		}) {
			moved = time.Now()
		} else if time.Since(moved) > budgetLag {
			return r.blocked(ctx, step, all, left, why)
		}
		if err := wait.For(ctx, evictEvery); err != nil {
			return all, fmt.Errorf("%w: %s", err, why)
		}
	}
}

// evictAll asks for the evictions side by side.
func (r *Run) evictAll(ctx context.Context, pods []*lines.Pod) (acts []lines.Act, refusals map[*lines.Pod]string, _ error) {
	refusals = map[*lines.Pod]string{}
	var mu sync.Mutex
	var group errgroup.Group
	for _, pod := range pods {
		group.Go(func() error {
			result, refusal, err := r.evictPod(ctx, pod)
			if err != nil {
				return fmt.Errorf("evict pod %s: %w", pod.Name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			acts, refusals[pod] = append(acts, result.acts...), refusal
			return nil
		})
	}
	err := group.Wait()
	return acts, refusals, err
}

// evictPod returns the reason for which the API server refused, if it did.
func (r *Run) evictPod(ctx context.Context, pod *lines.Pod) (_ outcome, refusal string, _ error) {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(pod.UID),
	}
	result, err := r.stamped(ctx, pod.Name, pod.Node, func() error {
		// The client would otherwise sleep through the Retry-After of a refusal by itself.
		return r.scene.Client.CoreV1().RESTClient().Post().MaxRetries(0).
			Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").Body(eviction).Do(ctx).Error()
	})
	switch cause, budgeted := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); {
	case budgeted:
		return result, cause.Message, nil
	case apierrors.IsTooManyRequests(err), err != nil && strings.Contains(err.Error(), "more than one PodDisruptionBudget"):
		return result, strings.TrimSuffix(err.Error(), "."), nil
	case apierrors.IsNotFound(err), apierrors.IsConflict(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return result, "", nil // it is going by itself
	}
	return result, "", err
}

// blocked ends a drain that cannot end. That is a finding about a whole node, and otherwise leaves nothing to measure.
func (r *Run) blocked(ctx context.Context, step faults.Step, so outcome, left []*lines.Pod, why string) (outcome, error) {
	if step.On != faults.Tenants {
		return so, fmt.Errorf("%s, with no replica on its way, so a real drain would hang too: add a replica or loosen the PodDisruptionBudget", why)
	}
	r.Drain.Blocked = why
	r.Dying = only(r.Dying, func(pod *lines.Pod) bool { return withUID(left, pod.UID) == nil })
	if len(so.acts) > 0 {
		return so, nil
	}
	return r.stamped(ctx, r.Drain.Node, r.Drain.Node, func() error { return nil }) // a run needs the stamp of its fault
}

// awaitMoved holds the cordon until the scheduler has decided on every successor.
// One that fits nowhere else, because of its volume say, comes back after the uncordon.
func (r *Run) awaitMoved(ctx context.Context, step faults.Step) (outcome, error) {
	result, err := r.awaitGone(ctx, step)
	if err == nil {
		r.Drain.Unplaced, err = r.awaitSuccessors(ctx, r.Dying)
	}
	return result, err
}

// awaitSuccessors waits until the workloads of some pods that were deleted have as many on nodes as at rest.
// It gives up on a workload with a pod that fits on no node, and names that pod.
func (r *Run) awaitSuccessors(ctx context.Context, deleted []*lines.Pod) (stuck []string, _ error) {
	waiting := wait.Begin(ctx, r.scene.Patience, "the scheduler has not placed every successor")
	defer waiting.End()
	for {
		pods, unplaced, err := r.livePods(ctx)
		if err != nil {
			return nil, err
		}
		stuck = nil
		lacking := only(deleted, func(former *lines.Pod) bool {
			alike := func(pod *lines.Pod) bool {
				return ownerOf(pod) == ownerOf(former) && !pod.Deleting && !observed.Ended(pod)
			}
			now := only(pods, alike)
			if i := slices.IndexFunc(now, func(pod *lines.Pod) bool { return unplaced[pod.UID] }); i >= 0 {
				stuck = append(stuck, now[i].Name)
				return false
			}
			return !strings.HasPrefix(former.Owner, "job/") && len(now)-len(on("", now)) < len(only(r.system, alike))
		})
		if len(lacking) == 0 {
			slices.Sort(stuck)
			return slices.Compact(stuck), nil
		}
		why := "no successor has been placed for " + namesOf(lacking)
		waiting.Because(why)
		if err := wait.For(ctx, pollEvery); err != nil {
			return nil, fmt.Errorf("%w: %s", err, why)
		}
	}
}

// rebalance moves the successors back to the drained node, so that the next run does not drain one that holds every pod.
func (r *Run) rebalance(ctx context.Context, _ faults.Step) (_ outcome, err error) {
	var strays []*lines.Pod
	r.scene.View.Read(func(state *observed.State) {
		strays = only(state.All(), func(pod *lines.Pod) bool {
			evicted := slices.ContainsFunc(r.Dying, func(former *lines.Pod) bool { return ownerOf(former) == ownerOf(pod) })
			return evicted && r.before(pod) == nil && !pod.Deleting && pod.Node != "" && pod.Node != r.Drain.Node
		})
	})
	if len(strays) == 0 {
		return outcome{}, nil
	}
	defer wait.Begin(ctx, wait.NoLimit, "the lab is moving pods back to node "+r.Drain.Node).End()
	for _, name := range r.workers {
		if name == r.Drain.Node {
			continue
		}
		node := undo.Object{Kind: undo.Node, Name: name}
		defer func() {
			_, undoErr := r.scene.Claim.Undo(context.WithoutCancel(ctx), node, cordoned.Path)
			err = errors.Join(err, undoErr)
		}()
		if err := r.scene.Claim.Set(ctx, node, cordoned); err != nil {
			return outcome{}, err
		}
	}
	result, err := r.replace(ctx, strays)
	if err == nil {
		_, err = r.awaitSuccessors(ctx, strays)
	}
	return result, err
}
