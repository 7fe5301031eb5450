package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

var failedWhileStopping = cause{
	name:     "failed-while-stopping",
	summary:  "the app failed requests by itself once it began to stop, while they were still routed to it",
	symptoms: answered | silent,
	fits: func(f *failure) bool {
		since := f.draining()
		if since > f.end || f.failedAtRest(f.Outcome) || f.harmed(history.DependencyHarm) != nil {
			return false
		}
		// Silence counts only if the pod answered nothing from then on.
		return f.is(answered) || !f.unconnected && since <= f.began && !f.pod.App.Ignored && f.answersOf(f.pod).Next(f.began) == never
	},
	evidence: func(f *failure) string {
		what := "its preStop hook began"
		if f.draining() == f.pod.Signalled() {
			what = "it got " + f.pod.App.Signal
		}
		return fmt.Sprintf("%s on %s, %s. None ended so before the fault", f.fate(), f.pod.Name, relative(f.end, f.draining(), what))
	},
	fix: func(f *failure) string {
		return "keep serving until the nodes have dropped the pod: a preStop sleep before anything else stops. " + f.tuneAdvice()
	},
}

// draining is when the app of a deleted pod could first know of it, or never.
func (f *failure) draining() float64 {
	if hook := f.serving().PreStop; hook != "" && hook != "sleep" && f.end < f.pod.Signalled() {
		return f.pod.Deleted
	}
	return f.pod.Signalled()
}
