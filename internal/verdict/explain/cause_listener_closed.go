package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var listenerClosed = cause{
	name:     "listener-closed-before-rules",
	summary:  "the pod stopped listening before the nodes stopped routing to it",
	symptoms: unanswered,
	needs:    (*scene).byRules,
	fits: func(f *failure) bool {
		closed := f.closing()
		if closed > f.end+skew || !f.routed() || closed-skew > f.pod.DroppedBy(f.from, f.connected) {
			return false
		}
		if f.turnedAway() {
			// A handshake that began well before the close, and got no answer, was lost to something else.
			return f.is(refused) || closed <= f.began+skew || closed <= f.chosen && happened(f.chosen)
		}
		// Closing a listener resets the connections that wait to be accepted.
		const acceptTime = 10
		return f.Outcome != lines.Truncated && !f.kept && f.connected >= min(f.pod.Signalled(), closed-acceptTime)
	},
	evidence: func(f *failure) string {
		p := f.pod
		text := fmt.Sprintf("%s closed its listener %s", p.Name, relative(f.closing(), p.Deleted, "its deletion"))
		if !happened(p.StoppedListening()) {
			text = fmt.Sprintf("%s was deleted, and %s by it", p.Name, f.fate())
		}
		dropped := p.DroppedBy(f.from, f.connected)
		if !happened(dropped) {
			return text + ", and " + f.Node + " never stopped routing to it"
		}
		text += fmt.Sprintf(", and %s routed to it until %s", f.Node, length(dropped-p.Deleted))
		if period := f.header.Cluster.MinSyncPeriod; milliseconds(period) > 1000 && f.mesh() == "" {
			text += fmt.Sprintf("; kube-proxy syncs at most once in %s (minSyncPeriod)", period)
		}
		return text
	},
	fix: func(f *failure) []Remedy {
		return f.outlastRouting(f.pod, "")
	},
}

// closing is when the deleted pod stopped listening, or never. Where the kernel
// gave no such line, its own refusal of this very connection shows that it had.
func (f *failure) closing() float64 {
	p := f.pod
	if p.Closed == nil && happened(f.chosen) && f.Outcome == lines.Refused && p.Deleted <= f.end {
		return f.began
	}
	return p.Unreachable()
}
