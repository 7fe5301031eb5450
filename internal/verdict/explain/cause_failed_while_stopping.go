package explain

import (
	"fmt"
	"math"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var failedWhileStopping = cause{
	name:           "failed-while-stopping",
	summary:        "the app failed requests by itself once it began to stop, while they were still routed to it",
	symptoms:       answered | silent,
	circumstantial: true,
	fits: func(f *failure) bool {
		since := f.draining()
		if since > f.end || f.usual() || f.harmed(history.DependencyHarm) != nil {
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
	fix: func(f *failure) []Remedy {
		if !f.routed() && f.dialed || f.began < f.draining() && f.draining() == f.pod.Signalled() {
			return f.drain(f.pod, f.pod.App) // it had the request before it was told to stop, so no sleep helps
		}
		return f.outlastRouting(f.pod, " before anything else stops, so that the pod serves until the nodes have dropped it")
	},
}

// draining is when the app of a deleted pod could first know of it, or never.
func (f *failure) draining() float64 {
	if hook := f.serving().PreStop; hook != "" && hook != "sleep" && f.end < f.pod.Signalled() {
		return f.pod.Deleted
	}
	return f.pod.Signalled()
}

var stoppedAccepting = cause{
	name:     "stopped-accepting-before-rules",
	summary:  "the pod stopped accepting connections at its stop signal, with its port still open and new ones still routed to it",
	symptoms: broken | silent,
	fits: func(f *failure) bool {
		p := f.pod
		if !f.dialed || f.unconnected || f.Outcome == lines.Truncated || !f.routed() || p.App.Ignored || f.began < p.Signalled()-acceptQueue {
			return false
		}
		// With no word of the queue, it takes a connection that the close reset, at a pod that had taken none since the signal.
		return backlog(p, f.began, f.end) != nil || f.is(broken) && math.Abs(f.end-p.StoppedListening()) <= skew && !happened(f.servedFrom(p, p.Signalled()))
	},
	evidence: func(f *failure) string {
		p, closed := f.pod, ""
		if happened(p.StoppedListening()) {
			closed = "its port stayed open for " + length(p.StoppedListening()-p.Signalled()) + " more"
		}
		return clauses(fmt.Sprintf("%s got %s %s, and was sent a connection %s", p.Name, p.App.Signal, relative(p.Signalled(), p.Deleted, "its deletion"), relative(f.began, p.Signalled(), "that")),
			closed, f.queueWords(), f.fate())
	},
	fix: func(f *failure) []Remedy { return f.outlastRouting(f.pod, "") },
}
