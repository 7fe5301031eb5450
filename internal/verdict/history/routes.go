package history

import (
	"cmp"
	"net"
	"slices"
	"sort"
	"strconv"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Service is where new connections to a workload were sent.
type Service struct {
	Settings record.Service
	// Workloads are those whose pods it lists.
	Workloads []*Workload
	// Slices are in file order. Listings has the ready endpoints of each, by time, and Unready is when there was none.
	Slices   []*lines.Slice
	Listings []Route
	Unready  Spans
	// Forced has when it listed a pod as ready that was not, or that was terminating.
	Forced map[*Pod]*Spans
	forced []*Pod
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

func (s *Service) ref() string { return s.Settings.Namespace + "/" + s.Settings.Name }

func (s *Service) is(namespace, name string) bool {
	return name == s.Settings.Name && (namespace == s.Settings.Namespace || namespace == "" || s.Settings.Namespace == "")
}

func (s *Service) has(line *lines.Slice) bool { return s.is(line.Namespace, line.Service) }

// addService returns the Service with these settings' name and port, which it adds if it is new.
func (h *History) addService(settings record.Service) *Service {
	if i := slices.IndexFunc(h.services, func(s *Service) bool {
		return s.is(settings.Namespace, settings.Name) && s.Settings.Port == settings.Port
	}); i >= 0 && settings.Name != "" {
		return h.services[i]
	}
	s := &Service{Settings: settings, Forced: map[*Pod]*Spans{}, Rules: map[string][]*lines.Rules{}, Sidecars: map[string][]*lines.Rules{}, Routers: map[string]*Router{}}
	h.services, h.byAddress[net.JoinHostPort(settings.ClusterIP, strconv.Itoa(settings.Port))] = append(h.services, s), s
	return s
}

func (h *History) readRoutes() {
	for _, line := range h.Lines {
		if slice, is := line.(*lines.Slice); is {
			for _, s := range h.services {
				if s.has(slice) {
					s.Slices = append(s.Slices, slice)
				}
			}
		}
	}
	own := h.Subject.Service
	for _, line := range h.Changes {
		switch line := line.(type) {
		case *lines.Rules:
			own.Rules[line.Node] = append(own.Rules[line.Node], line)
		case *lines.Routes:
			if s := h.byAddress[line.Service]; s != nil && s != own {
				s.Rules[line.Node] = append(s.Rules[line.Node], &line.Rules)
			}
		case *lines.Pool:
			if own.is(line.Namespace, line.Service) {
				own.Rules[line.Node] = append(own.Rules[line.Node], &line.Rules)
			}
		case *lines.Hosts:
			own.Sidecars[line.Node] = append(own.Sidecars[line.Node], &line.Rules)
		}
	}
	for _, s := range h.services {
		h.readService(s)
	}
}

func (h *History) readService(s *Service) {
	// The pods that served when the run began stand in for a snapshot, which a record may lack.
	var atRest []*Pod
	for _, w := range s.Workloads {
		atRest = append(atRest, slices.DeleteFunc(slices.Clone(w.Pods), func(p *Pod) bool { return p.IsNew() || p.Deleted < h.Start })...)
	}
	listed, byTime := atRest, slices.Clone(s.Slices)
	follow(nil, listed, -Never, -Never, s.readiness)
	sortBy(byTime, func(line *lines.Slice) float64 { return line.T })
	for _, line := range byTime {
		listed = h.noteSlice(s, line, listed)
	}
	// A sidecar bypasses its node's rules. In a cluster with that mesh, a workload may still have none.
	deciding := s.Rules
	if cmp.Or(h.Header.Cell.Spec.Cluster.Mesh, h.Header.Cluster.Mesh) == "sidecar" && (len(s.Sidecars) > 0 || h.Header.Policy.ChangesOnly) {
		deciding = s.Sidecars
	}
	for node, readings := range deciding {
		serving := atRest
		if s.Settings.Local {
			serving = slices.DeleteFunc(slices.Clone(atRest), func(p *Pod) bool { return p.Node != node })
		}
		s.Routers[node] = h.newRouter(readings, serving)
	}
}

// readiness returns the spans in which a pod's listing is kept. Of several Services that list it, its workload's own decides.
func (s *Service) readiness(p *Pod) *Spans {
	if p.Workload != nil {
		p.listedBy = p.Workload.Service
	}
	if fill(&p.listedBy, s); p.listedBy != s {
		return &Spans{}
	}
	return &p.Ready
}

func (h *History) include(route *Route, ip string) {
	route.IPs = append(route.IPs, ip)
	if p := h.At(ip, route.Sure); p != nil {
		route.Pods = append(route.Pods, p)
	}
}

func (h *History) noteSlice(s *Service, line *lines.Slice, before []*Pod) []*Pod {
	listing := Route{From: line.T, Sure: line.T}
	var forced []*Pod
	for _, endpoint := range line.Endpoints {
		if endpoint.Ready {
			h.include(&listing, endpoint.IP)
		}
		// The EndpointSlice of a Service that publishes unready addresses still tells the truth in its other conditions.
		if p := h.At(endpoint.IP, line.T); p != nil && endpoint.Ready && (endpoint.Terminating || !endpoint.Serving && s.Settings.PublishesUnready) {
			forced = append(forced, p)
		}
	}
	follow(s.forced, forced, line.T, line.T, func(p *Pod) *Spans { return entry(s.Forced, p) })
	s.forced = forced
	s.Listings = append(s.Listings, listing)
	s.Unready.set(line.T, listing.IPs == nil)
	follow(before, listing.Pods, line.T, line.T, s.readiness)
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
