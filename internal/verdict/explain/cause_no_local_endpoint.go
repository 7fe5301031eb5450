package explain

import (
	"fmt"
	"slices"
	"strings"
)

var noLocalEndpoint = cause{
	name:     "no-local-endpoint",
	summary:  "the Service has internalTrafficPolicy: Local, and the caller's node had no ready pod",
	symptoms: unanswered,
	podless:  true,
	needs:    func(s *scene) bool { return s.Service.Settings.Local && !s.proxied() },
	fits: func(f *failure) bool {
		// Until it has gone, the node falls back on its terminating pod.
		if f.unsent || f.pod != nil && f.pod.Unreachable() > f.end+skew || !f.turnedAway() && (f.pod == nil || !listenerClosed.fits(f)) {
			return false
		}
		if f.pod == nil {
			return f.from.Empty.During(f.began, f.began+skew) != nil
		}
		return !slices.ContainsFunc(f.Pods, func(p *pod) bool {
			return p.Node == f.Node && p != f.pod && p.Ready.During(f.began, f.began) != nil && p.Deleted > f.began
		})
	},
	evidence: func(f *failure) string {
		text := f.Node + " had no ready pod of " + f.Settings.Workload
		if gap := f.from.Empty.During(f.began, f.began+f.syncPeriod()+watchLag); gap != nil {
			text += ", and its rules had no backend " + lasted(gap)
		}
		return clauses(text, f.fate())
	},
	fix: func(f *failure) []Remedy {
		drop := fmt.Sprintf("drop internalTrafficPolicy: Local from svc/%s, so that a node with no pod uses another's", f.Service.Settings.Name)
		if !f.rolledOut() || !strings.HasPrefix(f.Settings.Workload, "ds/") {
			return []Remedy{f.remedy(Elsewhere, drop+". With that policy, only a retry covers the time until the node has a ready pod again")}
		}
		return f.firstOf(
			f.remedy(Surge, "set the updateStrategy to maxSurge: 1 and maxUnavailable: 0, so that each node's new pod is ready before its old one stops"),
			f.remedy(Elsewhere, drop))
	},
}
