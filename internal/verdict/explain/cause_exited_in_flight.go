package explain

import (
	"fmt"
)

var exitedInFlight = cause{
	name:     "exited-in-flight",
	summary:  "the pod exited, or hung up, with requests in flight",
	symptoms: broken | silent,
	fits: func(f *failure) bool {
		if f.is(broken) {
			return f.stopping()
		}
		// The pod's network can be gone before the reset gets out.
		exited := f.pod.exited()
		return !f.unconnected && f.began <= exited && exited <= f.end
	},
	evidence: func(f *failure) string {
		return clauses(fmt.Sprintf("%s, %s", f.fate(), relative(f.end, f.pod.deleted, "the deletion of "+f.pod.name)), f.ending())
	},
	fix: func(f *failure) string {
		signal := f.pod.app.signal
		fill(&signal, "the stop signal")
		return fmt.Sprintf("make the server finish its requests on %s, or give the image the STOPSIGNAL on which it does (SIGQUIT for nginx, SIGUSR1 for HAProxy). "+
			"Failing that, a preStop sleep that outlasts the longest request", signal)
	},
}
