// Package history is the one model of a run: the life of each pod, where each
// Service was routed, the calls on each hop, and the harm that the fault did.
//
// It is built once from the run's lines, and is what the judge, the explanations, the gate
// and the timelines read. It says what happened, and leaves to them what that means.
// Stamps are in milliseconds, and any question about an instant takes a binary search at most.
package history

import (
	"math"
	"slices"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/traits"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// History is one run, with the lines that it had at New. Its readers must not change it.
type History struct {
	record.Run
	Header *record.Header
	Fault  traits.Fault

	// Calls counts the requests begun between the run's start and end, and Failures has those that failed, in file order.
	Calls    int
	Failures []*lines.Request
	// Changes has the lines by time, without those that come with every request.
	Changes []lines.Line

	// Pods has every pod that the record tells of, oldest first. So have
	// the lists under a name, which a StatefulSet reuses, and under an address.
	Pods         []*Pod
	byName, byIP map[string][]*Pod
	byUID        map[string]*Pod
	// Workloads are those of the system, nearest to the entry first. Subject is the one under test.
	// Dependency is the one that the cell names as such, or nil if the record does not describe it.
	Workloads           []*Workload
	Subject, Dependency *Workload
	// Entry is the Service that the clients dial. Where a record does not describe their proxy, it is the subject's.
	Entry *Service

	services  []*Service
	byAddress map[string]*Service
	exchanges func() map[*Pod][]*Exchange

	nodes map[string]*Node
	harms map[Harm]*Spans
	// Loaded is when the rate of requests was raised.
	Loaded Spans
	// ZtunnelStopping is from the deletion of a pod of the ambient mesh's proxy to the last word of it.
	ZtunnelStopping Spans
}

// Node is the health of one node.
type Node struct {
	// NotReady is when Kubernetes had given it up.
	NotReady Spans
	// Cordoned is when it took no new pods.
	Cordoned Spans
	// HeldBack is when its kernel reported ICMP errors that it had not sent.
	HeldBack Stamps
}

// New builds the history of a run, which may still be open. It keeps pointers to the run's lines and requests.
func New(header *record.Header, run *record.Run) *History {
	h := &History{
		Run: *run, Header: header, Fault: traits.Of(header.Cell.Spec.Fault),
		byUID: map[string]*Pod{}, byAddress: map[string]*Service{},
		byName: map[string][]*Pod{}, byIP: map[string][]*Pod{}, nodes: map[string]*Node{}, harms: map[Harm]*Spans{},
	}
	for i := range h.Requests {
		if request := &h.Requests[i]; h.Within(request.T) {
			if h.Calls++; request.Outcome != lines.OK {
				h.Failures = append(h.Failures, request)
			}
		}
	}
	for _, line := range h.Lines {
		switch line.(type) {
		case *lines.Call, *lines.Hangup, *lines.Connection, *lines.Arrival, *lines.Access, *lines.Segment, *lines.Stale, *lines.Stalled, *lines.Socket, *lines.Probe, *lines.Usage:
		default:
			h.Changes = append(h.Changes, line)
		}
	}
	sortBy(h.Changes, stampOf)
	h.findWorkloads()
	h.findPods()
	h.readLives()
	h.readRoutes()
	h.readHarms()
	h.exchanges = sync.OnceValue(h.readExchanges)
	return h
}

// stampOf is when a line's event took place.
func stampOf(line lines.Line) float64 {
	if transition, is := line.(*lines.Transition); is {
		return transition.At
	}
	return line.Header().T
}

// Within reports whether a stamp lies between the run's start and end.
func (h *History) Within(t float64) bool { return h.Start <= t && t <= h.End }

// Open reports whether the run has yet to end.
func (h *History) Open() bool { return h.End <= h.Start }

// Node returns the health of a node. One of which the record says nothing was well.
func (h *History) Node(name string) Node {
	if n := h.nodes[name]; n != nil {
		return *n
	}
	return Node{}
}

// Cycles returns each fault of the run with its heal.
func (h *History) Cycles() []record.Cycle {
	if acts := h.Acts; acts.Cycles == nil && acts.Fault != nil && acts.Heal != nil {
		return []record.Cycle{{Fault: *acts.Fault, Heal: *acts.Heal}}
	}
	return h.Acts.Cycles
}

// Via names the route through a proxy that the clients took, or is empty.
func (h *History) Via() string {
	if w := h.Header.Cell.Spec.Workload; w != nil {
		return w.Via
	}
	return ""
}

// ChangesOf returns the Changes of one kind.
func ChangesOf[L lines.Line](h *History) []L { return record.Of[L](&record.Run{Lines: h.Changes}) }

// Deleted returns the workload's pods that were deleted during the run.
func (h *History) Deleted(w *Workload) []*Pod {
	return slices.DeleteFunc(slices.Clone(w.Pods), func(p *Pod) bool { return !h.Within(p.Deleted) })
}

// ProxyLag returns the longest, in milliseconds, that a proxy went on sending to
// a pod after its deletion. It is nil unless it had sent to one that was deleted.
func (h *History) ProxyLag() (longest *float64) {
	for _, p := range h.Subject.Pods {
		arrived := p.Arrivals.Last(Never)
		if h.Header.Subject.Streams { // a stream's data follows it to its pod for as long as it lasts
			arrived = p.Connects.Last(Never)
		}
		if lag := max(0, math.Round((arrived-p.Deleted)*1000)/1000); Happened(arrived) && Happened(p.Deleted) && p.Deleted >= h.Start && (longest == nil || lag > *longest) {
			longest = &lag
		}
	}
	return longest
}
