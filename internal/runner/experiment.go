package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/entrypoint"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/internal/version"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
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
	// Analysis says what the result must keep.
	Analysis analysis.Options
	// Recording, if it is set, is called once the record exists.
	Recording func(path string)
}

// Experiment is one cell on its way to a verdict.
type Experiment struct {
	session *Session
	cell    cell.Cell
	options Options
	feed    *feed

	// namespace holds the clients and the built-in server.
	namespace  string
	workload   *workload.Workload
	dependency *workload.Workload // nil without one
	clients    []client
	mesh       membership
	// route is nil unless the clients go through a proxy. bypassed names those that they could have.
	route    *entrypoint.Route
	bypassed []string
	// grpc is nil unless the cell names a gRPC method.
	grpc *wire.GRPCCall
	// discovery is nil unless the clients pick pods for themselves.
	discovery *wire.Discovery
	// autoscaler is nil unless the fault has one.
	autoscaler *cell.Autoscaler
	// unfocus stops what follows the workload while the experiment has the session's focus.
	unfocus func()

	plan    faults.Plan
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
	if c.Spec.Fault.Kind == faults.Exec.Name && options.Command == nil {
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
		session: s, cell: c, options: options, feed: newFeed(), unfocus: func() {},
		phases: rand.New(rand.NewPCG(uint64(c.Spec.Seed), 0)),
		tally:  tally{runs: c.Spec.Runs, warmups: c.Spec.Warmups, noRepeats: options.Command != nil},
	}
	for _, step := range []func(context.Context) error{e.deploy, e.focus, e.fit, e.awaitRoute, e.awaitResolved, e.control, e.beginFault, e.startRecord} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, e.tearDown(ctx))
		}
	}
	return e, nil
}

func (e *Experiment) builtIn() bool { return e.cell.Spec.Workload == nil }

func (e *Experiment) readyTimeout() time.Duration {
	if e.builtIn() {
		return defaultReadyTimeout
	}
	return ReadyTimeout(*e.cell.Spec.Workload)
}

// ReadyTimeout bounds each wait for a user's workload to be ready.
func ReadyTimeout(w cell.Workload) time.Duration {
	return cmp.Or(w.ReadyTimeout.Std(), defaultReadyTimeout)
}

// patience bounds a wait for the workload to come to rest after a fault, in which every pod may use its grace and its minReadySeconds.
func (e *Experiment) patience() time.Duration {
	return e.readyTimeout() + time.Duration(e.workload.Replicas)*(e.workload.Subject(nil).Grace+e.workload.MinReady).Std()
}

// Plan returns the plan of a cell's fault. The workload is nil for the built-in server.
func Plan(c cell.Cell, w *workload.Workload) (faults.Plan, error) {
	// The runner itself spreads or places the kept connections.
	subject := faults.Subject{Kept: c.Spec.Clients.Kept() > 0}
	if server := c.Spec.Server; c.Spec.Workload == nil {
		subject.Kind, subject.Replicas = string(kindOf(*server)), server.Replicas
		subject.BuiltIn, subject.Dependency = true, server.Redis != nil
	} else {
		subject.Kind, subject.Replicas, subject.Dependency = string(w.Kind), w.Replicas, c.Spec.Workload.Dependency != ""
	}
	return faults.NewPlan(c.Spec.Fault, subject)
}

// fit makes sure that the fault can work here.
func (e *Experiment) fit(ctx context.Context) (err error) {
	scene := perform.Scene{
		Client: e.session.cluster.Client, Claim: e.session.claim, Workload: e.workload, View: e.feed.view, Mesh: e.mesh.Mesh,
		Agents: e.session.system.Agents, Clients: map[string]perform.Client{},
		Now: e.session.now, Emit: e.feed.emit, Patience: e.patience(), Command: e.options.Command,
		Spec: e.cell.Spec, Say: e.report,
		SoFar: func(now float64) (*record.Header, *record.Run) {
			return &e.header, e.feed.soFar(record.Closing{End: now})
		},
	}
	if e.dependency != nil {
		scene.Dependency = new(e.dependency.Scope())
	}
	for _, c := range e.clients {
		scene.Clients[c.node()] = perform.Client{Conn: c.conn, Container: c.container()}
	}
	if e.fault, err = perform.New(ctx, scene, e.plan); err != nil && ctx.Err() == nil {
		return unsupported{err}
	}
	return err
}

