package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

var listenQueueFull = cause{
	name:           "listen-queue-full",
	summary:        "the pod's listen queue was full, so its kernel dropped new connections",
	symptoms:       silent,
	circumstantial: true,
	fits: func(f *failure) bool {
		const counterPeriod = 1000
		// A connection that got in only on a second try has lost a second of its time.
		return f.dialed && (f.unconnected || f.Connect >= counterPeriod) && f.pod.Overflows.Next(f.began) <= f.connected+counterPeriod &&
			f.harmed(history.DependencyHarm) == nil
	},
	evidence: func(f *failure) string {
		return fmt.Sprintf("%s, while the counter ListenOverflows of %s grew", f.fate(), f.pod.Name)
	},
	fix: func(f *failure) []Remedy {
		if f.isStore() {
			return []Remedy{f.remedy(InApp, "a larger listen backlog, and callers that keep their connections")}
		}
		return []Remedy{f.remedy(Elsewhere, "more replicas or workers, so that connections are accepted as fast as they come; for short bursts, a larger listen backlog")}
	},
}
