package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var staleRules = cause{
	name:     "stale-node-rules",
	summary:  "one node's rules were stale: it went on routing to a pod that had left the Service",
	symptoms: anySymptom,
	needs:    (*scene).byRules,
	fits: func(f *failure) bool {
		unlisted := f.pod.Unlisted(f.began)
		if unlisted > f.began {
			return false
		}
		// Two working nodes can be a whole sync period apart.
		const slowSync = 2000
		due := min(f.pod.DroppedBy(f.from, f.began), f.run.End) - f.syncPeriod() - slowSync
		frozen := f.frozenProxy() != nil
		if !frozen && due < unlisted || !f.routed() || !f.turnedAway() && !f.pastServing() {
			return false
		}
		others := f.droppedElsewhere()
		if frozen {
			return others <= f.began || !happened(others)
		}
		return others <= min(f.began, due)
	},
	evidence: func(f *failure) string {
		unlisted := f.pod.Unlisted(f.began)
		text := fmt.Sprintf("the EndpointSlice dropped %s, and %s never followed", f.pod.Name, f.Node)
		if dropped := f.pod.DroppedBy(f.from, f.began); happened(dropped) {
			text = fmt.Sprintf("%s dropped %s %s", f.Node, f.pod.Name, relative(dropped, unlisted, "the EndpointSlice did"))
		}
		if others := f.droppedElsewhere(); happened(others) {
			text += "; another node took " + length(max(0, others-unlisted))
		}
		if frozen := f.frozenProxy(); frozen != nil {
			text += "; its kube-proxy was frozen " + lasted(frozen)
		}
		return text + f.starvedProxy()
	},
	fix: func(f *failure) []Remedy {
		if f.starvedProxy() != "" {
			return []Remedy{f.remedy(Elsewhere, "free some CPU on the host, and run the test again")}
		}
		return []Remedy{f.remedy(Elsewhere, "restart that node's kube-proxy, and alert when its kubeproxy_sync_proxy_rules_last_timestamp_seconds falls behind "+
			"kubeproxy_sync_proxy_rules_last_queued_timestamp_seconds. No setting of the pod helps")}
	},
}

// starvedProxy is a sentence about the host, if its lack of CPU may be why the node lagged.
func (f *failure) starvedProxy() string {
	if f.frozenProxy() != nil {
		return ""
	}
	return f.hostWords(f.pod.Unlisted(f.began), f.pod.DroppedBy(f.from, f.began))
}

// frozenProxy returns the freeze of the client's kube-proxy that kept it from hearing of the pod's leaving, or nil.
func (f *failure) frozenProxy() *span {
	return f.run.Harmed(harm{Op: faults.OpStop, Node: f.Node}).During(f.pod.Unlisted(f.began), f.began)
}

// droppedElsewhere is when the first of the other nodes stopped routing to the pod, or never.
func (f *failure) droppedElsewhere() float64 {
	// With no ready endpoint a node rightly goes back to a terminating pod, so earlier drops show no lag.
	gap := f.Service.Unready.Latest(f.began)
	fellBack := gap != nil && gap.From > f.pod.Unlisted(f.began)
	first := never
	for n := range f.pod.Routed {
		if dropped := f.pod.DroppedBy(n, f.began); n != f.from && (!fellBack || dropped > gap.From) {
			first = min(first, dropped)
		}
	}
	return first
}
