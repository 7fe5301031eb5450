package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// settleCheck gives a record of a check its verdict. That is the gate's, but for the losses that its user accepts.
func (r *Result) settleCheck() {
	check, v := r.Header.Check, &r.Verdict
	for _, cause := range r.Causes {
		if r.Accepts(cause) {
			r.Accepted += cause.Failures
		}
	}
	// Nobody accepts a system that stays broken, or a node that cannot be drained.
	lasting := r.Unrecovered() || r.Blocked() != ""
	own := check.Accepts(check.This.Owned)
	switch {
	case lasting:
	case v.Decision == judge.Fails && r.Accepted > 0 && r.Accepted == r.Failures && (own || r.Uncounted == 0):
		v.Decision, v.Why = judge.Holds, fmt.Sprintf("%s failed, and that loss is accepted.", words.Plural(r.Accepted, "request"))
	case v.Decision == judge.Void && r.Failures > r.Accepted: // a check stops repeating at the first loss
		v.Decision, v.Why = judge.Fails, fmt.Sprintf("Expected no failed request, but %s failed.", words.Decimal(float64(r.Failures)))
	}
	if !own || lasting {
		r.gate(true)
	}
}

// Accepts reports whether the user of a check accepts the failures of a cause.
func (r *Result) Accepts(cause explain.Cause) bool {
	check := r.Header.Check
	return check != nil && check.Accepts(r.Blames(cause))
}

// Blames returns the workload of a check whose disruption led to a cause. It is zero if a drain's cause names none.
func (r *Result) Blames(cause explain.Cause) record.Owned {
	this := r.Header.Check.This
	if i := slices.IndexFunc(this.Evicts, func(w record.Owned) bool { return w.Workload == cmp.Or(cause.DueTo, cause.Hop.To) }); i >= 0 {
		return this.Evicts[i]
	}
	return this.Owned
}

// Droppers lists the workloads with a pod that did not finish its requests in flight.
func (r *Result) Droppers() (all []record.Owned) {
	for _, run := range r.Runs {
		all = append(all, run.inFlight.droppers...)
	}
	return all
}

// Unrecovered reports whether the system failed to come to rest in any run.
func (r *Result) Unrecovered() bool {
	return slices.ContainsFunc(r.Runs, func(run Run) bool { return run.Closing.Unrecovered != nil })
}

// Blocked says what kept a drain from its end, if anything did.
func (r *Result) Blocked() string {
	for _, run := range r.Runs {
		if drain := run.Closing.Drain; drain != nil && drain.Blocked != "" {
			return drain.Blocked
		}
	}
	return ""
}
