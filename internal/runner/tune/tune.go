// Package tune finds the preStop sleep and the grace period that end a workload's
// losses, and proves them with runs before and after.
package tune

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/amend"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/search"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// propagationRuns are the deletions with kube-proxy idle, and again with it busy. Each gives a sample a node.
	propagationRuns = 2
	// generousDrain is what a pod gets that was killed while it was still shutting down: Kubernetes' default grace.
	generousDrain = 30
	cleanupLimit  = time.Minute
)

// Options say what to tune.
type Options struct {
	// Cell is the graceful fault to prove the setting against. Its runs are those of each side.
	Cell      cell.Cell
	Manifests manifest.Set
	InPlace   bool
	// Extra is the propagation that production has and this cluster has not.
	Extra time.Duration
	// Folder takes the records.
	Folder string
	// Say reports progress, Warn what the user must not miss, and Recording each new record.
	Say, Warn, Recording func(string)
}

// Outcome is what tuning found. Fields of steps that were not reached are zero.
type Outcome struct {
	Workload *workload.Workload
	// Obstacle says why no sleep can help, and what would.
	Obstacle string
	// Idle and Busy are the slowest propagations with kube-proxy idle and busy.
	Idle, Busy                time.Duration
	SyncPeriod, Extra, Margin time.Duration
	// Via is the route through a proxy, if the clients took one, and Proxy that proxy's slowest propagation.
	Via   string
	Proxy time.Duration
	// Sleep is the seconds that each container must wait before it stops, and LeastSleep what the propagation alone asks for.
	Sleep, LeastSleep int64
	Setting           Setting
	Notes             []string
	// After is nil if there is nothing to change.
	Before, After *analysis.Result
}

// stand is where a side of the comparison runs.
type stand interface {
	// prepare brings up a side, and names its workload and Service.
	prepare(ctx context.Context, side string, setting Setting) (ref, service string, err error)
	// activate makes the next run one of a side that has been prepared.
	activate(ctx context.Context, setting Setting) error
	remove(ctx context.Context) error
}

type tuner struct {
	Options
	*Outcome
	session *runner.Session
	stand   stand
	// before is the side with no setting, until it has its runs.
	before *runner.Experiment
	// least is what the measurements ask for, before any trial.
	least  demand
	trials int
}

// Run tunes a workload, and leaves it as it was. The outcome is nil only if the workload was not found.
func Run(ctx context.Context, session *runner.Session, options Options) (*Outcome, error) {
	installed, err := session.Install(ctx, *options.Cell.Spec.Workload, options.Manifests)
	if err != nil {
		return nil, err
	}
	options.Cell.Spec.Workload = &installed
	client := session.Cluster().Client
	w, err := workload.Resolve(ctx, client, installed.Namespace, installed)
	if err != nil {
		return nil, err
	}
	await := func(ctx context.Context) error {
		return w.AwaitReady(ctx, client, runner.ReadyTimeout(installed))
	}
	t := tuner{Options: options, Outcome: &Outcome{Workload: w, Extra: options.Extra, Via: installed.Via}, session: session}
	if err := await(ctx); err != nil {
		return t.Outcome, err
	}
	if err := w.Lint(ctx, client); err != nil {
		options.Warn(fmt.Sprintf("Going on without lint's findings: %v", err))
	}
	if t.Obstacle, t.Notes, err = obstacleOf(w, options.Cell); err != nil || t.Obstacle != "" {
		return t.Outcome, err
	}
	if t.Via != "" && !options.InPlace {
		options.Warn(fmt.Sprintf("The proxy routes only to %s itself, so the setting is tried on it, as with --in-place, and then taken off.", w.Ref()))
	}
	if options.InPlace || t.Via != "" {
		t.stand = &inPlace{trial: amend.Trial{Claim: session.Claim(), Client: client}, original: w, await: await}
	} else {
		if err := copyable(w); err != nil {
			return t.Outcome, err
		}
		t.stand = &copies{session: session, original: w}
		options.Warn(shares(ctx, client, w))
		if refs := session.Bypassed(ctx, w); len(refs) > 0 { // a copy has none, so its runs cannot tell
			t.Notes = append(t.Notes, fmt.Sprintf("The clients bypassed %s, whose proxy may need a longer sleep: tune with --via %[1]s.", refs[0]))
		}
	}

	err = t.compare(ctx)
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	if err := errors.Join(err, t.stand.remove(cleanup)); err != nil {
		return t.Outcome, err
	}
	return t.Outcome, w.AwaitStopped(ctx, client, runner.ReadyTimeout(installed))
}

