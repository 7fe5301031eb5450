package timeline

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

// longName is the length beyond which a pod is called by its suffix.
const longName = 15

// atRest is the routing of a run that has no snapshot: every replica.
func (s *scene) atRest(service *history.Service) []string {
	var ips []string
	if service == s.Subject.Service {
		for _, replica := range s.Replicas {
			ips = append(ips, replica.IP)
		}
	}
	return ips
}

// routingLanes follow the subject's Service, and each other of the system whose endpoints changed.
func (s *scene) routingLanes() (lanes []Lane) {
	var shown []*history.Service
	for _, w := range s.Workloads {
		if slice := s.sliceLane(w.Service); !slices.Contains(shown, w.Service) && (w == s.Subject || len(slice.Steps) > 0) {
			shown, lanes = append(shown, w.Service), append(append(lanes, slice), s.rulesLanes(w)...)
		}
	}
	for i := range lanes {
		if len(shown) > 1 {
			lanes[i].qualifier = " (" + lanes[i].service.Settings.Name + ")"
		}
	}
	return lanes
}

func (s *scene) sliceLane(service *history.Service) Lane {
	lane := Lane{Kind: SliceLane, Initial: Up, service: service}
	before := s.atRest(service)
	for _, listing := range service.Listings {
		if step, changed := s.reroute(listing.Sure, before, listing.IPs); changed {
			lane.add(s.Start, step)
		}
		before = listing.IPs
	}
	return lane
}

// rulesLanes has a lane for whatever routed the requests to a workload from each node.
func (s *scene) rulesLanes(w *history.Workload) (lanes []Lane) {
	if s.Proxied(w) {
		return s.proxyLanes(w)
	}
	routers := w.Service.Routers
	for _, node := range slices.Sorted(maps.Keys(routers)) {
		lanes = append(lanes, s.rulesLane(w.Service, node, routers[node].Routes[1:]))
	}
	return lanes
}

// rulesLane merges a node's changes with the EndpointSlice's, to tell when the node was behind.
func (s *scene) rulesLane(service *history.Service, node string, changes []history.Route) Lane {
	lane := Lane{Kind: RulesLane, Name: node, Initial: Up, service: service}
	if s.Header.Cell.Spec.Clients.Direct() && service == s.Subject.Service {
		lane.Kind = PoolLane
	}
	routed, listed, listings := s.atRest(service), s.atRest(service), service.Listings
	// A node can hear of a new pod before the watcher does, so only a pod that was listed can be stale.
	var dropped []string
	for state := Up; len(changes)+len(listings) > 0; {
		var step Step
		if len(changes) == 0 || len(listings) > 0 && listings[0].Sure <= changes[0].Sure {
			step.T = listings[0].Sure
			dropped = without(slices.Concat(dropped, listed), listings[0].IPs)
			listed, listings = listings[0].IPs, listings[1:]
		} else {
			step, _ = s.reroute(changes[0].Sure, routed, changes[0].IPs)
			routed, changes = changes[0].IPs, changes[1:]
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
			lane.add(s.Start, step)
		}
		state = step.State
	}
	return lane
}

// reroute describes a change from one set of addresses to another.
func (s *scene) reroute(t float64, before, after []string) (Step, bool) {
	step := Step{T: t, State: Up, drops: without(before, after), adds: without(after, before)}
	if len(after) == 0 {
		step.State = Down
	}
	var labels, details []string
	describe := func(sign, verb string, ips []string) {
		names := make([]string, len(ips))
		for i, ip := range ips {
			if names[i] = ip; s.At(ip, t) != nil {
				names[i] = s.At(ip, t).Name
			}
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
	describe("+", "added", step.adds)
	if len(labels) == 0 {
		return step, false
	}
	step.Label = strings.Join(labels, " ")
	step.Detail = fmt.Sprintf("%s (now %d)", strings.Join(details, "; "), len(after))
	return step, true
}

// suffixOf is the part of a pod's name that tells it from its siblings. An ordinal keeps the word before it, or it would read as a count.
func suffixOf(pod string) string { return cmp.Or(podSuffix.FindString(pod), pod) }

var podSuffix = regexp.MustCompile(`[^-]+(-\d{1,3})?$`)

func without(all, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(ip string) bool { return slices.Contains(unwanted, ip) })
}
