package perform

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// rolloutBeginsIn is how long after a command an operator or a GitOps controller may take to act on it.
	rolloutBeginsIn = 10 * time.Second
	// nextBeginsIn is how long it may take to go from one workload to the next.
	nextBeginsIn = 2 * time.Second
)

// Command is the user's own deploy, as a fault.
type Command interface {
	// Name is the program's, which may be recorded.
	Name() string
	// Run runs it with that namespace as its default. Its error may be recorded too.
	Run(ctx context.Context, namespace string) error
}

// release is what the cluster was like when a command began.
type release struct {
	began       float64
	controllers map[owner]*workload.Controller
}

// owner identifies a workload.
type owner struct{ namespace, ref string }

func ownerOf(pod *lines.Pod) owner { return owner{pod.Namespace, pod.Owner} }

func (r *Run) controllers(ctx context.Context) (map[owner]*workload.Controller, error) {
	all, err := workload.List(ctx, r.scene.Client, metav1.NamespaceAll)
	byOwner := map[owner]*workload.Controller{}
	for _, c := range all {
		byOwner[owner{c.Namespace, c.Ref()}] = c
	}
	return byOwner, err
}

func (r *Run) exec(ctx context.Context, _ faults.Step) (_ outcome, err error) {
	if r.release.controllers, err = r.controllers(ctx); err != nil {
		return outcome{}, err
	}
	if r.release.began, err = r.scene.Now(ctx); err != nil {
		return outcome{}, err
	}
	command := r.scene.Command
	return r.stamped(ctx, command.Name(), "", func() error { return command.Run(ctx, r.scene.Home) })
}

// awaitRollout waits for whatever a command set off, in any workload. That may replace some pods, all or none, and change their count.
func (r *Run) awaitRollout(ctx context.Context, _ faults.Step) (result outcome, _ error) {
	defer wait.Begin(ctx, wait.NoLimit, "what the command began has not ended").End()
	soon, cancel := context.WithTimeout(ctx, rolloutBeginsIn)
	defer cancel()
	_ = r.await(soon, func(state *observed.State) string {
		if result.detail = r.disturbance(state); result.detail == "" {
			return "the command has changed nothing in the system yet"
		}
		return ""
	})
	for busy := time.Now(); time.Since(busy) < nextBeginsIn; {
		waited, err := r.settle(ctx)
		if waited {
			busy = time.Now()
		}
		if err = cmp.Or(err, wait.For(ctx, nextBeginsIn/4)); err != nil {
			return outcome{}, err
		}
	}
	r.scene.View.Read(func(state *observed.State) { result.detail = cmp.Or(r.disturbance(state), result.detail) })
	if result.missing = result.detail == ""; result.missing && len(r.Outside) > 0 {
		result.detail = fmt.Sprintf("the command replaced no pod that the requests reach, only those of %s: send requests that get there", strings.Join(r.Outside, ", "))
	} else if result.missing {
		result.detail = "the command replaced no pod of the system, and did not disturb it otherwise: make it change something in every run"
	}
	return result, nil
}

// settle waits for the rollouts that are under way and for the system's pods, and reports whether it had to.
func (r *Run) settle(ctx context.Context) (waited bool, _ error) {
	rolling, err := r.rollouts(ctx)
	if err != nil {
		return false, err
	}
	if len(rolling) > 0 {
		return true, workload.AwaitAll(ctx, r.scene.Client, rolling, r.scene.Patience)
	}
	// The clock's answer comes behind the watcher's lines so far.
	if _, err := r.scene.Now(ctx); err != nil {
		return false, err
	}
	err = r.await(ctx, func(state *observed.State) string {
		pending := r.unsettled(state)
		waited = waited || pending != ""
		return pending
	})
	return waited, err
}

// rollouts returns the workloads that the command has left unsettled, and notes what else it has done to any.
func (r *Run) rollouts(ctx context.Context) (rolling []*workload.Controller, _ error) {
	controllers, err := r.controllers(ctx)
	if err != nil {
		return nil, err
	}
	w := r.scene.Workload
	// A release may move the traffic to another workload, and remove this one.
	w.Replicas = cmp.Or(controllers[owner{w.Namespace, w.Ref()}], &workload.Controller{}).Replicas
	r.ReplicasAfter = w.Replicas
	watched := map[owner]bool{}
	r.scene.View.Read(func(state *observed.State) {
		for _, pod := range slices.Concat(r.system, state.All()) {
			watched[ownerOf(pod)] = true
		}
	})
	for key, now := range controllers {
		before := r.release.controllers[key]
		if !now.Settled && (before == nil || now.Differs(before) || watched[key] && before.Settled) {
			rolling = append(rolling, now)
		}
		name := key.ref
		if key.namespace != r.scene.Home {
			name += " in " + key.namespace
		}
		if !watched[key] && before != nil && now.Differs(before) && !slices.Contains(r.Outside, name) {
			r.Outside = append(r.Outside, name)
		}
	}
	slices.Sort(r.Outside)
	return rolling, nil
}

// unsettled names a pod of the system that is stopping, or that has yet to be ready. One that was unwell before is none of the command's doing.
func (r *Run) unsettled(state *observed.State) string {
	for _, pod := range state.All() {
		switch before := r.before(pod); {
		case pod.Deleting && (before == nil || !before.Deleting):
			return fmt.Sprintf("pod %s is still terminating", pod.Name)
		case !pod.Ready && !observed.Ended(pod) && (before == nil || before.Ready):
			return fmt.Sprintf("pod %s is not ready", pod.Name)
		}
	}
	return ""
}

// disturbance says what has happened to the system since the command began, if anything has.
func (r *Run) disturbance(state *observed.State) string {
	if stopped := only(r.system, func(pod *lines.Pod) bool {
		now := current(state, pod)
		return now == nil || now.Deleting && !pod.Deleting
	}); len(stopped) > 0 {
		return "stopped: " + namesOf(stopped)
	}
	for _, pod := range state.All() {
		switch before := r.before(pod); {
		case before == nil:
			return "pod " + pod.Name + " is new"
		case before.Ready && (restarts(pod) > restarts(before) || !pod.Ready):
			return "pod " + pod.Name + " restarted or turned unready"
		}
	}
	for _, slice := range state.Slices {
		if slice.T > r.release.began {
			return "the endpoints of svc/" + slice.Service + " changed"
		}
	}
	for _, signal := range state.Signals {
		if signal.T > r.release.began && !slices.Contains(routineSignals, signal.Signal) {
			return "pod " + signal.Pod + " got " + signal.Signal
		}
	}
	for _, traffic := range state.Clients {
		if traffic.LastFailure > r.release.began {
			return "requests failed"
		}
	}
	return ""
}

// routineSignals are those that a process gets as it works.
var routineSignals = []string{"SIGCHLD", "SIGURG", "SIGPIPE", "SIGALRM", "SIGPROF"}
