package explain

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// scene is one run, indexed so that any question about a failure takes a binary search at most.
type scene struct {
	header *record.Header
	run    *record.Run
	// states has the run's lines by time, without those that come with every request.
	states []lines.Line

	// pods are the workload's, oldest first. So are the lists under a name, which
	// a StatefulSet reuses, and under an address.
	pods         []*pod
	byName, byIP map[string][]*pod
	// unready is when the EndpointSlice had no ready endpoint.
	unready spans
	nodes   map[string]*node
	harms   map[harm]*spans
	// ztunnelStopping is from the deletion of a pod of the ambient mesh's proxy to the last word of it.
	ztunnelStopping spans
	accessLog       accessLog

	// loaded is when the rate of requests was raised, and autoscaler what the autoscaler said, by time.
	loaded     spans
	autoscaler []*lines.Autoscaler
	// Few runs need these, so answersOf and failedAtRest fill them in.
	answers map[*pod]stamps
	atRest  map[lines.Outcome]bool
	// suspects is the memory that failure.candidates reuses.
	suspects   []*pod
	shortlists shortlists
}

func newScene(header *record.Header, run *record.Run) *scene {
	s := &scene{
		header: header, run: run,
		byName: map[string][]*pod{}, byIP: map[string][]*pod{}, nodes: map[string]*node{}, harms: map[harm]*spans{},
	}
	for _, line := range run.Lines {
		switch line := line.(type) {
		case *lines.Access:
			s.accessLog.add(line)
		case *lines.Connection, *lines.Arrival, *lines.Segment, *lines.Stale, *lines.Stalled, *lines.Socket, *lines.Probe, *lines.Usage:
		default:
			s.states = append(s.states, line)
		}
	}
	sortBy(s.states, stampOf)
	s.findPods()
	s.readHarms()
	s.readLives()
	s.readRoutes()
	s.readArrivals()
	s.readLoad()
	return s
}

func stampOf(line lines.Line) float64 {
	if transition, is := line.(*lines.Transition); is {
		return transition.At
	}
	return line.Header().T
}

// requests returns those of the run's span that match, in file order.
func (s *scene) requests(match func(*lines.Request) bool) []*lines.Request {
	var found []*lines.Request
	for i := range s.run.Requests {
		if r := &s.run.Requests[i]; match(r) && s.run.Start <= r.T && r.T <= s.run.End {
			found = append(found, r)
		}
	}
	return found
}

// anyPod makes a cause's need of a test of one pod.
func anyPod(has func(*pod) bool) func(*scene) bool {
	return func(s *scene) bool { return slices.ContainsFunc(s.pods, has) }
}

// fault is when the fault began, or never.
func (s *scene) fault() float64 {
	if s.run.Acts.Fault == nil {
		return never
	}
	return *s.run.Acts.Fault
}

// mesh is "sidecar", "ambient" or empty.
func (s *scene) mesh() string { return s.header.Cluster.Mesh }

// direct reports whether the clients picked pods for themselves.
func (s *scene) direct() bool { return s.header.Cell.Spec.Clients.Direct() }

// resolving reports whether they found the pods by DNS.
func (s *scene) resolving() bool { return s.header.Cell.Spec.Clients.DNS }

// syncPeriod is the longest that a busy kube-proxy puts off a change. Where the record does not say, it is the default.
func (s *scene) syncPeriod() float64 {
	return cmp.Or(milliseconds(s.header.Cluster.MinSyncPeriod), 1000)
}

// settings returns those of a container, which are empty if the record has none.
func (s *scene) settings(name string) record.Container {
	all := s.header.Subject.Containers
	if i := slices.IndexFunc(all, func(c record.Container) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return record.Container{}
}

// serving returns the settings of the container that serves the port.
func (s *scene) serving() record.Container { return s.settings(s.header.Subject.Container) }

// answersOf returns when a pod gave its good answers.
func (s *scene) answersOf(p *pod) stamps {
	if s.answers == nil {
		s.answers = map[*pod]stamps{}
		good := s.requests(func(r *lines.Request) bool { return r.Outcome == lines.OK })
		connections := s.connectionsOf(good)
		var traced failure
		for _, request := range good {
			s.trace(&traced, request, connections)
			s.answers[traced.pod] = append(s.answers[traced.pod], traced.end)
		}
		for _, answers := range s.answers {
			slices.Sort(answers)
		}
	}
	return s.answers[p]
}

// answeredBetween reports whether a pod gave a good answer between two stamps.
// An answer from a pod that the record does not name may have been its own.
func (s *scene) answeredBetween(p *pod, from, to float64) bool {
	return s.answersOf(p).next(from) < to || s.answersOf(nil).next(from) < to
}

// failedAtRest reports whether a request ended so before the fault, which then proves nothing about others that do.
func (s *scene) failedAtRest(outcome lines.Outcome) bool {
	if s.atRest == nil {
		s.atRest = map[lines.Outcome]bool{}
		for _, r := range s.requests(func(r *lines.Request) bool { return r.Outcome != lines.OK && r.T+r.Duration < s.fault() }) {
			s.atRest[r.Outcome] = true
		}
	}
	return s.atRest[outcome]
}
