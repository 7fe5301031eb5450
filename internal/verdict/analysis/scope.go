package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// judgeDrains fails a cell in which a drain could not end, whatever became of its requests.
func (r *Result) judgeDrains() {
	for _, run := range r.Runs {
		if drain := run.Closing.Drain; drain != nil && drain.Blocked != "" {
			why := fmt.Sprintf("The drain of node %s is blocked, and kubectl drain would hang: %s. Add a replica, or loosen the PodDisruptionBudget.", drain.Node, drain.Blocked)
			if r.Verdict.Decision == judge.Fails {
				why = r.Verdict.Why + " " + why
			}
			r.Verdict.Decision, r.Verdict.Why, r.Verdict.Overruled = judge.Fails, why, true
			return
		}
	}
}

// leftOut says what the runs did not cover, though their user may think so.
func (r *Result) leftOut() (warnings []string) {
	var stayed, unplaced, outside []string
	for _, run := range r.Runs {
		if outside = append(outside, run.Closing.Outside...); run.Closing.Drain != nil {
			stayed, unplaced = append(stayed, run.Closing.Drain.Stayed...), append(unplaced, run.Closing.Drain.Unplaced...)
		}
	}
	warn := func(format string, names []string) {
		if slices.Sort(names); len(names) > 0 {
			warnings = append(warnings, fmt.Sprintf(format, strings.Join(slices.Compact(names), ", ")))
		}
	}
	if r.Header.Cell.Spec.Fault.WholeNode {
		warn("No controller would replace these pods, so they stayed on the drained node: %s. kubectl drain would refuse, and with --force delete them for good.", stayed)
	} else {
		warn("These pods of the system stayed on the drained node: %s. A real drain evicts them too, so test that with --whole-node.", stayed)
	}
	warn("These pods fit on no other node, and started only after the uncordon: %s. In a real drain they are away for as long as the node is.", unplaced)
	warn("The command also changed %s, which no request reached, so that is untested.", outside)
	return warnings
}
