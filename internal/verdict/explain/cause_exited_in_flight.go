package explain

import (
	"cmp"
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
		exited := f.pod.Exited()
		return !f.unconnected && f.began <= exited && exited <= f.end
	},
	evidence: func(f *failure) string {
		return clauses(fmt.Sprintf("%s, %s", f.fate(), relative(f.end, f.pod.Deleted, "the deletion of "+f.pod.Name)), f.ending())
	},
	fix: func(f *failure) string {
		signal := cmp.Or(f.pod.App.Signal, "the stop signal")
		return fmt.Sprintf("make the server finish its requests on %s, or give the image the STOPSIGNAL on which it does (SIGQUIT for nginx, SIGUSR1 for HAProxy). "+
			"Failing that, a preStop sleep that outlasts the longest request", signal)
	},
}
