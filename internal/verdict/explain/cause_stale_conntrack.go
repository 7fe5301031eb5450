package explain

import "fmt"

var staleConntrack = cause{
	name:     "stale-conntrack",
	summary:  "an old conntrack entry sent a new connection to a pod that had left",
	symptoms: refused | silent,
	needs:    (*scene).byRules,
	fits: func(f *failure) bool {
		// An unanswered handshake is remembered for two minutes, and each new try renews it.
		const memory = 120_000
		old := f.inherited
		return old != nil && old.pod == f.pod && f.began-old.t <= memory && f.turnedAway() && f.pod.DroppedBy(f.from, f.began) < f.began
	},
	evidence: func(f *failure) string {
		return fmt.Sprintf("%s on port %d, %s the node had dropped %s. It made no entry of its own, and that port's entry of %s earlier led to that pod",
			f.fate(), f.LocalPort, length(f.began-f.pod.DroppedBy(f.from, f.began))+" after", f.pod.Name, length(f.began-f.inherited.t))
	},
	fix: func(f *failure) []Remedy {
		retry := f.forCaller("retry from a new source port")
		return f.firstOf(f.sleep(Sleep, f.serving(), f.routingTime(), "a preStop sleep, so that no handshake goes unanswered and leaves such an entry; and clients that retry from a new source port"), retry)
	},
}
