package timeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// longName is the length beyond which a pod is called by its suffix.
const longName = 15

// routing is the addresses that receive new connections from a time on.
type routing struct {
	t   float64
	ips []string
}

// atRest is the routing of a run that has no snapshot: every replica.
func (s *scene) atRest() []string {
	var ips []string
	for _, replica := range s.run.Replicas {
		ips = append(ips, replica.IP)
	}
	return ips
}

func (s *scene) sliceLane() Lane {
	lane := Lane{Kind: SliceLane, Initial: Up}
	before := s.atRest()
	for _, line := range s.lines {
		slice, ok := line.(*lines.Slice)
		if !ok || s.header.Subject.Service != "" && slice.Service != s.header.Subject.Service {
			continue
		}
		var ready []string
		for _, endpoint := range slice.Endpoints {
			if endpoint.Ready {
				ready = append(ready, endpoint.IP)
			}
		}
		if step, changed := s.reroute(slice.T, before, ready); changed {
			lane.add(s.run.Start, step)
			s.listed = append(s.listed, routing{slice.T, ready})
		}
		before = ready
	}
	return lane
}

// rulesLanes has a lane for each node. With sidecars their host lists do the routing, and stand in.
func (s *scene) rulesLanes() []Lane {
	if w := s.header.Cell.Spec.Workload; w != nil && w.Via != "" {
		return s.proxyLanes()
	}
	rules, hosts := map[string][]routing{}, map[string][]routing{}
	note := func(byNode map[string][]routing, line *lines.Rules) {
		ips := make([]string, len(line.Backends))
		for i, backend := range line.Backends {
			ips[i] = hostOf(backend)
		}
		byNode[line.Node] = append(byNode[line.Node], routing{line.T, ips})
	}
	for _, line := range s.lines {
		if sidecar, is := line.(*lines.Hosts); is {
			note(hosts, &sidecar.Rules)
		} else if routes := s.header.Subject.RoutesIn(line); routes != nil {
			note(rules, routes)
		}
	}
	if len(hosts) > 0 {
		rules = hosts
	}
	var lanes []Lane
	for _, node := range slices.Sorted(maps.Keys(rules)) {
		lanes = append(lanes, s.rulesLane(node, rules[node]))
	}
	return lanes
}

// rulesLane merges a node's changes with the EndpointSlice's, to tell when the node was behind.
func (s *scene) rulesLane(node string, changes []routing) Lane {
	lane := Lane{Kind: RulesLane, Name: node, Initial: Up}
	if s.header.Cell.Spec.Clients.Direct() {
		lane.Kind = PoolLane
	}
	routed, listed, listings := s.atRest(), s.atRest(), s.listed
	// A node can hear of a new pod before the watcher does, so only a pod that was listed can be stale.
	var dropped []string
	for state := Up; len(changes)+len(listings) > 0; {
		var step Step
		if len(changes) == 0 || len(listings) > 0 && listings[0].t <= changes[0].t {
			step.T = listings[0].t
			dropped = without(slices.Concat(dropped, listed), listings[0].ips)
			listed, listings = listings[0].ips, listings[1:]
		} else {
			step, _ = s.reroute(changes[0].t, routed, changes[0].ips)
			routed, changes = changes[0].ips, changes[1:]
		}
		switch {
		case len(routed) == 0:
			step.State = Down
		case len(without(routed, dropped)) < len(routed):
			step.State = Stale
		default:
			step.State = Up
		}
		if step.Label != "" || step.State != state {
			lane.add(s.run.Start, step)
		}
		state = step.State
	}
	return lane
}

// reroute describes a change from one set of addresses to another.
func (s *scene) reroute(t float64, before, after []string) (Step, bool) {
	step := Step{T: t, State: Up, drops: without(before, after)}
	if len(after) == 0 {
		step.State = Down
	}
	var labels, details []string
	describe := func(sign, verb string, ips []string) {
		names := make([]string, len(ips))
		for i, ip := range ips {
			names[i] = s.nameOf(ip)
			suffix := suffixOf(names[i])
			if labels = append(labels, sign+suffix); len(names[i]) > longName {
				names[i] = "…" + suffix
			}
		}
		if len(ips) > 0 {
			details = append(details, verb+" "+strings.Join(names, ", "))
		}
	}
	describe("-", "dropped", step.drops)
	describe("+", "added", without(after, before))
	if len(labels) == 0 {
		return step, false
	}
	step.Label = strings.Join(labels, " ")
	step.Detail = fmt.Sprintf("%s (now %d)", strings.Join(details, "; "), len(after))
	return step, true
}

// suffixOf is the part of a pod's name that tells it from its siblings.
func suffixOf(pod string) string { return cmp.Or(pod[strings.LastIndexByte(pod, '-')+1:], pod) }

func without(all, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(ip string) bool { return slices.Contains(unwanted, ip) })
}
