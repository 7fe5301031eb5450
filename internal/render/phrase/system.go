package phrase

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

// Party names one end of a hop. A workload has its namespace added only if one nearer the entry has the same name.
func Party(h *record.Header, p record.Party) string {
	if p.Workload == "" || h.System == nil {
		return cmp.Or(p.Workload, p.Address, explain.Clients)
	}
	switch i := slices.IndexFunc(h.System.Workloads, func(w record.Subject) bool { return w.Workload == p.Workload }); {
	case i < 0:
		return p.Workload
	case h.System.Workloads[i].Namespace != p.Namespace:
		return p.Workload + " in " + p.Namespace
	default:
		return h.Original(h.System.Workloads[i])
	}
}

// workloads lists those that requests reached, and the one that the fault hit.
func workloads(h *record.Header) (names []string) {
	if h.System == nil {
		return []string{withPods(h.Original(h.Subject), h.Subject)}
	}
	reached := map[record.Party]bool{{Namespace: h.Subject.Namespace, Workload: h.Subject.Workload}: true}
	for _, hop := range h.System.Hops {
		if !hop.DNS {
			reached[record.Party{Namespace: hop.To.Namespace, Workload: hop.To.Workload}] = true
		}
	}
	for _, w := range h.System.Workloads {
		if party := (record.Party{Namespace: w.Namespace, Workload: w.Workload}); reached[party] {
			names = append(names, withPods(Party(h, party), w))
		}
	}
	return firstFew(names, 20)
}

func withPods(name string, w record.Subject) string {
	return name + " (" + words.Plural(w.Replicas, "pod") + ")"
}

// CauseLabel heads a cause with the requests that it cost, if any, and with its hop. The clients' own goes without saying.
func CauseLabel(cause explain.Cause) string {
	label := "Cause"
	if cause.Failures > 0 {
		label += " (" + words.Decimal(float64(cause.Failures)) + ")"
	}
	if behindTheEntry(cause) {
		label += " on " + cause.Hop.String()
	}
	return label
}

// FixLabel heads a cause's fix. Behind the first hop it names the workload in which the change belongs.
func FixLabel(cause explain.Cause) string {
	if behindTheEntry(cause) {
		return "Fix" + prefixed(" in ", cause.Workload)
	}
	return "Fix"
}

func behindTheEntry(cause explain.Cause) bool {
	return cause.Hop.From != "" && cause.Hop.From != explain.Clients
}
