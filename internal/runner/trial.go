package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// trial is one run while it happens.
type trial struct {
	*Experiment
	cast    *perform.Run
	opening record.Opening
	closing record.Closing
	held    *holds // nil unless requests are held
}

// run returns the run as its record has it. Restore must follow.
func (t *trial) run(ctx context.Context) (_ *record.Run, err error) {
	if err := t.despiteLosses(ctx, t.awaitRest); err != nil {
		return nil, err
	}
	if t.cast, err = t.fault.Cast(t.tally.index()); err != nil {
		return nil, err
	}
	t.feed.begin()
	if err = t.guarded(ctx, t.cutOff(), t.perform); err != nil {
		t.closing.Void, t.closing.Unrecovered = new("it was cut short: "+err.Error()), nil
	}
	switch {
	case err != nil && ctx.Err() != nil:
		t.closing.Void = new("it was interrupted")
	case errors.Is(err, errLost): // it spoils this run and no other
		t.closing.Void, err = new(err.Error()), nil
		t.blur()
	}
	run, writeErr := t.feed.end(t.closing)
	return run, errors.Join(err, writeErr)
}

// cutOff names the node that the fault cuts off, if it does.
func (t *trial) cutOff() string {
	if t.traits.LosesNode() {
		return t.cast.Paused
	}
	return ""
}

// restore ends whatever the fault left in force, however the run ended.
func (t *trial) restore(ctx context.Context) error {
	if t.cast == nil {
		return nil
	}
	t.phase("restoring")
	if ctx.Err() == nil {
		err := t.despiteLosses(ctx, func(ctx context.Context) error {
			if err := t.focus(ctx, true); err != nil {
				return err
			}
			t.held.dropRest(ctx)
			return t.cast.Restore(ctx)
		})
		if err == nil && t.closing.Unrecovered == nil {
			return t.awaitWorkloads(ctx)
		} else if ctx.Err() == nil {
			return err
		}
	}
	// Someone who interrupted the lab will not wait for it to be mended.
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	err := t.guarded(cleanup, t.cutOff(), t.cast.Restore)
	if errors.Is(err, errLost) {
		t.report(err.Error() + "; undoing without it")
		return t.session.heal(cleanup, "undone: ")
	}
	return err
}

// The quiet host: the share of idle CPU that a run waits for, and for how long at most.
const (
	quietShare = 0.25
	quietLimit = 30 * time.Second
)

// awaitRest brings the cluster to the state in which every run starts.
func (t *trial) awaitRest(ctx context.Context) error {
	t.phase("waiting for rest")
	if err := t.focus(ctx, false); err != nil {
		return err
	}
	if t.options.AwaitQuiet {
		err := t.await(ctx, quietLimit, func(state *observed.State) string {
			if state.Pressure != nil && state.Pressure.Idle < quietShare {
				return "the host is busy"
			}
			return ""
		})
		if errors.Is(err, errNoRest) {
			t.report(fmt.Sprintf("the host has been busy for %s; going on all the same", quietLimit))
		}
	}
	if err := t.way.ready(ctx); err != nil {
		return err
	}
	_, err := tell(ctx, t.stage, wire.Track, t.containersOn) // an order may have been lost with its stream
	return err
}

// perform carries out the run, from its opening to the end of its observation.
func (t *trial) perform(ctx context.Context) (err error) {
	defer func() { t.held.finish(ctx) }()
	if err := t.open(ctx); err != nil {
		return err
	}
	t.phase("preparing")
	if err := t.aimTraffic(ctx); err != nil {
		return err
	}
	reached := time.Now().Add(t.timeForTraffic())
	// The built-in server's drain is known, and streams are always in flight.
	if t.traits.Graceful && !t.builtIn() && !t.streams() {
		if t.held, err = t.hold(ctx, t.opening.Start, t.cast.Dying); err != nil {
			return err
		}
	}
	if err := wait.Out(ctx, time.Until(reached), "the traffic has yet to reach every pod; a higher --rate shortens this"); err != nil {
		return err
	}
	if err := t.cast.Prepare(ctx); err != nil {
		return err
	}
	if err := wait.Out(ctx, time.Duration(t.phases.Float64()*float64(t.phaseRange())), "the fault comes at a random point of the probes' period"); err != nil {
		return err
	}
	t.phase("fault")
	t.closing.Acts, err = t.cast.Strike(ctx)
	t.closing.Drain, t.closing.Outside = t.cast.Drain, t.cast.Outside
	t.phase("observing")
	if err == nil {
		err = t.observe(ctx)
	} else if t.stuckIn(err) {
		err = t.closeStuck(ctx, err)
	}
	if err != nil {
		return err
	}
	if err := t.flushCalls(ctx); err != nil {
		return err
	}
	t.concludeStreams(t.closing)
	return t.way.conclude(ctx, t.closing)
}

func (t *trial) open(ctx context.Context) (err error) {
	t.opening = record.Opening{Index: t.tally.index(), Warmup: t.tally.warmingUp(), Paused: t.cast.Paused, Needs: slices.Concat(t.trafficNeeds(), t.cast.Needs)}
	t.feed.view.Read(func(state *observed.State) {
		slice := sliceOf(state, t.workload)
		for _, pod := range livePods(state, t.workload) {
			replica := record.Replica{Pod: pod.Name, Node: pod.Node, IP: pod.IP, Version: versionOf(pod)}
			if endpoint := endpointOf(slice, pod); endpoint != nil {
				replica.Port = endpoint.Port
			}
			t.opening.Replicas = append(t.opening.Replicas, replica)
			if t.cast.Target != nil && t.cast.Target.Name == pod.Name {
				t.opening.Target = &replica
			}
		}
	})
	for _, c := range t.clients {
		if c.node() != t.cutOff() { // the client on a lost node sits out the run
			t.opening.Clients = append(t.opening.Clients, record.Replica{Pod: c.pod.Name, Node: c.node(), IP: c.pod.Status.PodIP})
		}
	}
	if t.opening.Start, err = t.session.now(ctx); err != nil {
		return err
	}
	return t.feed.open(t.writer, t.opening)
}

