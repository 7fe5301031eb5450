package runner

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/internal/version"
)

const (
	defaultReadyTimeout = 5 * time.Minute
	rollBackLimit       = 30 * time.Second
)

// Options say how to run a cell.
type Options struct {
	// Record is the path of the record, which must not exist.
	Record string
	// Manifests, if it is not nil, holds the cell's manifests, already read.
	Manifests manifest.Set
	// Label goes before each message, where the runs of several cells alternate.
	Label string
	// Host replaces the Service's name in the requests.
	Host string
	// Command is the fault of a cell whose kind is exec.
	Command perform.Command
	// AwaitQuiet makes each run wait a while for a host that is not busy.
	AwaitQuiet bool
	// Keep leaves the clients of a user's workload running, until Close, for the next cell that has Keep.
	// If that cell sends the same requests to the same entry, it also takes over the control and the system.
	Keep bool
	// Check goes into the header. A check also keeps a rolling update's mark on the template, and takes all marks off at its end.
	Check *record.Check
	// Analysis says what the result must keep.
	Analysis analysis.Options
	// Recording, if it is set, is called once the record exists.
	Recording func(path string)
}

// Experiment is one cell on its way to a verdict.
type Experiment struct {
	*stage
	fault   *perform.Fault
	header  record.Header
	writer  *record.Writer
	phases  *rand.Rand
	tally   tally
	lastRun *record.Run
}

// Begin deploys a cell, checks that its fault can work, and starts its record.
// Call Step until Done, and then Finish.
func (s *Session) Begin(ctx context.Context, c cell.Cell, options Options) (*Experiment, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	if c.Spec.Traits().RunsCommand() && options.Command == nil {
		return nil, errors.New(`a cell file cannot run a command: use "kubectl lab fault exec TYPE/NAME -- COMMAND..."`)
	}
	if err := fits(c.Spec.Cluster, s.about, s.cluster.Nodes); err != nil {
		return nil, err
	}
	if err := CheckMetrics(ctx, s.cluster, c); err != nil {
		return nil, err
	}
	for c.Spec.Seed == 0 {
		c.Spec.Seed = int64(rand.Int32()) // small enough for any JSON reader
	}
	e := &Experiment{
		stage:  s.newStage(c, options),
		phases: rand.New(rand.NewPCG(uint64(c.Spec.Seed), 0)),
		tally:  tally{runs: c.Spec.Runs, warmups: c.Spec.Warmups, noRepeats: options.Command != nil},
	}
	for _, step := range []func(context.Context) error{e.deploy, e.learnPace, e.prove, e.startRecord} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, e.tearDown(ctx))
		}
	}
	return e, nil
}

// prove starts the traffic, and makes sure that it and the fault can work.
func (e *Experiment) prove(ctx context.Context) error {
	return e.despiteLosses(ctx, func(ctx context.Context) error {
		if err := e.focus(ctx, false); err != nil {
			return err
		}
		if err := e.fit(ctx); err != nil {
			return err
		}
		return e.survey(ctx)
	})
}

// fit makes sure that the fault can work here.
func (e *Experiment) fit(ctx context.Context) (err error) {
	scene := perform.Scene{
		Client: e.session.cluster.Client, Claim: e.session.claim, Workload: e.workload, View: e.feed.view, Mesh: e.mesh.Mesh,
		Agents: e.session.system.Agents, Clients: e.performers,
		Now: e.session.now, Emit: e.feed.emit, Patience: e.patience(), Stillness: e.stillness(),
		Spec: e.cell.Spec, Home: e.home, Say: e.report,
		SoFar: func(now float64) (*record.Header, *record.Run) {
			return &e.header, e.feed.soFar(record.Closing{End: now})
		},
	}
	if e.dependency != nil {
		scene.Dependency = new(e.dependency.Scope())
	}
	if e.options.Command != nil {
		scene.Command = unguardedCommand{e.options.Command}
	}
	if e.fault, err = perform.New(ctx, scene, e.plan); err != nil && ctx.Err() == nil {
		return unsupported{err}
	}
	return err
}

// beginFault lets an autoscaler settle first, so that the record has the replicas as they are at rest.
func (e *Experiment) beginFault(ctx context.Context) (*cell.Autoscaler, error) {
	if !e.traits.Autoscales() {
		return nil, nil
	}
	var autoscaler *cell.Autoscaler
	err := e.guarded(ctx, "", func(ctx context.Context) (err error) {
		autoscaler, err = e.fault.Begin(ctx)
		return err
	})
	if err != nil || autoscaler == nil {
		return nil, err
	}
	if err := e.awaitWorkloads(ctx); err != nil || e.workload.Replicas < autoscaler.Max {
		return autoscaler, err
	}
	return nil, fmt.Errorf("%s is at its autoscaler's maximum of %d replicas with no load, so it cannot scale out: lower --rate, or raise the maximum",
		e.workload.Ref(), autoscaler.Max)
}

