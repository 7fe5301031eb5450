package runner

import (
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// tally counts an experiment's runs. A void run is repeated, up to a limit.
type tally struct {
	runs, warmups int
	// noRepeats is for a user's command, which must not run more often than they said.
	noRepeats bool
	// stuck says that the workload did not recover from a run, so that no other can start.
	stuck bool
	// estimate is that of the whole cell, for use until a run has been timed.
	estimate time.Duration

	warmed, counted, voided int
	spent                   time.Duration
}

func (t *tally) warmingUp() bool { return t.warmed < t.warmups }

func (t *tally) done() bool {
	return t.stuck || t.counted >= t.runs || t.voided > max(2, t.runs/2) || t.noRepeats && t.counted+t.voided >= t.runs
}

// index is that of the next run in the record: -1 for a warm-up, and else from 0.
func (t *tally) index() int {
	if t.warmingUp() {
		return -1
	}
	return t.counted + t.voided
}

func (t *tally) add(counts bool, took time.Duration) {
	t.spent += took
	switch {
	case t.warmingUp():
		t.warmed++
	case counts:
		t.counted++
	default:
		t.voided++
	}
}

func (t *tally) progress(phase string) record.Progress {
	progress := record.Progress{Phase: phase, Runs: t.runs}
	if t.done() {
		return progress
	}
	if !t.warmingUp() {
		progress.Run = t.counted + 1
	}
	left := t.estimate
	if timed := t.warmed + t.counted + t.voided; timed > 0 {
		left = t.spent / time.Duration(timed) * time.Duration(t.warmups-t.warmed+t.runs-t.counted)
	}
	progress.Left = cell.Duration(left.Round(time.Second))
	return progress
}
