// Package history is the one model of a run: the life of each pod, where each
// Service was routed, and the harm that the fault did.
//
// It is built once from the run's lines, and is what the judge, the explanations, the gate
// and the timelines read. It says what happened, and leaves to them what that means.
// Stamps are in milliseconds, and any question about an instant takes a binary search at most.
package history

import (
	"math"
	"slices"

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
	// Subject is the workload under test.
	Subject *Workload

	nodes map[string]*Node
	harms map[Harm]*Spans
	// Loaded is when the rate of requests was raised.
	Loaded Spans
	// ZtunnelStopping is from the deletion of a pod of the ambient mesh's proxy to the last word of it.
	ZtunnelStopping Spans
}

// Workload is a set of pods that are alike.
type Workload struct {
	Settings *record.Subject
	// Pods are in order of age, and Statuses has what the API said of them, by time.
	Pods     []*Pod
	Statuses []*lines.Pod
	Service  *Service
}

// Node is the health of one node.
type Node struct {
	// NotReady is when Kubernetes had given it up.
	NotReady Spans
	// HeldBack is when its kernel reported ICMP errors that it had not sent.
	HeldBack Stamps
}

// New builds the history of a run, which may still be open. It keeps pointers to the run's lines and requests.
func New(header *record.Header, run *record.Run) *History {
	h := &History{
		Run: *run, Header: header, Fault: traits.Of(header.Cell.Spec.Fault), Subject: &Workload{Settings: &header.Subject},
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
		case *lines.Connection, *lines.Arrival, *lines.Access, *lines.Segment, *lines.Stale, *lines.Stalled, *lines.Socket, *lines.Probe, *lines.Usage:
		default:
			h.Changes = append(h.Changes, line)
		}
	}
	sortBy(h.Changes, stampOf)
	h.findPods()
	h.readLives()
	h.readRoutes()
	h.readHarms()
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

// ReadyCount is the number of a workload's pods that are ready and not being deleted, from a stamp on.
type ReadyCount struct {
	T     float64
	Count int
}

// ReadyCounts returns each change of that number, in order of time. It begins with none.
func (w *Workload) ReadyCounts() []ReadyCount {
	counts, ready := []ReadyCount{{-Never, 0}}, map[string]bool{}
	for _, pod := range w.Statuses {
		if delete(ready, pod.Name); pod.Ready && !pod.Deleting {
			ready[pod.Name] = true
		}
		if len(ready) != counts[len(counts)-1].Count {
			counts = append(counts, ReadyCount{pod.T, len(ready)})
		}
	}
	return counts
}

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
			arrived = p.connects.Last(Never)
		}
		if lag := max(0, math.Round((arrived-p.Deleted)*1000)/1000); Happened(arrived) && Happened(p.Deleted) && p.Deleted >= h.Start && (longest == nil || lag > *longest) {
			longest = &lag
		}
	}
	return longest
}
