package perform

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const pollEvery = 100 * time.Millisecond

// await waits until pending has nothing to say. If ctx ends first, the error has its last word.
func (f *Fault) await(ctx context.Context, pending func(*observed.State) string) error {
	var what string
	waiting := wait.Begin(ctx, wait.NoLimit, "") // ctx has the limit
	defer waiting.End()
	err := f.scene.View.Await(ctx, func(state *observed.State) bool {
		what = pending(state)
		waiting.Because(what)
		return what == ""
	})
	if err != nil {
		return fmt.Errorf("%w: %s", err, what)
	}
	return nil
}

func (r *Run) awaitGone(ctx context.Context, step faults.Step) (outcome, error) {
	pods := r.Dying
	switch step.On {
	case faults.Dependency:
		pods = r.dependencyPods
	case faults.Replicas:
		pods = r.rolled
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	stuck := r.scene.Stillness.Watch()
	err := r.await(ctx, func(state *observed.State) string {
		left := only(pods, func(pod *lines.Pod) bool { return current(state, pod) != nil })
		if len(left) == 0 {
			return ""
		}
		if why := stuck(state); why != "" && step.On == faults.Replicas { // a rollout needs its new pods to be ready
			giveUp(wait.GaveUp(why))
		}
		what := "still there: " + namesOf(left)
		if unready := only(r.replicasIn(state), func(pod *lines.Pod) bool { return !pod.Ready && !pod.Deleting }); len(unready) > 0 {
			what += "; not ready: " + namesOf(unready)
		}
		return what
	})
	return outcome{detail: "gone: " + namesOf(pods)}, err
}

func (r *Run) awaitDeleting(ctx context.Context, pods []*lines.Pod) error {
	return r.await(ctx, func(state *observed.State) string {
		for _, pod := range pods {
			if now := current(state, pod); now != nil && !now.Deleting {
				return "the watcher has not seen the deletion of " + pod.Name
			}
		}
		return ""
	})
}

func (r *Run) awaitRestart(ctx context.Context, step faults.Step) (outcome, error) {
	var result outcome
	err := r.await(ctx, func(state *observed.State) string {
		switch now := current(state, r.Target); {
		case now == nil:
			result = outcome{missing: true, detail: r.Target.Name + " was deleted before it restarted"}
		case restarts(now) > restarts(r.Target) && step.Yields == faults.OOMKilled:
			result = outOfMemory(now, r.scene.Workload.Container)
		case restarts(now) > restarts(r.Target):
			result.detail = fmt.Sprintf("the restart count of %s went from %d to %d", now.Name, restarts(r.Target), restarts(now))
		default:
			return r.Target.Name + " has not restarted"
		}
		return ""
	})
	return result, err
}

// outOfMemory reads the kubelet's reason for a container's last exit.
func outOfMemory(pod *lines.Pod, container string) outcome {
	reason := "none"
	for _, status := range pod.Containers {
		if status.Name == container {
			reason = cmp.Or(status.Reason, reason)
		}
	}
	result := outcome{missing: reason != "OOMKilled", detail: fmt.Sprintf("container %s of %s restarted, and the reason for its exit is %s", container, pod.Name, reason)}
	if result.missing {
		result.detail += ": containerd at times hears of the exit before the OOM kill"
	}
	return result
}

func (r *Run) awaitReady(ctx context.Context, step faults.Step) (outcome, error) {
	return outcome{}, r.await(ctx, func(state *observed.State) string {
		if step.On == faults.Node {
			if node := state.Nodes[r.Target.Node]; node == nil || !node.Ready {
				return "node " + r.Target.Node + " is not ready"
			}
			return ""
		}
		ready := only(r.dependencyIn(state), func(pod *lines.Pod) bool { return pod.Ready && !pod.Deleting })
		if len(ready) < len(r.dependencyPods) {
			return fmt.Sprintf("%d of the dependency's %d pods are ready", len(ready), len(r.dependencyPods))
		}
		return ""
	})
}
