package explain

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// thinPoolMargin warns of a pod that stopped while a client still had it in its pool.
func thinPoolMargin(s *scene) (worst risk) {
	if !s.direct() || s.resolving() {
		return worst
	}
	for _, p := range s.run.Deleted(s.Workload) {
		for n := range p.Routed {
			closed, dropped := p.StoppedListening(), p.DroppedBy(n, never)
			if late := dropped - closed; happened(closed) && happened(dropped) && late > worst.severity {
				worst = risk{
					kind: "pool-margin", severity: late, unless: []string{stalePool.name, noReadyEndpoint.name},
					text:   fmt.Sprintf("%s stopped listening %s before the last client dropped it from its pool", p.Name, length(late)),
					advice: " A request in that time fails, unless a preStop sleep covers it.",
				}
			}
		}
	}
	return worst
}

// coldReplica warns of a pod that lacks keys which other copies still have.
func coldReplica(s *scene) risk {
	for _, keys := range history.ChangesOf[*lines.Keys](s.run) {
		for _, name := range slices.Sorted(maps.Keys(keys.Held)) {
			if keys.Lost == 0 && keys.Held[name] == 0 && s.startedAnew(name) {
				return risk{
					kind: "cold", text: fmt.Sprintf("No key was lost, but %s came back empty, and reads from it miss", name),
					advice: " Warm a new replica before it takes reads, or fail a miss over to another copy, as mcrouter's MissFailoverRoute does.",
				}
			}
		}
	}
	return risk{}
}

// startedAnew reports whether the pod of this name was made, or restarted, in the run.
func (s *scene) startedAnew(name string) bool {
	p := s.named(name, never)
	return p != nil && (p.IsNew() || happened(p.App.Exits.Next(s.run.Start)))
}
