package explain

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The history's words, which nearly every line here uses.
type (
	pod       = history.Pod
	container = history.Container
	span      = history.Span
	harm      = history.Harm
)

const (
	never    = history.Never
	watchLag = history.WatchLag
	// skew, in milliseconds, is how much later than its effect an event may be
	// stamped: a process closes its sockets before the kernel reports its exit.
	skew = 50
)

func happened(t float64) bool { return history.Happened(t) }

// scene is a run's history as the callers of one workload met it, with what has been worked out from it so far.
type scene struct {
	header *record.Header
	run    *history.History
	*history.Workload

	accessLog accessLog
	// nodes numbers the clients' nodes.
	nodes map[string]socket
	// Few runs need these, so answersOf and failedAtRest fill them in.
	answers map[*pod]history.Stamps
	atRest  map[lines.Outcome]bool
	// suspects is the memory that failure.candidates reuses.
	suspects   []*pod
	shortlists shortlists
}

func newScene(h *history.History) *scene {
	s := &scene{header: h.Header, run: h, Workload: h.Subject, nodes: map[string]socket{}}
	for _, line := range record.Of[*lines.Access](&h.Run) {
		s.accessLog.add(line)
	}
	return s
}

// own returns a pod if it is the workload's, and else nil.
func (s *scene) own(p *pod) *pod {
	if p == nil || p.Workload != s.Workload {
		return nil
	}
	return p
}

func (s *scene) named(name string, t float64) *pod { return s.own(s.run.Named(name, t)) }

// at returns the pod behind a backend, which is written ip:port.
func (s *scene) at(backend string, t float64) *pod {
	ip, _ := history.SplitAddress(backend)
	return s.own(s.run.At(ip, t))
}

// nowhere is a router with no rules to blame.
var nowhere history.Router

func (s *scene) router(node string) *history.Router { return cmp.Or(s.Service.Routers[node], &nowhere) }

// requests returns those of the run's span that match, in file order.
func (s *scene) requests(match func(*lines.Request) bool) []*lines.Request {
	var found []*lines.Request
	for i := range s.run.Requests {
		if r := &s.run.Requests[i]; match(r) && s.run.Within(r.T) {
			found = append(found, r)
		}
	}
	return found
}

// anyPod makes a cause's need of a test of one pod.
func anyPod(has func(*pod) bool) func(*scene) bool {
	return func(s *scene) bool { return slices.ContainsFunc(s.Pods, has) }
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
func (s *scene) answersOf(p *pod) history.Stamps {
	if s.answers == nil {
		s.answers = map[*pod]history.Stamps{}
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
	return s.answersOf(p).Next(from) < to || s.answersOf(nil).Next(from) < to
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
