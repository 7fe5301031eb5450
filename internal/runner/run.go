package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Step does one run. After an error, only Finish may follow.
func (e *Experiment) Step(ctx context.Context) error {
	began := time.Now()
	if err := e.focus(ctx); err != nil {
		return err
	}
	if err := e.awaitRest(ctx); err != nil {
		return err
	}
	cast, err := e.fault.Cast(e.tally.index())
	if err != nil {
		return err
	}
	e.feed.begin()
	closing, held, err := e.perform(ctx, cast)
	held.finish()
	if err != nil {
		closing.Void = new("it was cut short: " + err.Error())
		if ctx.Err() != nil {
			closing.Void = new("it was interrupted")
		}
		e.feed.view.Read(func(state *observed.State) { closing.End = max(closing.End, state.Latest) })
	}
	run, writeErr := e.feed.end(closing)
	if errors.Is(err, wire.ErrCut) && ctx.Err() == nil {
		err = nil // a labd restarted, which spoils this run and no other
		e.blur()
	}
	if err := errors.Join(err, writeErr, e.restore(ctx, cast, held)); err != nil {
		return err
	}
	e.lastRun = run
	e.count(judge.Assess(history.New(&e.header, run)), time.Since(began))
	return nil
}

func (e *Experiment) restore(ctx context.Context, cast *perform.Run, held *holds) error {
	interrupted := ctx.Err() != nil
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.patience())
	defer cancel()
	e.phase("restoring")
	if !interrupted {
		held.dropRest(cleanup)
	}
	if err := cast.Restore(cleanup); err != nil || interrupted {
		return err
	}
	return e.awaitWorkloads(ctx)
}

func (e *Experiment) count(run judge.Assessment, took time.Duration) {
	name := fmt.Sprintf("run %d of %d", e.tally.counted+1, e.tally.runs)
	outcome := fmt.Sprintf("%s of %s failed", words.Decimal(float64(run.Failures)), words.Plural(run.Requests, "request"))
	switch {
	case run.Warmup:
		name = "warm-up"
	case !run.Counted():
		outcome = "not counted: " + run.Void
	case run.Check.Value != nil && run.Check.Value.Unit != judge.Requests:
		outcome += fmt.Sprintf("; %s: %s", judge.MeasureOf(e.header.Cell.Spec.Expect).Name, run.Check.Value.Number())
	}
	e.report(name + ": " + outcome)
	e.tally.add(run.Counted(), took)
}

func (e *Experiment) rest() rest {
	r := rest{workload: e.workload, dependency: e.dependency, replicas: e.workload.Replicas, nodes: e.session.nodeNames(), discovery: e.discovery}
	for _, c := range e.clients {
		r.clients = append(r.clients, c.node())
	}
	if e.mesh.Mode == mesh.Sidecar {
		r.sidecars = e.clients
	}
	return r
}

// awaitRest brings the cluster to the state in which every run starts.
func (e *Experiment) awaitRest(ctx context.Context) error {
	e.phase("waiting for rest")
	if e.options.AwaitQuiet {
		if err := e.awaitQuietHost(ctx); err != nil {
			return err
		}
	}
	if err := e.session.flush(ctx); err != nil {
		return err
	}
	// Old handshakes would fail new connects on the same ports, and so put off the rest.
	if err := e.flushHandshakes(ctx); err != nil {
		return err
	}
	r, lead := e.rest(), millis(e.timeForTraffic())
	err := e.await(ctx, e.patience(), func(state *observed.State) string {
		if missing := r.missing(state); missing != "" {
			return missing
		}
		if e.discovery == nil && state.Latest+lead < r.proxyIdleAt(state, e.session.about.MinSyncPeriod.Std()) {
			return "the Service's endpoints keep changing"
		}
		return ""
	})
	if err != nil {
		return err
	}
	if err := e.awaitProxy(ctx); err != nil {
		return err
	}
	if err := e.awaitResolved(ctx); err != nil {
		return err
	}
	if err := e.fillKeys(ctx); err != nil {
		return err
	}
	return e.retrack(ctx)
}

