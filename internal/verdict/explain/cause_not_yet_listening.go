package explain

import (
	"fmt"
)

var notYetListening = cause{
	name:     "routed-before-listening",
	summary:  "a new pod was routed to before it listened",
	symptoms: refused,
	needs:    anyPod((*pod).isNew),
	fits: func(f *failure) bool {
		p := f.pod
		if !p.isNew() || !f.routed() {
			return false
		}
		if happened(p.listened) {
			return f.began < p.listened
		}
		// No line shows it listening, which proves something only if this very connection went there.
		return happened(f.chosen) && p.deleted > f.end && p.closed == nil && f.answersOf(p).next(-never) > f.began
	},
	evidence: func(f *failure) string {
		p := f.pod
		if routed := p.routed[f.from]; routed != nil && happened(p.listened) {
			return fmt.Sprintf("%s began to route to %s %s", f.Node, p.name, relative((*routed)[0].from, p.listened, "it listened"))
		}
		return fmt.Sprintf("%s by %s, %s and before it had answered any", f.fate(), p.name, relative(f.began, p.born, "that pod was made"))
	},
	fix: func(f *failure) string {
		if f.serving().Readiness == nil {
			return "add a readiness probe on the port that serves: without one, a pod is ready as soon as its process starts"
		}
		return "make the readiness probe pass only once the port that serves is open: it passed before"
	},
}
