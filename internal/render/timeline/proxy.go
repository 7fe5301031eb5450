package timeline

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// proxyLanes stand in for the nodes' rules when the clients go through a proxy. Only what
// it sends shows its view: it has a pod from the first arrival, and a deleted one until the last.
func (s *scene) proxyLanes() []Lane {
	first, last, deleted := map[string]float64{}, map[string]float64{}, map[string]bool{}
	for _, line := range s.lines {
		switch line := line.(type) {
		case *lines.Arrival:
			first[line.Pod], last[line.Pod] = cmp.Or(first[line.Pod], line.T), line.T
		case *lines.Pod:
			if line.Deleting {
				deleted[line.Name] = true
			}
		}
	}
	if len(deleted) == 0 || s.header.Subject.Streams {
		return nil
	}
	type change struct {
		t    float64
		ip   string
		adds bool
	}
	var changes []change
	routed := s.atRest()
	for ip, pod := range s.podAt {
		if t, reached := first[pod]; reached && !slices.Contains(routed, ip) {
			changes = append(changes, change{t, ip, true})
		}
		if deleted[pod] {
			changes = append(changes, change{cmp.Or(last[pod], s.run.Start), ip, false})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.t, b.t), cmp.Compare(a.ip, b.ip)) })
	var routings []routing
	for _, c := range changes {
		if routed = without(routed, []string{c.ip}); c.adds {
			routed = append(routed, c.ip)
		}
		routings = append(routings, routing{c.t, routed})
	}
	return []Lane{s.rulesLane("of the proxy", routings)}
}