func (e *Experiment) flushHandshakes(ctx context.Context) error {
	if e.discovery != nil {
		return nil // an entry for a pod's own address leads nowhere else
	}
	if _, err := callAll(ctx, e.session.system.Agents, wire.FlushHandshakes, wire.None{}); err != nil {
		return fmt.Errorf("flush old handshakes: %w", err)
	}
	return nil
}

// The quiet host: the share of idle CPU that a run waits for, and for how long at most.
const (
	quietShare = 0.25
	quietLimit = 30 * time.Second
)

func (e *Experiment) awaitQuietHost(ctx context.Context) error {
	err := e.await(ctx, quietLimit, func(state *observed.State) string {
		if state.Pressure != nil && state.Pressure.Idle < quietShare {
			return "the host is busy"
		}
		return ""
	})
	if errors.Is(err, errNoRest) {
		e.report(fmt.Sprintf("the host has been busy for %s; going on all the same", quietLimit))
		return nil
	}
	return err
}

// perform carries out one run, from its opening to the end of its observation.
func (e *Experiment) perform(ctx context.Context, cast *perform.Run) (closing record.Closing, held *holds, err error) {
	opening := e.opening(cast)
	if opening.Start, err = e.session.now(ctx); err != nil {
		return closing, nil, err
	}
	if err := e.feed.open(e.writer, opening); err != nil {
		return closing, nil, err
	}
	e.phase("preparing")
	if err := e.aimTraffic(ctx, opening, cast); err != nil {
		return closing, nil, err
	}
	if e.holdsRequests() {
		if held, err = e.hold(ctx, opening.Start, replicasOf(opening.Replicas, cast.Dying)); err != nil {
			return closing, held, err
		}
	}
	if err := wait.For(ctx, time.Duration(e.phases.Float64()*float64(e.phaseRange()))); err != nil {
		return closing, held, err
	}
	e.phase("fault")
	if closing.Acts, err = cast.Strike(ctx); err != nil {
		return closing, held, err
	}
	e.phase("observing")
	if err := e.observe(ctx, cast, &closing); err != nil {
		return closing, held, err
	}
	e.countKeys(ctx, closing)
	e.concludeTraffic(closing)
	return closing, held, e.awaitAccessLogs(ctx)
}

func (e *Experiment) opening(cast *perform.Run) record.Opening {
	opening := record.Opening{Index: e.tally.index(), Warmup: e.tally.warmingUp(), Paused: cast.Paused, Needs: append(e.trafficNeeds(), cast.Needs...)}
	if e.caches() {
		opening.Needs = append(opening.Needs, keysCounted)
	}
	e.feed.view.Read(func(state *observed.State) {
		slice := sliceOf(state, e.workload)
		for _, pod := range livePods(state, e.workload) {
			replica := record.Replica{Pod: pod.Name, Node: pod.Node, IP: pod.IP, Version: versionOf(pod)}
			if endpoint := endpointOf(slice, pod); endpoint != nil {
				replica.Port = endpoint.Port
			}
			opening.Replicas = append(opening.Replicas, replica)
			if cast.Target != nil && cast.Target.Name == pod.Name {
				opening.Target = &replica
			}
		}
	})
	for _, c := range e.clients {
		if !e.silenced(c, cast) {
			opening.Clients = append(opening.Clients, record.Replica{Pod: c.pod.Name, Node: c.node(), IP: c.pod.Status.PodIP})
		}
	}
	return opening
}

// silenced reports whether a client sits out the run, as the one on a lost node does.
func (e *Experiment) silenced(c client, cast *perform.Run) bool {
	return c.node() == cast.Paused && slices.ContainsFunc(e.plan.Steps(), func(step faults.Step) bool {
		return step.Op == faults.OpPause && step.On == faults.Node
	})
}

