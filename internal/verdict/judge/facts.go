package judge

import (
	"cmp"
	"net"
	"slices"
	"strconv"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Facts are what a run shows, whatever was predicted. Bare numbers are stamps or counts.
type Facts struct {
	Failures            int                   `json:"failures"`
	Outcomes            map[lines.Outcome]int `json:"outcomes"`
	ByNode              map[string]int        `json:"byNode"`
	First               *float64              `json:"first"`
	Last                *float64              `json:"last"`
	Deletion            *float64              `json:"deletion"`
	IntakeAfterDeletion *Seconds              `json:"intakeAfterDeletion"`
	SliceAfter          *Seconds              `json:"sliceAfter"`
	Propagation         map[string]*Delay     `json:"propagation"`

	// These depend on the fault and the clients.
	Deletions   []Deletion        `json:"deletions,omitzero"`
	Updates     map[string]*Delay `json:"updates,omitzero"`
	HealUpdates map[string]*Delay `json:"healUpdates,omitzero"`
	Stall       *Stall            `json:"stall,omitempty"`
	Sessions    *Sessions         `json:"sessions,omitempty"`
	Cache       *Cache            `json:"cache,omitempty"`

	// These depend on the kind of prediction.
	SliceEmpty *Seconds            `json:"sliceEmpty,omitempty"`
	Left       *Seconds            `json:"left,omitempty"`
	Rules      map[string]*Seconds `json:"rules,omitzero"`
	Closes     map[string]*Seconds `json:"closes,omitzero"`
	Signals    []*Seconds          `json:"signals,omitzero"`
	Cycles     []CycleTimes        `json:"cycles,omitzero"`
	Counts     []CountFacts        `json:"counts,omitzero"`
}

// Deletion is one replica's deletion, and the close of its listener.
type Deletion struct {
	Pod      string   `json:"pod"`
	Intake   *float64 `json:"intake"`
	Deletion float64  `json:"deletion"`
}

// Stall is when the server stalled, from the fault, and for how long.
type Stall struct {
	Start *Seconds `json:"start"`
	Held  *Seconds `json:"held"`
}

// Sessions counts the kept connections that were on the target at the fault.
type Sessions struct {
	OnTarget int            `json:"onTarget"`
	Of       int            `json:"of"`
	ByClient map[string]int `json:"byClient"`
}

// CycleTimes is how long the Service took to empty after a fault, and to be ready after its heal.
type CycleTimes struct {
	Empty *Seconds `json:"empty"`
	Ready *Seconds `json:"ready"`
}

func commonFacts(s *Search, p *cell.Prediction) Facts {
	origin, target := s.Origin(), s.run.Target
	f := Facts{
		Failures:    len(s.failures),
		Outcomes:    map[lines.Outcome]int{},
		ByNode:      map[string]int{},
		Deletion:    s.Ref(cell.FromDeletion),
		Propagation: s.Propagation(target, origin),
		Cache:       s.cache(),
	}
	for _, failure := range s.failures {
		f.Outcomes[failure.Outcome]++
		f.ByNode[failure.Node]++
	}
	if f.Failures > 0 {
		f.First, f.Last = new(s.failures[0].T), new(s.failures[f.Failures-1].T)
	}
	f.IntakeAfterDeletion = s.since(f.Deletion, s.Ref(cell.FromIntake))
	if target != nil && origin != nil {
		f.SliceAfter = s.since(origin, s.SliceDrop(target.IP, *origin))
	}
	if p.Kind == cell.Window && p.Each {
		f.Deletions = s.Deletions()
	}
	switch {
	case s.run.Fault.Denies():
		f.Updates, f.HealUpdates = s.Updates(s.run.Acts.Fault), s.Updates(s.run.Acts.Heal)
	case s.run.Fault.Stalls():
		f.Stall = s.stall()
	}
	if sessions, known := s.sessions(); known || s.header.Policy.Lenient {
		f.Sessions = sessions
	}
	return f
}

// Deletions returns the replicas that were deleted, in order of their deletion. It is never nil.
func (s *Search) Deletions() []Deletion {
	deletions := []Deletion{}
	for _, replica := range s.run.Replicas {
		if at := s.Deletion(replica.Pod); at != nil {
			deletions = append(deletions, Deletion{replica.Pod, s.Intake(replica.Pod), *at})
		}
	}
	slices.SortStableFunc(deletions, func(a, b Deletion) int { return cmp.Compare(a.Deletion, b.Deletion) })
	return deletions
}

func (s *Search) stall() *Stall {
	phase := func(name string) func(*lines.Stall) bool {
		return func(l *lines.Stall) bool {
			return l.Phase == name && (s.run.Target == nil || l.Pod == s.run.Target.Pod)
		}
	}
	stalls := all[*lines.Stall](s)
	stall := &Stall{Start: s.since(s.run.Acts.Fault, when(stalls, s.run.Start, phase("start")))}
	if end := first(stalls, s.run.Start, phase("end")); end != nil && end.Held != nil {
		stall.Held = new(s.seconds(*end.Held))
	}
	return stall
}

// kept returns how many connections each client keeps, if the cell says.
func (s *Search) kept() *int {
	if s.header.Policy.Sessions != nil || s.header.Policy.BareRequests {
		return s.header.Policy.Sessions
	}
	// A client that picks pods for itself has connections to them all.
	if clients := &s.header.Cell.Spec.Clients; clients.Kept() > 0 && !clients.Direct() {
		return new(clients.Kept())
	}
	return nil
}

// socket is one end of a client's connection.
type socket struct {
	client string
	port   int
}

// sessions finds the connections of each client's last requests before the
// fault. It also reports whether the backend of every one is known.
func (s *Search) sessions() (sessions *Sessions, known bool) {
	kept, target, fault := s.kept(), s.run.Target, s.run.Acts.Fault
	if kept == nil || target == nil || fault == nil {
		return nil, false
	}
	byClient := map[string][]*lines.Request{}
	for i := range s.run.Requests {
		if request := &s.run.Requests[i]; request.T < *fault {
			byClient[request.Client] = append(byClient[request.Client], request)
		}
	}
	onTarget := s.trackedSockets(*fault)
	sessions, known = &Sessions{ByClient: map[string]int{}}, true
	for client, requests := range byClient {
		ports := map[int]bool{}
		for i, request := range byTime(requests) {
			if request.LocalPort == 0 {
				continue
			}
			if request.Outcome == lines.OK && request.Backend != "" {
				onTarget[socket{client, request.LocalPort}] = request.Backend == target.Pod
			}
			if *kept == 0 || i >= len(requests)-*kept {
				ports[request.LocalPort] = true
			}
		}
		count := 0
		for port := range ports {
			on, placed := onTarget[socket{client, port}]
			known = known && placed
			if on {
				count++
			}
		}
		sessions.ByClient[client] = count
		sessions.OnTarget += count
		sessions.Of += len(ports)
	}
	return sessions, known && sessions.Of > 0
}

// trackedSockets says, for each connection that a node tracked before a stamp, whether it went to the target.
func (s *Search) trackedSockets(before float64) map[socket]bool {
	clients := map[string]string{}
	for _, client := range s.run.Clients {
		clients[client.IP] = client.Pod
	}
	isTarget, onTarget := serves(*s.run.Target), map[socket]bool{}
	for _, connection := range all[*lines.Connection](s) {
		ip, text, _ := net.SplitHostPort(connection.From)
		if port, err := strconv.Atoi(text); err == nil && connection.T < before {
			onTarget[socket{clients[ip], port}] = isTarget(connection.Backend)
		}
	}
	return onTarget
}
