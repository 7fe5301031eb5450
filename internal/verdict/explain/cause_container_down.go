package explain

import "fmt"

var containerDown = cause{
	name:     "other-container-down",
	summary:  "one container of the pod had died, and the one that holds the port failed requests without it",
	symptoms: answered,
	inPod:    true,
	fits: func(f *failure) bool {
		dead, _ := f.deadContainer()
		return dead != nil
	},
	evidence: func(f *failure) string {
		dead, died := f.deadContainer()
		return clauses(fmt.Sprintf("%s on %s, %s, and the pod had answered none well since", f.fate(), f.pod.Name, relative(f.end, died, "container "+dead.Name+" exited")),
			f.removal(died))
	},
	fix: elsewhere("make the readiness probe go through every container that a request needs, and retry on a new connection"),
}

// deadContainer returns a container of a running pod that has exited since the pod last answered well, or nil.
func (f *failure) deadContainer() (*container, float64) {
	if len(f.pod.Containers) == 1 || f.usual() {
		return nil, never
	}
	for _, c := range f.pod.Containers {
		if died := c.Exits.Last(f.end + skew); died < f.pod.Deleted-watchLag && happened(died) && !f.answeredBetween(f.pod, died+skew, f.began) {
			return c, died
		}
	}
	return nil, never
}
