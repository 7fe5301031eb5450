// Package observed folds the lines that arrive from a cluster into its current state,
// so that the lab can wait for conditions and not for time.
package observed

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Name identifies a namespaced object.
type Name struct{ Namespace, Name string }

// Port identifies a port of a pod.
type Port struct {
	Pod    string
	Number int
}

// Pool identifies one client's view of one Service.
type Pool struct {
	Node    string
	Service Name
}

// Route identifies one node's rules for one Service, by its cluster ip:port.
type Route struct{ Node, Service string }

// Heard is all the requests and calls of a time.
type Heard struct {
	Requests []*lines.Request
	Calls    []*lines.Call
}

// State is the latest word on everything observed. Its lines are never modified.
type State struct {
	// Pods holds the system's pods, until they are gone.
	Pods   map[Name]*lines.Pod
	Slices map[Name]*lines.Slice // by Service
	Nodes  map[string]*lines.Node
	// Rules holds each node's backends of the workload's Service.
	Rules map[string]*lines.Rules
	// Routes holds those of the system's other Services.
	Routes map[Route]*lines.Routes
	// Pools holds the pods that the clients know of, if they pick them for themselves.
	Pools map[Pool]*lines.Pool
	// Autoscaler is nil unless the workload's is followed.
	Autoscaler *lines.Autoscaler
	// Clients is keyed by node.
	Clients map[string]Traffic
	// Reached holds the stamp of the latest connection or answer, by the pod's address or name.
	Reached map[string]float64
	// Called holds the stamp of the latest call, by the IP that it reached.
	Called map[string]float64
	// Heard grows for as long as it is not nil.
	Heard *Heard
	// Signals and Listeners hold the latest of each container or port.
	Signals   map[lines.Process]*lines.Signal
	Listeners map[Port]*lines.Listener
	// Pressure is nil until an agent has reported on the host.
	Pressure *lines.Pressure
	Mesh     Mesh
	changes  changes
	// Latest is the greatest stamp seen. It trails the clock by a batch.
	Latest float64
}

// Traffic holds the stamps at which a client's latest requests ended.
type Traffic struct {
	LastSuccess, LastFailure float64
	// FailingSince is the start of the first failure since the client was last calm.
	FailingSince float64
	// LastOutcome is that of the latest failure.
	LastOutcome lines.Outcome
}

// calmFor is how long no request must have failed, in milliseconds.
const calmFor = 1000

// Failing reports whether a request has failed, and too few have succeeded since.
func (t Traffic) Failing() bool { return t.LastFailure > 0 && t.LastSuccess < t.LastFailure+calmFor }

