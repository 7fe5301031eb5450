package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

var staleDNS = cause{
	name:     "stale-dns-addresses",
	summary:  "every address that the client had from DNS was of a pod that had stopped, and it had not resolved again",
	symptoms: unanswered,
	podless:  true,
	needs:    (*scene).resolving,
	fits: func(f *failure) bool {
		known := f.resolution()
		if known == nil || !f.unconnected || f.To != "" || known.lastStop() > f.end+skew {
			return false
		}
		return slices.ContainsFunc(f.pods, func(p *pod) bool { return p.ready.during(f.began, f.began) != nil && p.stoppedListening() > f.began })
	},
	evidence: func(f *failure) string {
		known := f.resolution()
		stopped, next := known.lastStop(), "never resolved again"
		for _, later := range f.from.during(f.began, never) {
			if later.from > f.began {
				next = "next resolved " + relative(later.from, stopped, "that")
				break
			}
		}
		return fmt.Sprintf("the client on %s knew %s from a resolution %s the last of them stopped, and %s; the Service had other ready pods meanwhile",
			f.Node, words.Plural(len(known.pods), "pod"), strings.TrimSpace(relative(known.from, stopped, "")), next)
	},
	fix: func(f *failure) string {
		now := ""
		if minReady := f.header.Subject.MinReady; minReady > 0 {
			now = fmt.Sprintf(" (it is %s)", minReady)
		}
		return "a minReadySeconds above 60" + now + ", so that clients hear of a new pod while an old one serves: grpc-go resolves at most every 30 s, " +
			"and DNS may repeat an answer for 30 s more. Or have them watch the endpoints"
	},
}

// resolution returns the client's latest answer from DNS, or nil.
func (f *failure) resolution() *route {
	if known := f.from.during(f.began, f.began); len(known) > 0 && len(known[len(known)-1].pods) > 0 {
		return &known[len(known)-1]
	}
	return nil
}

// lastStop is when the last of a route's pods stopped listening, or never.
func (r *route) lastStop() float64 {
	last := -never
	for _, p := range r.pods {
		last = max(last, p.unreachable())
	}
	return last
}
