package history

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Service is where new connections to a workload were sent.
type Service struct {
	// Slices are in file order. Listings has the ready endpoints of each, by time, and Unready is when there was none.
	Slices   []*lines.Slice
	Listings []Route
	Unready  Spans
	// Rules and Sidecars have the readings of each node, by time. Where clients pick pods for themselves, their pools are the Rules.
	Rules, Sidecars map[string][]*lines.Rules
	// Routers has, by node, the one of those that decides where a request goes.
	Routers map[string]*Router
}

// Router is where the callers on one node sent a Service's new connections.
type Router struct {
	Readings []*lines.Rules
	// Routes has the pods that served when the run began, and then one route for each reading.
	Routes []Route
	// Empty is when it had no backend.
	Empty Spans
}

// Route is a set of backends. It came into force between From and Sure, which differ if rules are polled.
type Route struct {
	From, Sure float64
	IPs        []string
	// Pods lacks the addresses that are no known pod's.
	Pods []*Pod
}

// During returns the routes that may have been in force between two stamps.
func (r *Router) During(from, to float64) []Route {
	first := max(0, sort.Search(len(r.Routes), func(i int) bool { return r.Routes[i].Sure >= from })-1)
	last := first
	for last < len(r.Routes) && r.Routes[last].From <= to {
		last++
	}
	return r.Routes[first:last]
}

// DroppedBy returns when a router stopped routing to the pod, for the last time
// that it had begun to by t. It is Never if it did not stop.
func (p *Pod) DroppedBy(r *Router, t float64) float64 {
	if routed := p.Routed[r]; routed != nil {
		return routed.endOfLatest(t)
	}
	return Never
}

// Unlisted returns when the EndpointSlice stopped listing the pod as ready, as DroppedBy does.
func (p *Pod) Unlisted(t float64) float64 { return p.Ready.endOfLatest(t) }

func (s Spans) endOfLatest(t float64) float64 {
	if last := s.Latest(t); last != nil {
		return last.To
	}
	return Never
}

func (h *History) isService(line *lines.Slice) bool {
	return line.Service == h.Header.Subject.Service && h.Header.Subject.InNamespace(line.Namespace)
}

func (h *History) readRoutes() {
	subject, s := &h.Header.Subject, &Service{Rules: map[string][]*lines.Rules{}, Sidecars: map[string][]*lines.Rules{}, Routers: map[string]*Router{}}
	h.Subject.Service = s
	for _, line := range h.Lines {
		if slice, is := line.(*lines.Slice); is && h.isService(slice) {
			s.Slices = append(s.Slices, slice)
		}
	}
	// The pods that served when the run began stand in for a snapshot, which a record may lack.
	atRest := slices.DeleteFunc(slices.Clone(h.Subject.Pods), func(p *Pod) bool { return p.IsNew() || p.Deleted < h.Start })
	listed := atRest
	follow(nil, listed, -Never, -Never, func(p *Pod) *Spans { return &p.Ready })
	for _, line := range h.Changes {
		switch line := line.(type) {
		case *lines.Slice:
			if h.isService(line) {
				listed = h.noteSlice(s, line, listed)
			}
		case *lines.Rules:
			s.Rules[line.Node] = append(s.Rules[line.Node], line)
		case *lines.Pool:
			if line.Service == subject.Service && subject.InNamespace(line.Namespace) {
				s.Rules[line.Node] = append(s.Rules[line.Node], &line.Rules)
			}
		case *lines.Hosts:
			s.Sidecars[line.Node] = append(s.Sidecars[line.Node], &line.Rules)
		}
	}
	// A sidecar bypasses its node's rules. In a cluster with that mesh, a workload may still have none.
	deciding := s.Rules
	if cmp.Or(h.Header.Cell.Spec.Cluster.Mesh, h.Header.Cluster.Mesh) == "sidecar" && (len(s.Sidecars) > 0 || h.Header.Policy.ChangesOnly) {
		deciding = s.Sidecars
	}
	for node, readings := range deciding {
		s.Routers[node] = h.newRouter(readings, atRest)
	}
}

func (h *History) include(route *Route, ip string) {
	route.IPs = append(route.IPs, ip)
	if p := h.At(ip, route.Sure); p != nil {
		route.Pods = append(route.Pods, p)
	}
}

func (h *History) noteSlice(s *Service, line *lines.Slice, before []*Pod) []*Pod {
	listing := Route{From: line.T, Sure: line.T}
	for _, endpoint := range line.Endpoints {
		if endpoint.Ready {
			h.include(&listing, endpoint.IP)
		}
	}
	s.Listings = append(s.Listings, listing)
	s.Unready.set(line.T, listing.IPs == nil)
	follow(before, listing.Pods, line.T, line.T, func(p *Pod) *Spans { return &p.Ready })
	return listing.Pods
}

func (h *History) newRouter(readings []*lines.Rules, atRest []*Pod) *Router {
	r := &Router{Readings: readings, Routes: []Route{{From: -Never, Sure: -Never, Pods: atRest}}}
	routed := func(p *Pod) *Spans { return entry(p.Routed, r) }
	follow(nil, atRest, -Never, -Never, routed)
	for _, line := range readings {
		before, next := r.Routes[len(r.Routes)-1], Route{From: line.T, Sure: line.T}
		if line.Prev != nil {
			next.From = max(before.Sure, min(*line.Prev, line.T))
		}
		for _, backend := range line.Backends {
			ip, _ := SplitAddress(backend)
			h.include(&next, ip)
		}
		r.Routes = append(r.Routes, next)
		follow(before.Pods, next.Pods, next.From, next.Sure, routed)
		if next.IPs == nil {
			r.Empty.begin(next.From)
		} else {
			r.Empty.end(next.Sure)
		}
	}
	return r
}

// follow begins the spans of the pods that are in a set, and ends those of the pods that have left it.
func follow(before, now []*Pod, joined, left float64, of func(*Pod) *Spans) {
	stays := make(map[*Pod]bool, len(now))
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