// Select returns the pods of a namespace that carry the labels, in order of their names.
func (s *State) Select(namespace string, selector map[string]string) []*lines.Pod {
	var found []*lines.Pod
	for name, pod := range s.Pods {
		if name.Namespace == namespace && labels.ValidatedSetSelector(selector).Matches(labels.Set(pod.Labels)) {
			found = append(found, pod)
		}
	}
	slices.SortFunc(found, func(a, b *lines.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// Ended reports whether a pod has ended for good and waits to be collected, as an evicted one does.
func Ended(pod *lines.Pod) bool {
	return !pod.Deleting && (pod.Phase == "Failed" || pod.Phase == "Succeeded")
}

// All returns every pod, in a stable order.
func (s *State) All() []*lines.Pod {
	return slices.SortedFunc(maps.Values(s.Pods), func(a, b *lines.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// Snapshot returns the state as lines, in a stable order, with their original stamps and no numbering.
func (s *State) Snapshot() []lines.Line {
	snapshot := slices.Concat(unnumbered(s.Pods), unnumbered(s.Slices), unnumbered(s.Nodes), unnumbered(s.Rules), unnumbered(s.Routes), unnumbered(s.Listeners),
		unnumbered(s.Mesh.Hosts), unnumbered(s.Mesh.Updates), unnumbered(s.Mesh.Ztunnels), unnumbered(s.Pools))
	if s.Autoscaler != nil {
		snapshot = append(snapshot, unnumbered(map[string]*lines.Autoscaler{"": s.Autoscaler})...)
	}
	slices.SortStableFunc(snapshot, func(a, b lines.Line) int { return cmp.Compare(a.Header().T, b.Header().T) })
	return snapshot
}

func unnumbered[K comparable, V any, L interface {
	*V
	lines.Line
}](latest map[K]L) []lines.Line {
	var copies []lines.Line
	for line := range maps.Values(latest) {
		clone := L(new(*line))
		*clone.Header() = lines.Head{T: line.Header().T}
		copies = append(copies, clone)
	}
	return copies
}

func (s *State) apply(line lines.Line) {
	s.Latest = max(s.Latest, line.Header().T)
	s.Mesh.apply(line)
	s.changes.apply(line)
	switch line := line.(type) {
	case *lines.Request:
		traffic := s.Clients[line.Node]
		if end := line.T + line.Duration; line.Outcome == lines.OK {
			traffic.LastSuccess = max(traffic.LastSuccess, end)
		} else {
			if !traffic.Failing() {
				traffic.FailingSince = line.T
			}
			traffic.LastFailure, traffic.LastOutcome = max(traffic.LastFailure, end), line.Outcome
		}
		s.Clients[line.Node] = traffic
		if s.Heard != nil {
			s.Heard.Requests = append(s.Heard.Requests, line)
		}
		if line.Backend != "" {
			s.Reached[line.Backend] = line.T
		}
	case *lines.Pod:
		name := Name{line.Namespace, line.Name}
		s.Pods[name] = line
		if line.Type == "DELETED" {
			delete(s.Pods, name)
			maps.DeleteFunc(s.Listeners, func(port Port, _ *lines.Listener) bool { return port.Pod == line.Name })
		}
	case *lines.Slice:
		s.Slices[Name{line.Namespace, line.Service}] = line
	case *lines.Node:
		s.Nodes[line.Name] = line
	case *lines.Rules:
		s.Rules[line.Node] = line
	case *lines.Pool:
		s.Pools[Pool{line.Node, Name{line.Namespace, line.Service}}] = line
	case *lines.Autoscaler:
		if s.Autoscaler = line; line.Gone {
			s.Autoscaler = nil
		}
	case *lines.Signal:
		s.Signals[line.Process] = line
	case *lines.Listener:
		s.Listeners[Port{line.Pod, line.Port}] = line
	case *lines.Connection:
		s.Reached[line.Backend] = line.T
	case *lines.Routes:
		s.Routes[Route{line.Node, line.Service}] = line
	case *lines.Call:
		ip, _, _ := net.SplitHostPort(cmp.Or(line.Backend, line.To))
		if s.Called[ip] = max(s.Called[ip], line.T); s.Heard != nil {
			s.Heard.Calls = append(s.Heard.Calls, line)
		}
	case *lines.Pressure:
		s.Pressure = line
	}
}

// View is a State that many goroutines update and wait on.
type View struct {
	mu      sync.Mutex
	state   State
	changed chan struct{}
}

// New returns an empty view.
func New() *View {
	v := &View{changed: make(chan struct{})}
	v.Reset()
	return v
}

// Reset forgets everything.
func (v *View) Reset() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.state = State{
		Pods: map[Name]*lines.Pod{}, Slices: map[Name]*lines.Slice{}, Nodes: map[string]*lines.Node{},
		Rules: map[string]*lines.Rules{}, Clients: map[string]Traffic{}, Reached: map[string]float64{},
		Routes: map[Route]*lines.Routes{}, Called: map[string]float64{},
		Signals: map[lines.Process]*lines.Signal{}, Listeners: map[Port]*lines.Listener{}, Pools: map[Pool]*lines.Pool{}, Mesh: newMesh(),
		changes: changes{pods: map[string]podChanges{}},
	}
}

// Apply folds in a batch of lines and wakes those who wait.
func (v *View) Apply(batch ...lines.Line) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, line := range batch {
		v.state.apply(line)
	}
	close(v.changed)
	v.changed = make(chan struct{})
}

// Read calls read with the state, which must not be kept.
func (v *View) Read(read func(*State)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	read(&v.state)
}

// Await returns once holds is true of the state, or with the cause of ctx's end.
func (v *View) Await(ctx context.Context, holds func(*State) bool) error {
	for {
		v.mu.Lock()
		done, changed := holds(&v.state), v.changed
		v.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
