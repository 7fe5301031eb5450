package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

var dependencyFailed = cause{
	name:     "dependency-failed",
	summary:  "the app gave its own error, or no answer, while its dependency was failing",
	symptoms: answered | silent | broken,
	podless:  true,
	fits: func(f *failure) bool {
		if f.lingering(history.DependencyHarm) == nil || f.failedAtRest(f.Outcome) {
			return false
		}
		if f.unconnected { // an app whose workers all wait accepts nothing
			return f.pod != nil && f.pod.Overflows.Next(f.began) <= f.end+watchLag
		}
		return !f.is(broken) || f.is(answered) || f.hungUp()
	},
	evidence: func(f *failure) string {
		down := f.lingering(history.DependencyHarm)
		text := fmt.Sprintf("the fault (%s) hit the dependency %s; %s, %s", f.header.Cell.Spec.Fault.Kind, lasted(down), f.fate(), relative(f.end, down.From, "it began"))
		if down.To < f.began {
			text += ", and its pod had answered none well since the heal"
		}
		return text
	},
	fix: func(f *failure) string {
		if f.is(answered) {
			return "serve what you can without the dependency (a cache, a default), and reconnect as soon as it is back"
		}
		return "give each call to the dependency a timeout below the clients' own, and serve what you can without it"
	},
}
