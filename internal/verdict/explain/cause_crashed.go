package explain

import (
	"fmt"
)

var crashed = cause{
	name:     "container-crashed",
	summary:  "the container died without notice, and traffic was still routed to it",
	symptoms: refused | broken,
	needs:    anyPod((*pod).hadOutage),
	fits: func(f *failure) bool {
		down := f.outage()
		return down != nil && happened(f.pod.death(down))
	},
	evidence: func(f *failure) string {
		down, app := f.outage(), f.pod.app
		how := "exited"
		switch {
		case app.reason == "OOMKilled":
			how = "ran out of memory (OOMKilled)"
		case app.kills.next(down.from-watchLag) <= down.to:
			how = "was killed with SIGKILL"
		case app.code != nil:
			how = fmt.Sprintf("exited with code %d", *app.code)
		}
		return clauses(fmt.Sprintf("the container of %s %s, and the pod had no listener %s", f.pod.name, how, lasted(down)), f.removal(down.from))
	},
	fix: func(f *failure) string {
		switch {
		case f.pod.app.reason == "OOMKilled":
			return "raise the container's memory limit, or make it use less"
		case f.serving().Readiness == nil:
			return "add a readiness probe, so that a restarted container gets no traffic before it listens, and retry on a new connection"
		}
		return "no hook runs in a crash, so only clients can hide it: retry on a new connection"
	},
}

// death is when the serving container ended in a time without a listener, or never.
func (p *pod) death(down *span) float64 {
	if t := min(p.app.kills.next(down.from-watchLag), p.app.exits.next(down.from-watchLag)); t <= down.to && t < p.deleted {
		return t
	}
	return never
}