// compare works out a first setting, and hands it to the search, which lengthens it if a trial asks for more.
func (t *tuner) compare(ctx context.Context) (err error) {
	// The control of this side comes first: a wrong request should not wait for the calibration.
	if t.before, err = t.begin(ctx, "before", Setting{}); err != nil {
		return err
	}
	defer func() { err = t.finishBefore(ctx, err) }()
	if err := t.before.Step(ctx); err != nil {
		return err
	}
	if t.Via != "" {
		if err := t.timeProxy(ctx, t.before); err != nil {
			return err
		}
	}
	if err := t.choose(ctx, t.before.LastRun()); err != nil {
		return err
	}
	_, _, err = search.Fix(ctx, t, []checkup.Change{t.firstChange()})
	return err
}

func (t *tuner) finishBefore(ctx context.Context, err error) error {
	if t.before != nil {
		t.Before, err = finish(ctx, t.before, err)
	}
	t.before = nil
	return err
}

func finish(ctx context.Context, e *runner.Experiment, earlier error) (*analysis.Result, error) {
	result, err := e.Finish(ctx)
	return result, errors.Join(earlier, err)
}

func (t *tuner) options(name string) runner.Options {
	return runner.Options{Record: filepath.Join(t.Folder, name+".jsonl"), Label: name, Recording: t.Recording}
}

func (t *tuner) begin(ctx context.Context, side string, setting Setting) (*runner.Experiment, error) {
	c, target := t.Cell, *t.Cell.Spec.Workload
	var err error
	if target.Ref, target.Service, err = t.stand.prepare(ctx, side, setting); err != nil {
		return nil, err
	}
	target.Port, target.Container = strconv.Itoa(int(t.Workload.Port.Port)), t.Workload.Container
	c.Metadata.Name, c.Spec.Workload = t.Workload.Name+"-"+side, &target
	options := t.options(side)
	options.Host = runner.HostOf(t.Workload.Service) // the copy may tell its requests by their Host
	return t.session.Begin(ctx, c, options)
}

// choose measures the cluster's propagation and derives the least setting. The pilot is a run of the workload as it is.
func (t *tuner) choose(ctx context.Context, pilot *record.Run) (err error) {
	if t.Idle, err = t.propagation(ctx, "propagation-idle", false); err != nil {
		return err
	}
	if t.Busy, err = t.propagation(ctx, "propagation-busy", true); err != nil {
		return err
	}
	// A sync can wait out the whole period, whatever the few samples showed.
	t.SyncPeriod = t.session.About().MinSyncPeriod.Std()
	slowest := max(t.Idle, t.Busy, t.SyncPeriod, t.Proxy)
	t.LeastSleep, t.Margin = sleepFor(slowest + t.Options.Extra)

	want := demand{sleep: t.LeastSleep, drain: ceilSeconds(t.Cell.Spec.Clients.Timeout.Std()) + 1, native: amend.HasNativeSleep(t.session.About().Kubernetes)}
	want.drain = max(want.drain, ceilSeconds(t.Workload.Linted.Shutdown)+1)
	spec := &t.Workload.Template.Spec
	if killedWhileStopping(pilot, t.Workload.Container) {
		want.drain = max(want.drain, generousDrain, 2*amend.GraceOf(spec))
		t.Notes = append(t.Notes, fmt.Sprintf("A pod was killed at the end of its %d s of grace, so the grace now leaves it %d s after the sleep.", amend.GraceOf(spec), want.drain))
	}
	_, notes := propose(spec, want)
	t.least, t.Notes = want, append(t.Notes, notes...)
	return nil
}

// propagation returns the longest that a node took to drop a deleted pod. It is the
// cluster's and not the workload's, so the built-in server, which starts quickly, measures it.
func (t *tuner) propagation(ctx context.Context, name string, busy bool) (time.Duration, error) {
	c := cell.ForFault(faults.Spec{Kind: "pod-deletion", BusyProxy: busy})
	c.Metadata.Name, c.Spec.Calibrates, c.Spec.Runs = name, true, propagationRuns
	result, err := t.session.Run(ctx, c, t.options(name))
	if err != nil {
		return 0, err
	}
	if result.Verdict.Decision == judge.Void || result.Calibration.All == nil {
		return 0, fmt.Errorf("the propagation could not be measured: see why with \"kubectl lab judge explain %s\"", result.File)
	}
	return cell.Seconds(result.Calibration.All.Max).Duration().Std(), nil
}

// killedWhileStopping reports whether the container heeded its stop signal and still ran out
// of grace. More grace would not help one that ignores the signal.
func killedWhileStopping(run *record.Run, container string) bool {
	heeded := map[string]bool{}
	for _, signal := range record.Of[*lines.Signal](run) {
		switch {
		case signal.Container != container:
		case signal.Signal != "SIGKILL":
			heeded[signal.Pod] = !signal.Ignored
		case heeded[signal.Pod] && history.Kills(signal):
			return true
		}
	}
	return false
}
