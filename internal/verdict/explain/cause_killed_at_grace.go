package explain

import "fmt"

// killLag, in milliseconds, is how far from the end of the grace period the kubelet's SIGKILL may come.
// It counts in whole seconds, and gives two more after a hook that overran.
const killLag = 3000

var killedAtGrace = cause{
	name:     "killed-at-grace",
	summary:  "the pod was killed at the end of its grace period, with requests in flight",
	symptoms: broken | silent,
	fits: func(f *failure) bool {
		killed := f.killedAtGrace()
		// A killed process takes a moment to close its connections.
		return !f.unconnected && (f.began <= killed || !f.dialed && f.began <= killed+skew) && killed <= f.end+skew
	},
	evidence: func(f *failure) string {
		p, ignored := f.pod, ""
		if p.App.Ignored {
			ignored = "it had ignored " + p.App.Signal
		}
		return clauses(fmt.Sprintf("%s got SIGKILL %s, with a grace period of %s", p.Name, relative(f.killedAtGrace(), p.Deleted, "its deletion"), f.Settings.Grace),
			ignored, f.fate())
	},
	fix: func(f *failure) []Remedy {
		if f.pod.App.Ignored {
			// A server that never hears of the stop serves on, and a request is in flight whenever the kill comes.
			return f.drain(f.pod, f.pod.App)
		}
		return []Remedy{f.longerGrace("raise terminationGracePeriodSeconds above the preStop hook plus the longest request")}
	},
}

// killedAtGrace is when the kubelet killed the pod's serving container, or never.
func (f *failure) killedAtGrace() float64 { return f.graceKill(f.pod, f.pod.App) }

func (s *scene) graceKill(p *pod, c *container) float64 {
	killed := p.SinceDeletion(c.Kills)
	if killed-p.Deleted < milliseconds(s.Settings.Grace)-killLag || killed > p.SinceDeletion(c.Exits) {
		return never
	}
	return killed
}
