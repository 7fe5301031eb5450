package explain

import "fmt"

var routedUnready = cause{
	name:     "routed-while-not-ready",
	summary:  "the Service has publishNotReadyAddresses, so it routed to a pod that was starting or terminating",
	symptoms: anySymptom,
	needs:    func(s *scene) bool { return len(s.Service.Forced) > 0 },
	fits: func(f *failure) bool {
		return f.forced() != nil && f.routed() && (f.turnedAway() || f.pod.Signalled() <= f.began || f.phase() == Starting)
	},
	evidence: func(f *failure) string {
		state := "terminating"
		if f.pod.Deleted > f.end {
			state = "not ready"
		}
		return clauses(fmt.Sprintf("the EndpointSlice of svc/%s listed %s as ready %s while it was %s", f.Service.Settings.Name, f.pod.Name, lasted(f.forced()), state), f.fate())
	},
	fix: func(f *failure) []Remedy {
		name := f.Service.Settings.Name
		if f.Service.Settings.ClusterIP == "" {
			return []Remedy{f.remedy(Elsewhere, fmt.Sprintf("give the callers a Service without publishNotReadyAddresses, and keep svc/%s for the pods to find each other", name))}
		}
		r := f.remedy(ReadyOnly, fmt.Sprintf("remove publishNotReadyAddresses from svc/%s. With it, no probe or sleep takes a pod out of the Service", name))
		r.Service = name
		return []Remedy{r}
	},
}

// forced returns the time in which the pod was listed against its state, if the nodes may still have followed that.
func (f *failure) forced() *span {
	if forced := f.Service.Forced[f.pod]; forced != nil {
		return forced.During(f.began-f.syncPeriod()-watchLag, f.began+watchLag)
	}
	return nil
}