// phaseRange is the period of the timer that will notice the fault. Without a random
// wait within it, every run would meet that timer at the same phase.
func (t *trial) phaseRange() time.Duration {
	if t.options.Check != nil {
		return 0 // it takes the worst timing, and samples none
	}
	period := cell.Second // the kubelet's relist
	if t.traits.Graceful {
		return period.Std()
	}
	restarts := t.header.Cell.Spec.Expect.Kind == cell.Restarts || t.traits.Harm == faults.OpFailLiveness
	for _, container := range t.header.Subject.Containers {
		if container.Readiness != nil {
			period = max(period, container.Readiness.Period)
		}
		if container.Liveness != nil && restarts {
			period = max(period, container.Liveness.Period)
		}
	}
	return period.Std()
}

// restAfter is the rest that must follow the fault.
func (t *trial) restAfter() rest {
	r := t.rest()
	r.replicas, r.clients = t.cast.ReplicasAfter, nil
	for _, c := range t.opening.Clients {
		r.clients = append(r.clients, c.Node)
	}
	return r
}

// observe lasts until the workload is at rest, every predicted window has closed,
// and every request begun until then has ended.
func (t *trial) observe(ctx context.Context) (err error) {
	r, deadline := t.restAfter(), time.Now().Add(t.patience())
	defer wait.Begin(ctx, t.patience(), "requests fail now and then").End()
	for {
		if err := t.session.flush(ctx); err != nil {
			return err
		}
		restErr := t.await(ctx, max(0, time.Until(deadline)), r.missing)
		if restErr != nil && !errors.Is(restErr, errNoRest) {
			return restErr
		}
		if err := t.endRun(ctx); err != nil {
			return err
		}
		// A request that was still open may have failed since, and more may follow it.
		var missing string
		t.feed.view.Read(func(state *observed.State) { missing = r.missing(state) })
		switch {
		case missing == "":
			return nil
		case restErr != nil && !t.noteUnrecovered(ctx, restErr):
			return fmt.Errorf(`the cluster did not come to rest: %s: see "kubectl lab doctor"`, missing)
		case restErr != nil:
			return nil
		}
	}
}

// stuckIn reports whether the fault's error is that of a wait for pods, such as those of a rollout, with no harm still in force.
func (t *trial) stuckIn(err error) (stuck bool) {
	acts := t.closing.Acts
	if _, gaveUp := errors.AsType[wait.GaveUp](err); gaveUp && acts.Fault != nil && (acts.Heal != nil || len(t.plan.Heal) == 0) {
		t.feed.view.Read(func(state *observed.State) { stuck = t.restAfter().missingEndpoints(state) != "" })
	}
	return stuck
}

// closeStuck ends a run whose fault gave up on the workload. Its error stands unless the workload is to blame.
func (t *trial) closeStuck(ctx context.Context, gaveUp error) error {
	if err := t.endRun(ctx); err != nil || !t.noteUnrecovered(ctx, errNoRest) {
		return cmp.Or(err, gaveUp)
	}
	t.report(gaveUp.Error()) // it may quote the workload, so it is not for the record
	return nil
}

// noteUnrecovered reports whether the workload is to blame for the lack of rest, and notes it in the closing if so.
func (t *trial) noteUnrecovered(ctx context.Context, restErr error) bool {
	r := t.restAfter()
	// A watch can hang, so the API server must agree that some pod is amiss.
	amiss := slices.ContainsFunc(append([]*workload.Workload{r.workload}, r.members...), func(w *workload.Workload) bool {
		atRest, err := w.AtRest(ctx, t.session.cluster.Client)
		return !atRest && err == nil
	})
	t.feed.view.Read(func(state *observed.State) {
		if amiss || slices.ContainsFunc(r.clients, func(node string) bool { return state.Clients[node].Failing() }) {
			t.closing.Unrecovered = r.unrecovered(state, *cmp.Or(t.closing.Acts.Fault, &t.opening.Start))
		}
	})
	if t.closing.Unrecovered != nil {
		t.closing.Notes = append(t.closing.Notes, restErr.Error())
	}
	return t.closing.Unrecovered != nil
}

// endRun waits until neither the heal nor the prediction can show more, and ends the run there once it has all the lines.
func (t *trial) endRun(ctx context.Context) error {
	now, err := t.session.now(ctx)
	if err != nil {
		return err
	}
	search := judge.NewSearch(history.New(&t.header, t.feed.soFar(record.Closing{End: now, Acts: t.closing.Acts})))
	until := now
	// What a fault has left behind, such as a connection that sat idle, shows only when it is next used.
	if healed := t.closing.Acts.Heal; healed != nil {
		until = max(until, *healed+millis(t.timeForTraffic()))
	}
	for _, window := range search.Windows() {
		if !math.IsInf(window.High, 1) {
			until = max(until, window.High)
		}
	}
	if p := t.header.Cell.Spec.Expect; p.Kind == cell.Ends && p.Band != nil {
		if from := search.Ref(p.From); from != nil {
			until = max(until, *from+float64(p.Band.Hi)*1000+judge.Noise)
		}
	}
	if t.closing.End, err = t.settleAfter(ctx, duration(until-now), "requests may still fail"); err != nil {
		return err
	}
	return t.session.flush(ctx)
}
