package timeline

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

// proxyLanes stand in for the nodes' rules when a proxy picks the pods. Only what
// it sends shows its view: it has a pod from the first arrival, and a deleted one until the last.
func (s *scene) proxyLanes(w *history.Workload) []Lane {
	type change struct {
		t    float64
		ip   string
		adds bool
	}
	var changes []change
	for _, p := range w.Pods {
		if !p.IsNew() {
			changes = append(changes, change{-history.Never, p.IP, true})
		} else if len(p.Arrivals) > 0 {
			changes = append(changes, change{p.Arrivals[0], p.IP, true})
		}
		if last := p.Arrivals.Last(history.Never); history.Happened(p.Deleted) {
			if !history.Happened(last) {
				last = s.Start
			}
			changes = append(changes, change{last, p.IP, false})
		}
	}
	if !slices.ContainsFunc(changes, func(c change) bool { return !c.adds }) || s.Header.Subject.Streams {
		return nil
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.t, b.t), cmp.Compare(a.ip, b.ip)) })
	routed := s.atRest(w.Service)
	var routes []history.Route
	for _, c := range changes {
		if routed = without(routed, []string{c.ip}); c.adds {
			routed = append(routed, c.ip)
		}
		routes = append(routes, history.Route{Sure: c.t, IPs: routed})
	}
	return []Lane{s.rulesLane(w.Service, "of the proxy", routes)}
}
