package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

var staleDNS = cause{
	name:     "stale-dns-addresses",
	summary:  "every address that the client had from DNS was of a pod that had stopped, and it had not resolved again",
	symptoms: unanswered,
	podless:  true,
	needs:    (*scene).resolving,
	fits: func(f *failure) bool {
		known := f.resolution()
		if known == nil || !f.unconnected || f.To != "" || lastStop(known) > f.end+skew {
			return false
		}
		return slices.ContainsFunc(f.Pods, func(p *pod) bool { return p.Ready.During(f.began, f.began) != nil && p.StoppedListening() > f.began })
	},
	evidence: func(f *failure) string {
		known := f.resolution()
		stopped, next := lastStop(known), "never resolved again"
		for _, later := range f.from.During(f.began, never) {
			if later.From > f.began {
				next = "next resolved " + relative(later.From, stopped, "that")
				break
			}
		}
		return fmt.Sprintf("the client on %s knew %s from a resolution %s the last of them stopped, and %s; the Service had other ready pods meanwhile",
			f.Node, words.Plural(len(known.Pods), "pod"), strings.TrimSpace(relative(known.From, stopped, "")), next)
	},
	fix: func(f *failure) []Remedy {
		now := ""
		if minReady := f.Settings.MinReady; minReady > 0 {
			now = fmt.Sprintf(" (it is %s)", minReady)
		}
		const resolveGap, usualCache, margin = 30, 30, 5
		cache := usualCache
		if known := f.header.Cluster.DNSCache; known != nil {
			cache = int(known.Std().Seconds())
		}
		repeats := fmt.Sprintf("DNS may repeat an answer for %d s more", cache)
		if cache == 0 {
			repeats = "this cluster's DNS caches nothing. If production's does, add that time"
		}
		wait := f.remedy(MinReady, fmt.Sprintf("a minReadySeconds above %d%s, so that clients hear of a new pod while an old one serves: "+
			"grpc-go resolves at most every %d s, and %s. Or have them watch the endpoints", resolveGap+cache, now, resolveGap, repeats))
		wait.Seconds = resolveGap + cache + margin
		return f.firstOf(wait, f.forCaller("have the clients watch the endpoints, or resolve again when a connection ends"))
	},
}

// resolution returns the client's latest answer from DNS, or nil.
func (f *failure) resolution() *history.Route {
	if known := f.from.During(f.began, f.began); len(known) > 0 && len(known[len(known)-1].Pods) > 0 {
		return &known[len(known)-1]
	}
	return nil
}

// lastStop is when the last of a route's pods stopped listening, or never.
func lastStop(r *history.Route) float64 {
	last := -never
	for _, p := range r.Pods {
		last = max(last, p.Unreachable())
	}
	return last
}
