package explain

import (
	"slices"
	"sort"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// node is where one node sent the Service's new connections.
type node struct {
	number int
	routes []route
	// empty is when it had no backend.
	empty spans
	// notReady is when Kubernetes had given it up.
	notReady spans
	// heldBack is when its kernel reported ICMP errors that it had not sent.
	heldBack stamps
}

// route is a set of backends. It came into force between from and sure, which differ if rules are polled.
type route struct {
	from, sure float64
	pods       []*pod
}

// during returns the routes that may have been in force between two stamps.
func (n *node) during(from, to float64) []route {
	first := max(0, sort.Search(len(n.routes), func(i int) bool { return n.routes[i].sure >= from })-1)
	last := first
	for last < len(n.routes) && n.routes[last].from <= to {
		last++
	}
	return n.routes[first:last]
}

// droppedBy returns when a node stopped routing to the pod, for the last time
// that it had begun to by t. It is never if it did not stop.
func (p *pod) droppedBy(n *node, t float64) float64 {
	if routed := p.routed[n]; routed != nil {
		if last := routed.latest(t); last != nil {
			return last.to
		}
	}
	return never
}

// unlisted returns when the EndpointSlice stopped listing the pod as ready, as droppedBy does.
func (p *pod) unlisted(t float64) float64 {
	if last := p.ready.latest(t); last != nil {
		return last.to
	}
	return never
}

func (s *scene) node(name string) *node {
	n := s.nodes[name]
	if n == nil {
		n = &node{number: len(s.nodes)}
		s.nodes[name] = n
	}
	return n
}

// readRoutes follows the EndpointSlice and each node's rules. A sidecar mesh
// bypasses the rules, and there the hosts of the client's proxy stand for them.
func (s *scene) readRoutes() {
	ready := s.replicas()
	for _, p := range ready {
		p.ready.begin(-never)
	}
	for _, line := range s.states {
		switch line := line.(type) {
		case *lines.Slice:
			if s.isService(line) {
				ready = s.noteSlice(line, ready)
			}
		case *lines.Rules, *lines.Pool:
			if routes := s.header.Subject.RoutesIn(line); routes != nil && s.mesh() != "sidecar" {
				s.noteRules(routes)
			}
		case *lines.Hosts:
			if s.mesh() == "sidecar" {
				s.noteRules(&line.Rules)
			}
		case *lines.Drops:
			if line.Pod == "" && line.Grown["IcmpOutRateLimitHost"]+line.Grown["IcmpOutRateLimitGlobal"] > 0 {
				n := s.node(line.Node)
				n.heldBack = append(n.heldBack, line.T)
			}
		case *lines.Node:
			s.node(line.Name).notReady.set(line.T, !line.Ready)
		}
	}
}

// replicas are the pods that served when the run began. They stand in for a snapshot, which the reference lacks.
func (s *scene) replicas() []*pod {
	return slices.DeleteFunc(slices.Clone(s.pods), func(p *pod) bool { return p.isNew() || p.deleted < s.run.Start })
}

func (s *scene) noteSlice(line *lines.Slice, before []*pod) (ready []*pod) {
	anyReady := false
	for _, endpoint := range line.Endpoints {
		anyReady = anyReady || endpoint.Ready
		if p := current(s.byIP[endpoint.IP], line.T); p != nil && endpoint.Ready {
			ready = append(ready, p)
		}
	}
	s.unready.set(line.T, !anyReady)
	follow(before, ready, line.T, line.T, func(p *pod) *spans { return &p.ready })
	return ready
}

func (s *scene) noteRules(line *lines.Rules) {
	n := s.node(line.Node)
	routedBy := func(p *pod) *spans { return entry(p.routed, n) }
	if n.routes == nil {
		n.routes = []route{{-never, -never, s.replicas()}}
		follow(nil, n.routes[0].pods, -never, -never, routedBy)
	}
	before, next := n.routes[len(n.routes)-1], route{from: line.T, sure: line.T}
	if line.Prev != nil {
		next.from = max(before.sure, min(*line.Prev, line.T))
	}
	for _, backend := range line.Backends {
		if p := s.at(backend, line.T); p != nil {
			next.pods = append(next.pods, p)
		}
	}
	n.routes = append(n.routes, next)
	follow(before.pods, next.pods, next.from, next.sure, routedBy)
	if len(line.Backends) == 0 {
		n.empty.begin(next.from)
	} else {
		n.empty.end(next.sure)
	}
}

// follow begins the spans of the pods that are in a set, and ends those of the pods that have left it.
func follow(before, now []*pod, joined, left float64, of func(*pod) *spans) {
	stays := make(map[*pod]bool, len(now))
	for _, p := range now {
		stays[p] = true
		of(p).begin(joined)
	}
	for _, p := range before {
		if !stays[p] {
			of(p).end(left)
		}
	}
}
