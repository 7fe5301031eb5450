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
		exited := f.pod.Exited()
		return !f.unconnected && f.began <= exited && exited <= f.end
	},
	evidence: func(f *failure) string {
		return clauses(fmt.Sprintf("%s, %s", f.fate(), relative(f.end, f.pod.Deleted, "the deletion of "+f.pod.Name)), f.ending())
	},
	fix: func(f *failure) []Remedy {
		return f.drain(f.pod)
	},
}
