package perform

import (
	"context"
	"errors"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// rolloutBeginsIn is how long after a command an operator or a GitOps controller may take to act on it.
const rolloutBeginsIn = 10 * time.Second

// Command is the user's own deploy, as a fault.
type Command interface {
	// Name is the program's, which may be recorded.
	Name() string
	// Run runs it for the workload of that namespace. Its error may be recorded too.
	Run(ctx context.Context, namespace string) error
}

func (r *Run) exec(ctx context.Context, _ faults.Step) (outcome, error) {
	command := r.scene.Command
	return r.stamped(ctx, command.Name(), "", func() error { return command.Run(ctx, r.scene.Workload.Namespace) })
}

// awaitRollout waits for whatever a command set off, which may replace some pods, all or none, and change their count.
func (r *Run) awaitRollout(ctx context.Context, step faults.Step) (outcome, error) {
	soon, cancel := context.WithTimeout(ctx, rolloutBeginsIn)
	defer cancel()
	err := r.scene.View.Await(soon, func(state *observed.State) bool {
		return len(r.leaving(state)) > 0 || len(r.replicasIn(state)) != len(r.replicas)
	})
	if err != nil && ctx.Err() != nil {
		return outcome{}, err
	}
	w := r.scene.Workload
	if err := w.AwaitReady(ctx, r.scene.Client, r.scene.Patience, func(string) {}); err != nil {
		return outcome{}, err
	}
	if r.ReplicasAfter = w.Replicas; w.Replicas == 0 {
		return outcome{}, errors.New("the command left " + w.Ref() + " with no replica")
	}
	// The clock's answer comes behind the watcher's lines so far.
	if _, err := r.scene.Now(ctx); err != nil {
		return outcome{}, err
	}
	r.scene.View.Read(func(state *observed.State) { r.rolled = r.leaving(state) })
	if len(r.rolled) == 0 {
		return outcome{missing: true, detail: "the command replaced no pod of " + w.Ref() + ": make it change the pod template in every run"}, nil
	}
	return r.awaitGone(ctx, step)
}

// leaving returns the replicas of the run's start that are being deleted or are gone.
func (r *Run) leaving(state *observed.State) []*lines.Pod {
	return only(r.replicas, func(pod *lines.Pod) bool {
		now := current(state, pod)
		return now == nil || now.Deleting
	})
}