func (e *Experiment) startRecord(ctx context.Context) error {
	autoscaler, err := e.beginFault(ctx)
	if err != nil {
		return err
	}
	facts, err := e.session.Facts(ctx)
	if err != nil {
		return err
	}
	pods, err := e.workload.Pods(ctx, e.session.cluster.Client)
	if err != nil {
		return err
	}
	var sample *corev1.Pod
	if len(pods) > 0 {
		sample = &pods[0]
	}
	subject := e.workload.Subject(sample)
	subject.Bypassed, subject.Streams, subject.Autoscaler = e.course.bypassed, e.streams(), autoscaler
	e.feed.view.Read(func(state *observed.State) { facts.Endpoints = len(readyBackends(sliceOf(state, e.workload))) })
	facts.Subject, facts.Mesh = &subject, e.mesh.facts()

	c := e.cell
	c.Spec.Fault = e.plan.Spec
	c.Spec.Expect = new(predict.Derive(c, facts))
	if err := judge.Validate(c.Spec.Expect); err != nil {
		return err
	}
	e.tally.estimate = predict.Estimate(c, facts)
	e.header = record.Header{
		Format: record.Format, Tool: version.String(), At: time.Now().UTC().Truncate(time.Second),
		Cell: c, Cluster: e.session.about, Subject: subject, Calibration: facts.Basis(), Check: e.options.Check,
	}
	e.header.Cluster.Mesh, e.header.Mix = e.mesh.Mode, e.recordedMix()
	if e.system != nil {
		e.header.System = &e.system.Record
	}
	if e.writer, err = record.Create(e.options.Record, e.header); err != nil {
		return err
	}
	if e.options.Recording != nil {
		e.options.Recording(e.options.Record)
	}
	return nil
}

// Step does one run. After an error, only Finish may follow.
func (e *Experiment) Step(ctx context.Context) error {
	began := time.Now()
	t := &trial{Experiment: e}
	run, err := t.run(ctx)
	if e.proven = e.proven && err == nil && run.Unrecovered == nil; err != nil {
		return errors.Join(err, t.restore(ctx))
	}
	e.lastRun = run
	e.tally.stuck = run.Unrecovered != nil
	counted := e.announce(judge.Assess(history.New(&e.header, run)))
	err = t.restore(ctx)
	e.tally.add(counted, time.Since(began))
	return err
}

// announce says how a run went, and reports whether it counts.
func (e *Experiment) announce(run judge.Assessment) bool {
	name := fmt.Sprintf("run %d of %d", e.tally.counted+1, e.tally.runs)
	outcome := fmt.Sprintf("%s of %s failed", words.Decimal(float64(run.Failures)), words.Plural(run.Requests, "request"))
	switch {
	case e.tally.stuck:
		outcome += ", and " + e.workload.Ref() + " did not recover: " + e.lastRun.Unrecovered.What
	case run.Warmup:
		name = "warm-up"
	case !run.Counted():
		outcome = "not counted: " + run.Void
	case run.Check.Value != nil && run.Check.Value.Unit != judge.Requests:
		outcome += fmt.Sprintf("; %s: %s", judge.MeasureOf(e.header.Cell.Spec.Expect).Name, run.Check.Value.Number())
	}
	e.report(name + ": " + outcome)
	return run.Counted()
}

// Done reports whether the experiment has its runs, or cannot go on.
func (e *Experiment) Done() bool { return e.tally.done() }

// Header returns that of the record.
func (e *Experiment) Header() *record.Header { return &e.header }

// LastRun returns the latest run that was complete, or nil.
func (e *Experiment) LastRun() *record.Run { return e.lastRun }

// Finish removes what the experiment deployed, and judges its record. It does both even after ctx has ended.
func (e *Experiment) Finish(ctx context.Context) (*analysis.Result, error) {
	e.phase("cleaning up")
	cleanErr := e.tearDown(ctx)
	if err := e.writer.Flush(); err != nil {
		return nil, errors.Join(cleanErr, e.writer.Close())
	}
	// The verdict comes from the file, so it is the one that labjudge will give.
	options := e.options.Analysis
	options.Finishing = true
	result, err := analysis.File(e.options.Record, options)
	if err == nil {
		err = e.writer.Finish(result.Verdict)
	}
	return result, errors.Join(cleanErr, err, e.writer.Close())
}

// tearDown removes what the experiment has put into the cluster, even after ctx has ended.
func (e *Experiment) tearDown(ctx context.Context) error {
	return errors.Join(e.clear(ctx), e.mesh.restoreZtunnel(ctx, e.session), e.putBack(ctx))
}

// putBack leaves a user's workload as it was found.
func (e *Experiment) putBack(ctx context.Context) error {
	if e.fault == nil || e.options.Check != nil {
		return nil
	}
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	rolling, err := e.fault.Finish(cleanup)
	switch {
	case err != nil || e.builtIn() || e.writer == nil: // with no record, there was no run
		return err
	case ctx.Err() == nil && !e.tally.stuck:
		return e.awaitWorkloads(ctx)
	case rolling:
		// After an interrupt or a workload that is stuck, people will wait only so long, and the rollout goes on by itself.
		e.report("rolling " + e.workload.Ref() + " back")
		brief, cancel := context.WithTimeout(cleanup, rollBackLimit)
		defer cancel()
		if e.awaitWorkloads(brief) != nil {
			e.report(e.workload.Ref() + " has its own spec again, and is still rolling back")
		}
	}
	return nil
}

// phase tells a live view what the run is at.
func (e *Experiment) phase(name string) {
	_ = e.writer.Progress(e.tally.progress(name)) // the end of the run reports the writer's error
}
