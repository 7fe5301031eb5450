package tune

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

// firstChange stands for the least setting. No symptom calls for it, so the search never drops it.
func (t *tuner) firstChange() checkup.Change {
	return checkup.Change{
		Namespace: t.Workload.Namespace, Workload: t.Workload.Ref(), Aspect: checkup.Stopping, InManifest: true, Measured: true,
		Calls: []checkup.Call{{Main: true}},
	}
}

// Refusal keeps the search to how this one workload stops.
func (t *tuner) Refusal(change checkup.Change) string {
	if change.Is(t.firstChange()) {
		return ""
	}
	return "tune changes only the sleep and the grace"
}

// raisedBy returns a demand that also meets the sleeps and grace periods among some changes.
func (d demand) raisedBy(changes []checkup.Change) demand {
	for _, change := range changes {
		for _, remedy := range change.Remedies {
			switch remedy.Kind {
			case explain.Sleep, explain.SleepFirst:
				d.sleep = max(d.sleep, int64(remedy.Seconds))
			case explain.LongerGrace:
				d.drain = max(d.drain, int64(remedy.Seconds)-d.sleep)
			default:
			}
		}
	}
	return d
}

// Run tries the setting that some changes add up to, unless that is the one that it tried last.
func (t *tuner) Run(ctx context.Context, changes []checkup.Change, _ record.Disruption) (_ []*analysis.Result, err error) {
	want := t.least.raisedBy(changes)
	setting, _ := propose(&t.Workload.Template.Spec, want)
	if t.trials > 0 && reflect.DeepEqual(setting, t.Setting) {
		return []*analysis.Result{t.final()}, nil
	}
	if t.trials > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("Trial %d lost %s to a cause that more time can end, so tune went on to a sleep of %d s, with %d s or more after it.",
			t.trials, words.Plural(t.final().Failures, "request"), want.sleep, want.drain))
	}
	if t.After != nil { // after.jsonl is always of the last setting
		if err := os.Rename(t.After.File, t.options(fmt.Sprint("trial-", t.trials)).Record); err != nil {
			return nil, err
		}
	}
	t.trials, t.Sleep, t.Setting, t.After = t.trials+1, want.sleep, setting, nil
	err = t.finishBefore(ctx, t.alternate(ctx))
	return []*analysis.Result{t.final()}, err
}

// alternate runs the two sides in turn, so that a change in the host's load meets both.
func (t *tuner) alternate(ctx context.Context) (err error) {
	var order []*runner.Experiment
	settings := map[*runner.Experiment]Setting{}
	if !t.Setting.Empty() {
		after, beginErr := t.begin(ctx, "after", t.Setting)
		if beginErr != nil {
			return beginErr
		}
		defer func() { t.After, err = finish(ctx, after, err) }()
		order, settings[after] = append(order, after), t.Setting
	}
	if t.before != nil {
		order = append(order, t.before)
	}
	for {
		if order = slices.DeleteFunc(order, (*runner.Experiment).Done); len(order) == 0 {
			return nil
		}
		for _, side := range order {
			if err := t.stand.activate(ctx, settings[side]); err != nil {
				return err
			}
			if err := side.Step(ctx); err != nil {
				return err
			}
		}
	}
}
