package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var stalePool = cause{
	name:     "stopped-before-client-pool",
	summary:  "the pod stopped before the client had dropped it from its own pool",
	symptoms: unanswered,
	needs:    func(s *scene) bool { return s.direct() && !s.resolving() },
	fits: func(f *failure) bool {
		if listenerClosed.fits(f) {
			return true // the same race, with the pool in the place of the rules
		}
		// An answer that was cut short, or a request that the pod had had for long, is no matter of routing.
		pooled, closed := f.pod.Routed[f.from], f.closing()
		return happened(f.pod.Deleted) && closed <= f.end+skew && (f.turnedAway() || closed <= f.began+skew && f.Outcome != lines.Truncated) &&
			pooled != nil && pooled.During(f.began, f.began) != nil
	},
	evidence: func(f *failure) string {
		p := f.pod
		text := fmt.Sprintf("%s stopped listening %s, and the client on %s", p.Name, relative(f.closing(), p.Deleted, "its deletion"), f.Node)
		if dropped := p.DroppedBy(f.from, f.began); happened(dropped) {
			return text + " kept it in its pool until " + length(dropped-p.Deleted)
		}
		return text + " never dropped it"
	},
	fix: func(f *failure) []Remedy {
		return f.outlastRouting(f.pod, " that outlasts the clients' view of the endpoints: 2 s for one that watches them, and the period of its reload for a proxy that polls")
	},
}
