package perform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Run is one run of a fault.
type Run struct {
	*Fault
	// Target is nil when the fault hits the dependency or every replica.
	Target *lines.Pod
	// Paused and Needs are for the record's Opening.
	Paused string
	Needs  []string
	// Dying are the pods of the system that the fault deletes or, if it is a command, may.
	Dying []*lines.Pod
	// Drain and Outside are for the record's Closing.
	Drain   *record.Drain
	Outside []string
	// ReplicasAfter is the count at which the workload comes to rest between Strike and Restore.
	ReplicasAfter int

	// system has every pod that is watched, and replicas the workload's, as they were at rest.
	system, replicas []*lines.Pod
	release          release
	// dependencyPods and rolled are those that the latest scaling or roll is to remove.
	dependencyPods, rolled []*lines.Pod
	// duration is that of the cycle under way.
	duration faults.Duration
	// harming holds what the agents have been told to do and not yet to undo.
	harming map[stepKey][]nodeFault
	// cutOffUntil is when the target's node can be reached again, if it has been isolated.
	cutOffUntil time.Time
	// open holds the steps that have begun and that the plan has yet to undo, oldest first.
	open     []faults.Step
	evidence []*lines.Evidence
	mesh     meshRun
	// loaded is when the latest step of the load began.
	loaded float64
}

type stepKey struct {
	op faults.Op
	on faults.Party
}

func keyOf(step faults.Step) stepKey { return stepKey{step.Op, step.On} }

// outcome is what a step reports.
type outcome struct {
	// acts says when and where it acted. A wait has none.
	acts []lines.Act
	// missing says that its evidence was not seen, and detail what was.
	missing bool
	detail  string
}

// Prepare carries out the steps that come before the fault.
func (r *Run) Prepare(ctx context.Context) error {
	_, err := r.phase(ctx, "prepare", r.plan.Prepare)
	return err
}

// Strike injects and heals the fault in each of its cycles, emits its evidence,
// and returns once it is complete: the pods gone, the restart seen, the stall over.
// The acts are those so far, even with an error.
func (r *Run) Strike(ctx context.Context) (record.Acts, error) {
	var acts record.Acts
	for i, cycle := range r.plan.Cycles() {
		if err := wait.Out(ctx, cycle.Rest.Std(), "the fault rests between two flaps"); err != nil {
			return acts, err
		}
		r.duration = cycle.Duration
		fault, heal, err := r.cycle(ctx)
		if i == 0 {
			acts.Fault = fault
		}
		acts.Heal = heal
		if err != nil {
			return acts, err
		}
		if len(r.plan.Spec.Flaps) > 0 {
			acts.Cycles = append(acts.Cycles, record.Cycle{Fault: *fault, Heal: *heal})
		}
	}
	if r.does(faults.OpStop, faults.KubeProxy) {
		acts.Resume = acts.Heal
	}
	return acts, r.emitEvidence(ctx)
}

func (r *Run) cycle(ctx context.Context) (fault, heal *float64, err error) {
	fault, err = r.phase(ctx, "inject", r.plan.Inject)
	if err != nil || len(r.plan.Heal) == 0 {
		return fault, nil, err
	}
	now, err := r.scene.Now(ctx)
	if err != nil {
		return fault, nil, err
	}
	if err := wait.Out(ctx, r.duration.Std()-time.Duration((now-*fault)*float64(time.Millisecond)), r.plan.Spec.Kind+" is in force"); err != nil {
		return fault, nil, err
	}
	heal, err = r.phase(ctx, "heal", r.plan.Heal)
	return fault, heal, err
}

// Restore ends whatever is still in force and carries out the plan's last steps,
// however the run ended. Give it a context that is still live. One failed step
// never skips the others. The workload may not be at rest when it returns.
func (r *Run) Restore(ctx context.Context) error {
	if left := time.Until(r.cutOffUntil); left > 0 {
		return fmt.Errorf("node %s stays cut off for %s more: no order can reach its agent, which then ends the fault by itself",
			r.Target.Node, (left + time.Second - 1).Truncate(time.Second))
	}
	var steps []faults.Step
	for _, step := range slices.Backward(r.open) {
		steps = append(steps, faults.Step{Op: step.Op, On: step.On, Undo: true})
	}
	for _, step := range r.plan.Restore {
		if !step.Undo {
			steps = append(steps, step)
		}
	}
	var problems error
	for _, step := range steps {
		_, err := r.phase(ctx, "restore", []faults.Step{step})
		problems = errors.Join(problems, err)
	}
	return problems
}

