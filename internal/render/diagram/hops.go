package diagram

import (
	"path"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

type hop struct {
	from, to string
	failures int
}

// knownHops lists those that a header tells of.
func knownHops(h *record.Header) (hops []hop) {
	if h.System == nil {
		return nearHops(h)
	}
	for _, known := range h.System.Hops {
		// Nearly everything calls DNS, which would turn every chain into a tree.
		if !known.DNS || known.To.Workload == h.Subject.Workload {
			hops = append(hops, hop{from: phrase.Party(h, known.From), to: phrase.Party(h, known.To)})
		}
	}
	return hops
}

// nearHops are those next to the workload, which is all that an older record saw.
func nearHops(h *record.Header) []hop {
	own, name := h.Cell.Spec.Workload, h.Original(h.Subject)
	hops := []hop{{from: explain.Clients, to: name}}
	if own.Via != "" {
		hops = []hop{{from: explain.Clients, to: own.Via}, {from: own.Via, to: name}}
	}
	if own.Dependency != "" {
		hops = append(hops, hop{from: name, to: "svc/" + path.Base(own.Dependency)})
	}
	return hops
}

// brokenHop is the one that a cause names. Of its ends, the cause knows the namespace of the one to change.
func brokenHop(h *record.Header, cause explain.Cause) hop {
	name := func(end string) string {
		if end != cause.Workload {
			return end
		}
		return phrase.Party(h, record.Party{Namespace: cause.Namespace, Workload: end})
	}
	return hop{name(cause.Hop.From), name(cause.Hop.To), cause.Failures}
}
