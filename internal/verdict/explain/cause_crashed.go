package explain

import "fmt"

var crashed = cause{
	name:     "container-crashed",
	summary:  "the container died without notice, and traffic was still routed to it",
	symptoms: refused | broken,
	needs:    anyPod(hadOutage),
	fits: func(f *failure) bool {
		down := f.outage()
		return down != nil && happened(death(f.pod, down))
	},
	evidence: func(f *failure) string {
		down, app := f.outage(), f.pod.App
		how := "exited"
		switch {
		case app.Reason == "OOMKilled":
			how = "ran out of memory (OOMKilled)"
		case app.Kills.Next(down.From-watchLag) <= down.To:
			how = "was killed with SIGKILL"
		case app.Code != nil:
			how = fmt.Sprintf("exited with code %d", *app.Code)
		}
		return clauses(fmt.Sprintf("the container of %s %s, and the pod had no listener %s", f.pod.Name, how, lasted(down)), f.removal(down.From))
	},
	fix: func(f *failure) []Remedy {
		if f.pod.App.Reason == "OOMKilled" {
			return []Remedy{f.remedy(Elsewhere, "raise the container's memory limit, or make it use less")}
		}
		if f.serving().Readiness == nil {
			return []Remedy{f.probe(f.pod, "add a readiness probe, so that a restarted container gets no traffic before it listens, and retry on a new connection")}
		}
		return []Remedy{f.forCaller("no hook runs in a crash, so only callers can hide it: retry on a new connection")}
	},
}

// death is when the serving container ended in a time without a listener, or never.
func death(p *pod, down *span) float64 {
	if t := min(p.App.Kills.Next(down.From-watchLag), p.App.Exits.Next(down.From-watchLag)); t <= down.To && t < p.Deleted {
		return t
	}
	return never
}