// beginFault lets an autoscaler settle first, so that the record has the replicas as they are at rest.
func (e *Experiment) beginFault(ctx context.Context) (err error) {
	if e.autoscaler, err = e.fault.Begin(ctx); err != nil || e.autoscaler == nil {
		return err
	}
	if err := e.awaitWorkloads(ctx); err != nil || e.workload.Replicas < e.autoscaler.Max {
		return err
	}
	return fmt.Errorf("%s is at its autoscaler's maximum of %d replicas with no load, so it cannot scale out: lower --rate, or raise the maximum",
		e.workload.Ref(), e.autoscaler.Max)
}

// CheckMetrics says so if a cell needs a metrics API that the cluster lacks. It only reads.
func CheckMetrics(ctx context.Context, cluster *kube.Cluster, c cell.Cell) error {
	if !c.Spec.Fault.Needs().Metrics {
		return nil
	}
	if err := kind.CheckMetrics(ctx, cluster.Client); err != nil {
		at, _ := kind.Locate(&cluster.Nodes[0]) // Connect has seen that it is kind's
		return unsupported{fmt.Errorf(`%s needs a metrics API, and %w: run "kubectl lab up --name %s --metrics-server"`, c.Spec.Fault.Kind, err, at.Cluster)}
	}
	return nil
}

func (e *Experiment) startRecord(ctx context.Context) error {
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
	subject.Bypassed, subject.Streams, subject.Autoscaler = e.bypassed, e.streams(), e.autoscaler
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
		Cell: c, Cluster: e.session.about, Subject: subject, Calibration: facts.Basis(),
	}
	e.header.Cluster.Mesh = e.mesh.Mode
	if e.writer, err = record.Create(e.options.Record, e.header); err != nil {
		return err
	}
	if e.options.Recording != nil {
		e.options.Recording(e.options.Record)
	}
	return nil
}

// Done reports whether the experiment has its runs, or has lost too many to go on.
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

// putBack leaves a user's workload as it was found.
func (e *Experiment) putBack(ctx context.Context) error {
	if e.fault == nil {
		return nil
	}
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	rolling, err := e.fault.Finish(cleanup)
	switch {
	case err != nil || e.builtIn() || e.writer == nil: // with no record, there was no run
		return err
	case ctx.Err() == nil:
		return e.awaitWorkloads(ctx)
	case rolling:
		// Someone who interrupted the lab will wait only so long, and the rollout ends by itself.
		e.report("rolling " + e.workload.Ref() + " back")
		brief, cancel := context.WithTimeout(cleanup, rollBackLimit)
		defer cancel()
		if e.awaitWorkloads(brief) != nil {
			e.report(e.workload.Ref() + " has its own spec again, and is still rolling back")
		}
	}
	return nil
}

// report tells the user of a step outside the runs.
func (e *Experiment) report(message string) {
	if e.options.Label != "" {
		message = e.options.Label + ": " + message
	}
	e.session.progress(message)
}

// phase tells a live view what the run is at.
func (e *Experiment) phase(name string) {
	_ = e.writer.Progress(e.tally.progress(name)) // the end of the run reports the writer's error
}

// unsupported gives an error the meaning of ErrUnsupported, and leaves its words.
type unsupported struct{ error }

func (u unsupported) Is(target error) bool { return target == ErrUnsupported }
func (u unsupported) Unwrap() error        { return u.error }

// fits checks what a cell asks of its cluster.
func fits(want cell.Cluster, have record.Cluster, nodes []corev1.Node) error {
	workers := 0
	for i := range nodes {
		if !kube.IsControlPlane(&nodes[i]) {
			workers++
		}
	}
	needs := func(what, has, flag string) error {
		return unsupported{fmt.Errorf(`the cell needs %s and the cluster has %s: create one with "kubectl lab up %s"`, what, has, flag)}
	}
	switch {
	case have.Dataplane == "":
		return unsupported{errors.New(`the nodes have no Service rules that the lab can read: it needs kube-proxy or Cilium, as "kubectl lab up" sets it up`)}
	case want.Dataplane != "" && want.Dataplane != have.Dataplane:
		return needs("the dataplane "+want.Dataplane, have.Dataplane, "--dataplane "+want.Dataplane)
	case want.Workers > workers:
		return needs(words.Plural(want.Workers, "worker node"), fmt.Sprint(workers), fmt.Sprintf("--workers %d", want.Workers))
	case want.MinSyncPeriod != 0 && want.MinSyncPeriod != have.MinSyncPeriod:
		return needs("a minSyncPeriod of "+want.MinSyncPeriod.String(), have.MinSyncPeriod.String(), "--min-sync-period "+want.MinSyncPeriod.String())
	}
	return nil
}
