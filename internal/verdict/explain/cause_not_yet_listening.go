package explain

import "fmt"

var notYetListening = cause{
	name:     "routed-before-listening",
	summary:  "a new pod was routed to before it listened",
	symptoms: refused,
	needs:    anyPod((*pod).IsNew),
	fits: func(f *failure) bool {
		p := f.pod
		if !p.IsNew() || !f.routed() {
			return false
		}
		if happened(p.Listened) {
			return f.began < p.Listened
		}
		// No line shows it listening, which proves something only if this very connection went there.
		return happened(f.chosen) && p.Deleted > f.end && p.Closed == nil && f.answersOf(p).Next(-never) > f.began
	},
	evidence: func(f *failure) string {
		p := f.pod
		if routed := p.Routed[f.from]; routed != nil && happened(p.Listened) {
			return fmt.Sprintf("%s began to route to %s %s", f.Node, p.Name, relative((*routed)[0].From, p.Listened, "it listened"))
		}
		return fmt.Sprintf("%s by %s, %s and before it had answered any", f.fate(), p.Name, relative(f.began, p.Born, "that pod was made"))
	},
	fix: func(f *failure) []Remedy {
		if f.proxied() && f.serving().Readiness != nil && !f.opaque() && !happened(readySince(f.pod, f.end+watchLag)) {
			return []Remedy{f.forCaller("send only to ready pods: this one was not")}
		}
		return f.probeThePort(f.pod)
	},
}

func (s *scene) probeThePort(p *pod) []Remedy {
	if s.serving().Readiness == nil {
		return []Remedy{s.probe(p, "add a readiness probe on the port that serves: without one, a pod is ready as soon as its process starts")}
	}
	return []Remedy{s.remedy(Elsewhere, "make the readiness probe pass only once the port that serves is open: it passed before")}
}
