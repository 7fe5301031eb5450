package runner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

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

// run returns the run as its record has it, and leaves the workload restored.
func (t *trial) run(ctx context.Context) (_ *record.Run, err error) {
	if err := t.awaitRest(ctx); err != nil {
		return nil, err
	}
	if t.cast, err = t.fault.Cast(t.tally.index()); err != nil {
		return nil, err
	}
	t.feed.begin()
	err = t.perform(ctx)
	t.held.finish()
	if err != nil {
		t.closing.Void = new("it was cut short: " + err.Error())
		if ctx.Err() != nil {
			t.closing.Void = new("it was interrupted")
		}
		t.feed.view.Read(func(state *observed.State) { t.closing.End = max(t.closing.End, state.Latest) })
	}
	run, writeErr := t.feed.end(t.closing)
	if errors.Is(err, wire.ErrCut) && ctx.Err() == nil {
		err = nil // a labd restarted, which spoils this run and no other
		t.blur()
	}
	return run, errors.Join(err, writeErr, t.restore(ctx))
}

func (t *trial) restore(ctx context.Context) error {
	interrupted := ctx.Err() != nil
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.patience())
	defer cancel()
	t.phase("restoring")
	if !interrupted {
		t.held.dropRest(cleanup)
	}
	if err := t.cast.Restore(cleanup); err != nil || interrupted {
		return err
	}
	return t.awaitWorkloads(ctx)
}

// The quiet host: the share of idle CPU that a run waits for, and for how long at most.
const (
	quietShare = 0.25
	quietLimit = 30 * time.Second
)

// awaitRest brings the cluster to the state in which every run starts.
func (t *trial) awaitRest(ctx context.Context) error {
	t.phase("waiting for rest")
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
	_, err := tell(ctx, t.stage, wire.Track, t.containersOn) // an agent may have restarted
	return err
}

// perform carries out the run, from its opening to the end of its observation.
func (t *trial) perform(ctx context.Context) (err error) {
	if err := t.open(ctx); err != nil {
		return err
	}
	t.phase("preparing")
	if err := t.aimTraffic(ctx); err != nil {
		return err
	}
	// The built-in server's drain is known, and streams are always in flight.
	if t.traits.Graceful && !t.builtIn() && !t.course.unheld && !t.streams() {
		if t.held, err = t.hold(ctx, t.opening.Start, t.opening.Replicas, t.cast.Dying); err != nil {
			return err
		}
	}
	if err := wait.For(ctx, time.Duration(t.phases.Float64()*float64(t.phaseRange()))); err != nil {
		return err
	}
	t.phase("fault")
	if t.closing.Acts, err = t.cast.Strike(ctx); err != nil {
		return err
	}
	t.phase("observing")
	if err := t.observe(ctx); err != nil {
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
		if c.node() != t.cast.Paused || !t.traits.LosesNode() { // the client on a lost node sits out the run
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

// observe lasts until the workload is at rest, every predicted window has closed,
// and every request begun until then has ended.
func (t *trial) observe(ctx context.Context) (err error) {
	r := t.rest()
	r.replicas, r.clients = t.cast.ReplicasAfter, nil
	for _, c := range t.opening.Clients {
		r.clients = append(r.clients, c.Node)
	}
	deadline := time.Now().Add(t.patience())
	for {
		if err := t.session.flush(ctx); err != nil {
			return err
		}
		restErr := t.await(ctx, time.Until(deadline), r.missing)
		if restErr != nil && !errors.Is(restErr, errNoRest) {
			return restErr
		}
		if t.closing.End, err = t.outlastWindows(ctx); err != nil {
			return err
		}
		if err := t.session.flush(ctx); err != nil {
			return err
		}
		if restErr != nil {
			t.closing.Notes = append(t.closing.Notes, restErr.Error())
			return nil
		}
		// A request that was still open may have failed since, and more may follow it.
		var missing string
		t.feed.view.Read(func(state *observed.State) { missing = r.missing(state) })
		if missing == "" {
			return nil
		}
	}
}

// outlastWindows waits until the prediction can have nothing more to say, and returns that stamp once its requests have ended.
func (t *trial) outlastWindows(ctx context.Context) (float64, error) {
	now, err := t.session.now(ctx)
	if err != nil {
		return 0, err
	}
	search := judge.NewSearch(history.New(&t.header, t.feed.soFar(record.Closing{End: now, Acts: t.closing.Acts})))
	until := now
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
	return t.settleAfter(ctx, duration(until-now))
}
