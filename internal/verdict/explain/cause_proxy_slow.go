package explain

import (
	"fmt"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

var proxySlowToAdd = cause{
	name:     "proxy-slow-to-add-pods",
	summary:  "the proxy had dropped every old pod, and had yet to use a new one",
	symptoms: refused,
	podless:  true,
	needs:    func(s *scene) bool { return s.inner() && s.hop.Direct },
	fits: func(f *failure) bool {
		if !f.unsent || f.firstNewcomer() > f.began {
			return false
		}
		if used := f.firstUse(); !happened(used) || used < f.began {
			return false
		}
		// One that still tries the old pods is slow to drop them, which a sleep outlasts.
		return !slices.ContainsFunc(f.Pods, func(p *pod) bool { return !p.IsNew() && p.Deleted > f.end }) && !slices.ContainsFunc(f.exchange.Calls, history.Call.Broke)
	},
	evidence: func(f *failure) string {
		return fmt.Sprintf("every old pod had been deleted, and %s first called a new one %s; %s", f.caller(), relative(f.firstUse(), f.firstNewcomer(), "one was ready"), f.fate())
	},
	fix: func(f *failure) []Remedy {
		const margin = 2
		needed := seconds(f.firstUse()-f.firstNewcomer()) + margin
		wait := f.remedy(MinReady, fmt.Sprintf("set minReadySeconds to %d, so that an old pod stays until the proxy uses a new one", needed))
		wait.Seconds = needed
		if f.rolledOut() && f.admits(wait) {
			return []Remedy{wait}
		}
		return []Remedy{f.forCaller("have it use a new pod of " + f.Settings.Workload + " as soon as that is ready")}
	},
}

// firstUse is when the caller first called a new pod, or never.
func (f *failure) firstUse() float64 {
	for _, c := range f.exchange.Calls {
		if c.Callee != nil && c.Callee.IsNew() {
			return c.T
		}
	}
	return never
}
