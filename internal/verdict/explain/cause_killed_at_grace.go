package explain

import (
	"fmt"
)

// killLag, in milliseconds, is how far from the end of the grace period the kubelet's SIGKILL may come.
// It counts in whole seconds, and gives two more after a hook that overran.
const killLag = 3000

var killedAtGrace = cause{
	name:     "killed-at-grace",
	summary:  "the pod was killed at the end of its grace period, with requests in flight",
	symptoms: broken | silent,
	fits: func(f *failure) bool {
		killed := f.killedAtGrace()
		return !f.unconnected && f.began <= killed && killed <= f.end+skew
	},
	evidence: func(f *failure) string {
		p, ignored := f.pod, ""
		if p.app.ignored {
			ignored = "it had ignored " + p.app.signal
		}
		return clauses(fmt.Sprintf("%s got SIGKILL %s, with a grace period of %s", p.name, relative(f.killedAtGrace(), p.deleted, "its deletion"), f.header.Subject.Grace),
			ignored, f.fate())
	},
	fix: func(f *failure) string {
		const longer = "raise terminationGracePeriodSeconds above the preStop hook plus the longest request"
		if f.pod.app.ignored {
			return longer + ", and handle " + f.pod.app.signal + " in the container's first process (a shell must exec the server)"
		}
		return longer
	},
}

// killedAtGrace is when the kubelet killed the pod's serving container, or never.
func (f *failure) killedAtGrace() float64 { return f.graceKill(f.pod, f.pod.app) }

func (s *scene) graceKill(p *pod, c *container) float64 {
	killed := p.sinceDeletion(c.kills)
	if killed-p.deleted < milliseconds(s.header.Subject.Grace)-killLag || killed > p.sinceDeletion(c.exits) {
		return never
	}
	return killed
}
