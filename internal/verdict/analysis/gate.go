package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/traits"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// GateUsage is the help of --gate, in every command that has it.
const GateUsage = "exit 0 only if every cell ran, met an expectation, and its stopping pods finished their requests in flight"

// Gate makes verdicts safe to merge on. One that held now fails if a pod dropped
// its work in flight, and is void if anything was left untested. It changes the
// results, so that every report and the exit status agree.
func Gate(results []*Result) {
	tested := slices.ContainsFunc(results, (*Result).stopsPods)
	for _, r := range results {
		if r.Header.Check == nil { // a check's records have been through it
			r.gate(tested)
		}
	}
}

// gate takes one result through it. Tested says whether any beside it stops pods.
func (r *Result) gate(tested bool) {
	v := &r.Verdict
	if v.Decision == judge.Fails {
		return
	}
	dropped, untested := r.dropped(), r.untested()
	switch {
	case dropped != "":
		v.Decision, v.Why = judge.Fails, "The gate fails, because "+dropped
	case r.Status() == StatusInconclusive:
	case untested != "":
		v.Decision, v.Why = judge.Void, "The gate cannot pass, because "+untested
	case !tested:
		v.Decision, v.Why = judge.Void, "The gate cannot pass, because nothing tested requests in flight. Add a graceful fault, such as rolling-update."
	case r.stopsPods():
		v.Why += r.finished()
	}
}

func (r *Result) stopsPods() bool {
	return traits.Of(r.Header.Cell.Spec.Fault).Graceful
}

// finished says what the gate saw of the work in flight.
func (r *Result) finished() (text string) {
	var unheld []string
	for _, run := range r.Runs {
		if unheld = append(unheld, run.inFlight.unheld...); run.inFlight.finished {
			text = " The work in flight was finished."
		}
	}
	if slices.Sort(unheld); len(unheld) > 0 {
		text += fmt.Sprintf(" No request can be held open on %s, so the gate checked only for an exit within the grace.", strings.Join(slices.Compact(unheld), ", "))
	}
	return text
}

func (r *Result) dropped() string {
	for _, run := range r.Runs {
		if run.Counted() && run.inFlight.dropped != "" {
			return fmt.Sprintf("in run %d %s", run.Number, run.inFlight.dropped)
		}
	}
	return ""
}

func (r *Result) untested() string {
	spec := &r.Header.Cell.Spec
	switch {
	case r.Verdict.Decision != judge.Holds:
		return "the test has no expectation. Give it one, with --max-failures or expect."
	case r.Verdict.Counted < spec.Runs:
		return fmt.Sprintf("only %d of %d planned runs can be counted.", r.Verdict.Counted, spec.Runs)
	}
	failures := 0
	for _, run := range r.Runs {
		failures += run.Failures
	}
	// A repeat must not wash out what a void run or a warm-up saw.
	if failures > r.Failures && spec.Expect.Kind == cell.None && failures > spec.Expect.MaxFailures {
		return fmt.Sprintf("%s failed in runs that are not counted.", words.Plural(failures-r.Failures, "request"))
	}
	for _, run := range r.Runs {
		switch {
		case !run.Counted() && run.inFlight.dropped != "":
			return "in a run that is not counted " + run.inFlight.dropped
		case run.Counted() && r.stopsPods() && (run.inFlight.untested != "" || !run.inFlight.finished && !run.inFlight.leftOver && run.inFlight.unheld == nil):
			return fmt.Sprintf("in run %d %s", run.Number, cmp.Or(run.inFlight.untested, "no request in flight was tested. Only those of your own workload are."))
		}
	}
	return ""
}