func replicasOf(replicas []record.Replica, pods []*lines.Pod) []record.Replica {
	return slices.DeleteFunc(slices.Clone(replicas), func(r record.Replica) bool {
		return !slices.ContainsFunc(pods, func(pod *lines.Pod) bool { return pod.Name == r.Pod })
	})
}

func (e *Experiment) graceful() bool {
	kind, _ := faults.Lookup(e.plan.Spec.Kind) // the plan was made from it
	return kind.Graceful
}

// holdsRequests leaves out the built-in server, whose drain is known, sidecars, which would
// hold the request in its place, streams, which are always in flight, and memcached, which has no slow request.
func (e *Experiment) holdsRequests() bool {
	return e.graceful() && !e.builtIn() && e.mesh.Mode != mesh.Sidecar && !e.streams() && !e.caches()
}

// phaseRange is the period of the timer that will notice the fault. Without a random
// wait within it, every run would meet that timer at the same phase.
func (e *Experiment) phaseRange() time.Duration {
	period := cell.Second // the kubelet's relist
	if e.graceful() {
		return period.Std()
	}
	restarts := e.header.Cell.Spec.Expect.Kind == cell.Restarts || e.plan.Spec.Kind == "liveness-restart"
	for _, container := range e.header.Subject.Containers {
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
func (e *Experiment) observe(ctx context.Context, cast *perform.Run, closing *record.Closing) (err error) {
	r := e.rest()
	r.replicas, r.clients = cast.ReplicasAfter, nil
	for _, c := range e.clients {
		if !e.silenced(c, cast) {
			r.clients = append(r.clients, c.node())
		}
	}
	deadline := time.Now().Add(e.patience())
	for {
		if err := e.session.flush(ctx); err != nil {
			return err
		}
		restErr := e.await(ctx, time.Until(deadline), r.missing)
		if restErr != nil && !errors.Is(restErr, errNoRest) {
			return restErr
		}
		if closing.End, err = e.outlastWindows(ctx, *closing); err != nil {
			return err
		}
		if err := errors.Join(e.settle(ctx, closing.End), e.session.flush(ctx)); err != nil {
			return err
		}
		if restErr != nil {
			closing.Notes = append(closing.Notes, restErr.Error())
			return nil
		}
		// A request that was still open may have failed since, and more may follow it.
		var missing string
		e.feed.view.Read(func(state *observed.State) { missing = r.missing(state) })
		if missing == "" {
			return nil
		}
	}
}

// outlastWindows waits until the prediction can have nothing more to say, and returns that stamp.
func (e *Experiment) outlastWindows(ctx context.Context, closing record.Closing) (float64, error) {
	now, err := e.session.now(ctx)
	if err != nil {
		return 0, err
	}
	closing.End = now
	search := judge.NewSearch(history.New(&e.header, e.feed.soFar(closing)))
	until := now
	for _, window := range search.Windows() {
		if !math.IsInf(window.High, 1) {
			until = max(until, window.High)
		}
	}
	if p := e.header.Cell.Spec.Expect; p.Kind == cell.Ends && p.Band != nil {
		if from := search.Ref(p.From); from != nil {
			until = max(until, *from+float64(p.Band.Hi)*1000+judge.Noise)
		}
	}
	if err := wait.For(ctx, duration(until-now)); err != nil {
		return 0, err
	}
	return e.session.now(ctx)
}

// settle returns once the clients have sent the lines of every request begun up to a stamp.
func (e *Experiment) settle(ctx context.Context, before float64) error {
	patience := cmp.Or(e.cell.Spec.Clients.Timeout, 2*cell.Second) + cell.Second
	_, err := callEach(ctx, orderLimit+patience.Std(), e.clientConns(), wire.Settle, func(string) wire.Cutoff {
		return wire.Cutoff{Before: before, Patience: patience}
	})
	return err
}

// flush returns once the watcher and the agents have sent all their lines so far.
func (s *Session) flush(ctx context.Context) error {
	if _, err := s.now(ctx); err != nil {
		return err
	}
	_, err := callAll(ctx, s.system.Agents, wire.Now, wire.None{})
	return err
}
