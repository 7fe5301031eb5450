// Package timeline models a run as lanes on the one clock, and draws them as text.
//
// A Timeline is built once and never changes. Drawing any stretch of it costs a
// binary search for each column and one pass over the latencies in view, so the
// terminal views and the HTML report can redraw a large run freely. All times
// are stamps in milliseconds.
package timeline

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Span is a stretch of time.
type Span struct{ From, To float64 }

// Length is the span's length in milliseconds.
func (s Span) Length() float64 { return s.To - s.From }

// Holds reports whether t lies in the span, ends included.
func (s Span) Holds(t float64) bool { return s.From <= t && t <= s.To }

// Timeline is one run.
type Timeline struct {
	Span
	// Origin is the instant from which times are shown, and OriginName what happened then.
	Origin     float64
	OriginName string
	// Lanes has the fault, any load and its autoscaler, the pods, each Service's EndpointSlice with
	// each node's rules or pool, the hops that broke, any kept connections and any cache, in that order.
	Lanes   []Lane
	Clients []Client
	// Windows are where the prediction lets requests fail, and Bands where it puts
	// the change that it times, such as the pod leaving the EndpointSlice.
	Windows, Bands []Span
	// Events has the steps of all lanes, by time.
	Events []Event
	// Failures has the failed requests of all clients, by their start.
	Failures []*lines.Request
	// Requests counts the requests of all clients.
	Requests int
	// Slowest is the longest that a request took.
	Slowest float64

	run *history.History
}

// scene makes the lanes of a run.
type scene struct{ *history.History }

// LaneKind says what a lane follows.
type LaneKind int

// The kinds of lane.
const (
	FaultLane LaneKind = iota
	PodLane
	SliceLane
	RulesLane
	ConnectionsLane
	PoolLane
	LoadLane
	AutoscalerLane
	ReplicasLane
	CacheLane
	HopLane
)

// State is the condition of a lane's subject between two steps.
type State int

// The states.
const (
	Absent  State = iota // it does not exist, or no fault is in force
	Up                   // a pod is ready, or routing agrees with the EndpointSlice
	Unready              // a pod is starting, not ready or terminating
	Down                 // a pod is not listening, or there is nowhere to route
	Stale                // a node routes to a pod that the EndpointSlice has dropped
	Faulted              // the fault is in force
)

// Lane is the history of one thing.
type Lane struct {
	Kind LaneKind
	// Name is the pod, the node or the hop, and empty for the other kinds.
	Name    string
	Initial State
	Steps   []Step

	// service is the one that a lane of routing follows, and qualifier names it if the timeline has several.
	service   *history.Service
	qualifier string
}

// Step is something that happened in a lane, and the state that it left.
type Step struct {
	T     float64
	State State
	// Label is a word or two to write on the lane. A step without one only changes the state.
	Label string
	// Detail is a phrase for a list of events.
	Detail string

	closes      bool     // the pod stopped listening
	deletes     bool     // the pod's deletion began
	count       int      // the replicas that are ready or wanted
	drops, adds []string // the addresses that are no longer routed to, and those that now are
}

// Event is a step, with its lane.
type Event struct {
	Step
	Lane *Lane
}

// Title names the lane.
func (l *Lane) Title() string { return l.shortTitle() + l.qualifier }

// shortTitle is for a row under that of its EndpointSlice, which names the Service.
func (l *Lane) shortTitle() string {
	return [...]string{
		FaultLane: "fault", PodLane: "pod ", SliceLane: "EndpointSlice", RulesLane: "rules ", ConnectionsLane: "kept connections",
		PoolLane: "pool ", LoadLane: "load", AutoscalerLane: "autoscaler", ReplicasLane: "ready replicas", CacheLane: "cache misses", HopLane: "calls ",
	}[l.Kind] + l.Name
}

// StateAt is the lane's state at t.
func (l *Lane) StateAt(t float64) State {
	if i := sort.Search(len(l.Steps), func(i int) bool { return l.Steps[i].T > t }); i > 0 {
		return l.Steps[i-1].State
	}
	return l.Initial
}

// add appends a step. One that precedes the run only sets the state in which the run starts.
func (l *Lane) add(start float64, step Step) {
	if step.T < start {
		l.Initial = step.State
		return
	}
	l.Steps = append(l.Steps, step)
}

// New builds the timeline of a run, which may still be open. It keeps pointers to the run's requests.
func New(run *history.History) *Timeline {
	s := &scene{run}
	t := &Timeline{Span: Span{run.Start, run.End}, run: run}
	t.Lanes = slices.Concat([]Lane{s.faultLane()}, s.scalingLanes(), s.podLanes(), s.routingLanes(), s.hopLanes(), s.connectionLanes(), s.cacheLanes())
	t.indexRequests(run)
	for i := range t.Lanes {
		for _, step := range t.Lanes[i].Steps {
			if step.Label != "" {
				t.Events = append(t.Events, Event{step, &t.Lanes[i]})
			}
		}
	}
	slices.SortStableFunc(t.Events, func(a, b Event) int { return cmp.Compare(a.T, b.T) })
	if run.Open() && len(t.Events) > 0 {
		t.To = max(t.To, t.Events[len(t.Events)-1].T)
	}
	t.To = max(t.To, t.From+1)
	t.Events = t.Events[:sort.Search(len(t.Events), func(i int) bool { return t.Events[i].T > t.To })]

	t.Origin, t.OriginName = run.Start, "start"
	if at := run.Acts.Fault; at != nil {
		t.Origin, t.OriginName = *at, "fault"
	}
	t.Windows, t.Bands = s.predicted()
	return t
}

// Action is the stretch from the fault to the last failure, heal, close or drop,
// with a margin. It is the whole run if nothing happened.
func (t *Timeline) Action() Span {
	action := Span{t.Origin, t.Origin}
	for _, event := range t.Events {
		if event.Lane.Kind == FaultLane || event.Lane.Kind == ConnectionsLane || event.closes || len(event.drops) > 0 {
			action.To = max(action.To, event.T)
		}
	}
	if n := len(t.Failures); n > 0 {
		action = Span{min(action.From, t.Failures[0].T), max(action.To, t.Failures[n-1].T)}
	}
	if action.Length() == 0 {
		return t.Span
	}
	margin := action.Length() / 8
	return Span{max(t.From, action.From-margin/2), min(t.To, action.To+margin)}
}