// phase carries out steps until one fails, and returns the stamp of the first act that did more than set the stage.
func (r *Run) phase(ctx context.Context, phase string, steps []faults.Step) (began *float64, err error) {
	for _, step := range steps {
		r.track(step)
		result, err := r.carryOut(ctx, step)
		slices.SortFunc(result.acts, func(a, b lines.Act) int { return cmp.Compare(a.T, b.T) })
		for _, act := range result.acts {
			act.Phase, act.Op = phase, string(step.Op)
			if step.Undo {
				act.Op = "undo-" + act.Op
			}
			r.scene.Emit(&act)
			if began == nil && !step.Stages {
				began = new(act.T)
			}
		}
		if err != nil {
			return began, fmt.Errorf("%s %s: %w", phase, r.plan.Spec.Kind, err)
		}
		if step.Undo {
			r.open = slices.DeleteFunc(r.open, func(open faults.Step) bool { return keyOf(open) == keyOf(step) })
		}
		r.note(step.Yields, result)
	}
	return began, nil
}

// track remembers a step before it begins, since one that fails may have been half done.
func (r *Run) track(step faults.Step) {
	undone := slices.ContainsFunc(r.plan.Steps(), func(later faults.Step) bool { return later.Undo && keyOf(later) == keyOf(step) })
	if undone && !step.Undo {
		r.open = append(r.open, step)
	}
}

func (r *Run) carryOut(ctx context.Context, step faults.Step) (outcome, error) {
	if step.Op == faults.OpWait {
		if step.Timed {
			step.For = r.duration
		}
		return outcome{}, wait.Out(ctx, step.For.Std(), r.plan.Spec.Kind+" has a pause in its plan")
	}
	if await, lasts := loadWaits[step.Op]; lasts {
		return await(r, ctx, step)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.scene.Patience, wait.GaveUp("gave up after "+r.scene.Patience.String()))
	defer cancel()
	defer wait.Begin(ctx, r.scene.Patience, fmt.Sprintf("the step %q of %s has not ended", step.Op, r.plan.Spec.Kind)).End()
	if _, byAgent := harms[step.Op]; !byAgent {
		return performers[step.Op](r, ctx, step)
	}
	if step.Undo {
		return r.lift(ctx, step)
	}
	return r.harm(ctx, step)
}

// performers carry out the steps that are no agent's.
var performers = map[faults.Op]func(*Run, context.Context, faults.Step) (outcome, error){
	faults.OpDelete:       (*Run).deleteTarget,
	faults.OpEvict:        (*Run).evict,
	faults.OpCordon:       (*Run).cordon,
	faults.OpScale:        (*Run).scale,
	faults.OpRoll:         (*Run).roll,
	faults.OpNudge:        (*Run).nudge,
	faults.OpRebalance:    (*Run).rebalance,
	faults.OpReplace:      (*Run).replaceRestarted,
	faults.OpPause:        (*Run).pause,
	faults.OpAwaitGone:    (*Run).awaitGone,
	faults.OpAwaitMoved:   (*Run).awaitMoved,
	faults.OpAwaitRestart: (*Run).awaitRestart,
	faults.OpAwaitReady:   (*Run).awaitReady,
	faults.OpExec:         (*Run).exec,
	faults.OpAwaitRollout: (*Run).awaitRollout,
	faults.OpLoad:         (*Run).load,

	faults.OpReconnect:         (*Run).reconnect,
	faults.OpDeny:              (*Run).deny,
	faults.OpAwaitPolicy:       (*Run).awaitPolicy,
	faults.OpRestartZtunnel:    (*Run).restartZtunnel,
	faults.OpAwaitZtunnel:      (*Run).awaitZtunnel,
	faults.OpReadCertificates:  (*Run).readCertificates,
	faults.OpCheckCertificates: (*Run).checkCertificates,
}

// note keeps one line for each kind of evidence. Over several steps or cycles, the first miss stands.
func (r *Run) note(what faults.Evidence, result outcome) {
	if what == "" {
		return
	}
	line := &lines.Evidence{What: string(what), Seen: !result.missing, Detail: result.detail}
	switch i := slices.IndexFunc(r.evidence, func(e *lines.Evidence) bool { return e.What == line.What }); {
	case i < 0:
		r.evidence = append(r.evidence, line)
	case r.evidence[i].Seen:
		r.evidence[i] = line
	}
}

func (r *Run) emitEvidence(ctx context.Context) error {
	now, err := r.scene.Now(ctx)
	if err != nil {
		return err
	}
	for _, line := range r.evidence {
		line.T = now
		r.scene.Emit(line)
	}
	return nil
}

// stamped does something between two readings of the cluster's clock.
func (r *Run) stamped(ctx context.Context, on, node string, do func() error) (outcome, error) {
	start, err := r.scene.Now(ctx)
	if err != nil {
		return outcome{}, err
	}
	if err := do(); err != nil {
		return outcome{}, err
	}
	end, err := r.scene.Now(ctx)
	return outcome{acts: []lines.Act{actOf(wire.Span{Start: start, End: max(start, end)}, on, node)}}, err
}

func actOf(span wire.Span, on, node string) lines.Act {
	return lines.Act{Head: lines.Head{T: span.Start}, End: span.End, On: on, Node: node}
}
