package explain

import (
	"cmp"
	"fmt"
)

var exitedInFlight = cause{
	name:     "exited-in-flight",
	summary:  "the pod exited, or hung up, with requests in flight",
	symptoms: broken | silent,
	inPod:    true,
	fits: func(f *failure) bool {
		switch {
		case f.within():
			return f.cutter() != nil
		case f.is(broken):
			return f.stopping()
		}
		// The pod's network can be gone before the reset gets out.
		exited := f.pod.Exited()
		return !f.unconnected && f.began <= exited && exited <= f.end
	},
	evidence: func(f *failure) string {
		if c := f.cutter(); c != nil {
			return fmt.Sprintf("%s, %s", f.fate(), relative(f.end, f.pod.SinceDeletion(c.Stops), "its container "+c.Name+" got "+c.Signal))
		}
		return clauses(fmt.Sprintf("%s, %s", f.fate(), relative(f.end, f.pod.Deleted, "the deletion of "+f.pod.Name)), f.ending())
	},
	fix: func(f *failure) []Remedy {
		return f.drain(f.pod, cmp.Or(f.cutter(), f.pod.App))
	},
}

// cutter returns the container behind the serving one that cut a call which it had before its stop signal, or nil.
// One that was told to stop too soon does not count: there the order is to blame.
func (f *failure) cutter() *container {
	if !f.within() || !f.is(broken) {
		return nil
	}
	for _, c := range f.pod.Containers[1:] {
		if signalled := f.pod.SinceDeletion(c.Stops); f.began < signalled && signalled <= f.end && signalled >= f.pod.Signalled()-watchLag {
			return c
		}
	}
	return nil
}
