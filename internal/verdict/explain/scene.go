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

// scene is a run's history as the callers on one hop met it.
type scene struct {
	*study
	// Workload is the callee, and Service what the callers dialled to reach it.
	*history.Workload
	Service *history.Service
	// hop is nil for the clients' own.
	hop        *history.Hop
	shortlists shortlists
}

// study is what has been worked out from a run so far, for all its scenes.
type study struct {
	header *record.Header
	run    *history.History
	// entry is the scene of the clients.
	entry       *scene
	unseenProxy bool
	scenes      map[sceneKey]*scene

	accessLog accessLog
	// nodes numbers the clients' nodes.
	nodes map[string]socket
	// Few runs need these, so serviceOf, usual and hopsOf fill them in.
	served map[*pod]*service
	atRest map[lines.Outcome]bool
	hops   map[*pod][]*history.Exchange
	// suspects is the memory that failure.candidates reuses.
	suspects []*pod
	// tries counts the calls that have been followed for the request at hand.
	tries int
}

type sceneKey struct {
	hop      *history.Hop
	workload *history.Workload
}

// newScene returns the scene of the clients.
func newScene(h *history.History) *scene {
	s := &study{header: h.Header, run: h, unseenProxy: h.Opaque(), nodes: map[string]socket{}, scenes: map[sceneKey]*scene{}, hops: map[*pod][]*history.Exchange{}}
	for _, line := range record.Of[*lines.Access](&h.Run) {
		s.accessLog.add(line)
	}
	s.entry = s.sceneOf(nil, h.Entry, nil)
	return s.entry
}

// sceneOf returns the scene of a hop. Where a Service lists several workloads, the pod that was reached picks one.
func (s *study) sceneOf(hop *history.Hop, service *history.Service, reached *pod) *scene {
	key := sceneKey{hop: hop}
	switch {
	case reached != nil && slices.Contains(service.Workloads, reached.Workload):
		key.workload = reached.Workload
	case hop != nil:
		key.workload = hop.To
	default:
		key.workload = service.Workloads[0]
	}
	if s.scenes[key] == nil {
		callee := key.workload
		if callee == nil {
			callee = &history.Workload{Settings: &record.Subject{Workload: hop.Address}}
		}
		s.scenes[key] = &scene{study: s, Workload: callee, Service: service, hop: hop}
	}
	return s.scenes[key]
}

// sceneOfWorkload returns a workload's scene, as the callers that the control found met it.
func (s *study) sceneOfWorkload(w *history.Workload) *scene {
	if w == s.entry.Workload {
		return s.entry
	}
	hop := &history.Hop{Way: history.Way{To: w}}
	for _, known := range cmp.Or(s.header.System, &record.System{}).Hops {
		if from := s.run.WorkloadOf(known.From); from != nil && from != w && s.run.WorkloadOf(known.To) == w && (hop.From == nil || known.Direct) {
			hop.From, hop.Direct = from, known.Direct
		}
	}
	if hop.From == nil {
		hop = nil
	}
	return &scene{study: s, Workload: w, Service: w.Service, hop: hop}
}

// inner reports whether the callers are another workload's pods.
func (s *scene) inner() bool { return s.hop != nil && !s.hop.Within && !s.hop.DNS }

// within reports whether the hop is between the processes of one pod.
func (s *scene) within() bool { return s.hop != nil && s.hop.Within }

// opaque reports whether the clients went through a proxy of which the record shows only what arrived from it.
func (s *scene) opaque() bool { return s.hop == nil && s.unseenProxy }

// proxied reports whether a workload stood before this one, and picked its pods by a view of its own.
func (s *scene) proxied() bool { return s.hop != nil && s.hop.Direct || s.opaque() }

// own returns a pod if it is the workload's or the Service has listed it, and else nil.
func (s *scene) own(p *pod) *pod {
	if p == nil || !slices.Contains(s.Service.Workloads, p.Workload) && (p.Workload != nil || p.Ready == nil) {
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

func (s *scene) router(node string) *history.Router {
	if s.proxied() {
		return &nowhere
	}
	return cmp.Or(s.Service.Routers[node], &nowhere)
}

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
func (s *scene) direct() bool { return s.hop == nil && s.header.Cell.Spec.Clients.Direct() }

// byRules reports whether the rules of the callers' nodes, or their sidecars, picked the pods.
func (s *scene) byRules() bool { return !s.direct() && !s.proxied() }

// resolving reports whether they found the pods by DNS.
func (s *scene) resolving() bool { return s.hop == nil && s.header.Cell.Spec.Clients.DNS }

// syncPeriod is the longest that a busy kube-proxy puts off a change. Where the record does not say, it is the default.
func (s *scene) syncPeriod() float64 {
	return cmp.Or(milliseconds(s.header.Cluster.MinSyncPeriod), 1000)
}

// settings returns those of a container, which are empty if the record has none.
func (s *scene) settings(name string) record.Container {
	all := s.Settings.Containers
	if i := slices.IndexFunc(all, func(c record.Container) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return record.Container{}
}

// serving returns the settings of the container that serves the port.
func (s *scene) serving() record.Container { return s.settings(s.Settings.Container) }
