package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

var noReadyEndpoint = cause{
	name:     "no-ready-endpoint",
	summary:  "the Service had no ready endpoint",
	symptoms: unanswered,
	podless:  true,
	needs:    func(s *scene) bool { return !s.proxied() },
	fits: func(f *failure) bool {
		if f.withoutEndpoint() == nil {
			return false
		}
		// What would be the race, if there were another pod to go to.
		return f.pod == nil && f.turnedAway() || f.pod != nil && listenerClosed.fits(f)
	},
	evidence: func(f *failure) string {
		gap := f.withoutEndpoint()
		text := "the EndpointSlice had no ready endpoint " + lasted(gap)
		if f.pod == nil && !f.direct() && !f.unsent {
			text = fmt.Sprintf("the rules of %s had no backend %s", f.Node, lasted(gap))
		}
		if happened(f.fault()) {
			text += ", from " + relative(gap.From, f.fault(), "the fault")
		}
		if down := f.dependencyBefore(gap.From); down != nil {
			text += "; every replica turned unready after the dependency failed"
			if happened(down.To) && happened(gap.To) {
				text += ", and traffic came back " + relative(gap.To, down.To, "the heal")
			}
		}
		if happened(f.run.Node(f.Node).HeldBack.Next(gap.From)) {
			text += "; the kernel limited its ICMP refusals, so some connects timed out instead"
		}
		return text
	},
	fix: func(f *failure) []Remedy {
		return f.keepAReplica(f.withoutEndpoint())
	},
}

// withoutEndpoint returns the time with no endpoint that the request met, or nil.
func (f *failure) withoutEndpoint() *span {
	switch {
	case f.pod != nil:
	case f.unsent:
		return f.Service.Unready.During(f.began, f.began)
	case f.resolving(): // DNS is not asked, so the client's pool is never empty
		return f.Service.Unready.During(f.began, f.began+watchLag)
	case happened(f.chosen) || f.To != "":
		return nil
	case f.is(refused):
		return f.from.Empty.During(f.began, f.connected)
	default: // the kernel limits its refusals, so some connects get no answer
		return f.from.Empty.During(f.began, min(f.connected, f.began+skew))
	}
	// With no ready endpoint, kube-proxy falls back on the terminating ones.
	if f.pod.StoppedListening() <= f.end+skew {
		// The last pod may close before the EndpointSlice has heard of its deletion.
		at := max(f.began, min(f.pod.Unlisted(f.began), f.run.End))
		return f.Service.Unready.During(at, at)
	}
	return nil
}

func (s *scene) dependencyBefore(t float64) *span {
	return s.run.Harmed(history.DependencyHarm).Latest(t)
}
