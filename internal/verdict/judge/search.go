package judge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The kinds of fault that change what a check reads.
const (
	faultCrash    = "crash"
	faultOOM      = "oom-kill"
	faultStall    = "app-stall"
	faultPolicy   = "authorization-policy"
	faultZoneLoss = "zone-loss"
)

// Search answers questions about one run, which may still be growing: it sees
// the lines that the run had at NewSearch. A stamp that the run lacks is nil.
// No search stops at the run's end unless it says so.
type Search struct {
	arithmetic
	header *record.Header
	run    *record.Run

	calls    int
	failures []*lines.Request
	// These are in order of time, and rules and hosts are kept by node.
	pods         []*lines.Pod
	rules, hosts map[string][]*lines.Rules
	// These are in file order.
	slices      []*lines.Slice
	transitions []*lines.Transition
	connections []*lines.Connection
	others      []lines.Line
}

// NewSearch indexes a run, in one pass over its lines.
func NewSearch(header *record.Header, run *record.Run) *Search {
	s := &Search{
		arithmetic: arithmeticOf(header), header: header, run: run,
		rules: map[string][]*lines.Rules{}, hosts: map[string][]*lines.Rules{},
	}
	for i := range run.Requests {
		if request := &run.Requests[i]; s.within(request.T) {
			s.calls++
			if request.Outcome != lines.OK {
				s.failures = append(s.failures, request)
			}
		}
	}
	for _, line := range run.Lines {
		s.index(line)
	}
	byTime(s.failures)
	byTime(s.pods)
	for _, views := range []map[string][]*lines.Rules{s.rules, s.hosts} {
		for _, readings := range views {
			byTime(readings)
		}
	}
	return s
}

func (s *Search) index(line lines.Line) {
	subject := &s.header.Subject
	switch l := line.(type) {
	case *lines.Connection:
		s.connections = append(s.connections, l)
	case *lines.Pod:
		if subject.InNamespace(l.Namespace) {
			s.pods = append(s.pods, l)
		}
	case *lines.Slice:
		if l.Service == subject.Service && subject.InNamespace(l.Namespace) {
			s.slices = append(s.slices, l)
		}
	case *lines.Rules, *lines.Pool:
		if routes := subject.RoutesIn(l); routes != nil {
			s.rules[routes.Node] = append(s.rules[routes.Node], routes)
		}
	case *lines.Hosts:
		s.hosts[l.Node] = append(s.hosts[l.Node], &l.Rules)
	case *lines.Transition:
		s.transitions = append(s.transitions, l)
	default:
		s.others = append(s.others, line)
	}
}

// byTime sorts stably. Requests are written as they end, so they can be far
// from sorted, and a stable sort of that is slow: ties go by position instead.
func byTime[L lines.Line](list []L) []L {
	type entry struct {
		t        float64
		position int
	}
	entries := make([]entry, len(list))
	for i, line := range list {
		entries[i] = entry{line.Header().T, i}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.t != b.t {
			return cmp.Compare(a.t, b.t)
		}
		return a.position - b.position
	})
	unsorted := slices.Clone(list)
	for i, e := range entries {
		list[i] = unsorted[e.position]
	}
	return list
}

// all returns the lines of a kind that has no index of its own, in file order.
func all[L lines.Line](s *Search) []L { return record.Of[L](&record.Run{Lines: s.others}) }

// first returns the first line from a stamp on that matches, or nil.
func first[L lines.Line](list []L, from float64, match func(L) bool) (none L) {
	for _, line := range list {
		if line.Header().T >= from && match(line) {
			return line
		}
	}
	return none
}

// last returns the last line up to a stamp, or nil.
func last[L lines.Line](list []L, until float64) (none L) {
	for _, line := range slices.Backward(list) {
		if line.Header().T <= until {
			return line
		}
	}
	return none
}

// when returns the stamp of the line that first finds.
func when[L interface {
	lines.Line
	comparable
}](list []L, from float64, match func(L) bool) *float64 {
	var none L
	if line := first(list, from, match); line != none {
		return new(line.Header().T)
	}
	return nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (s *Search) within(t float64) bool { return s.run.Start <= t && t <= s.run.End }

func (s *Search) fault() string {
	if s.header.Reference != nil {
		return s.header.Reference.Trigger
	}
	return s.header.Cell.Spec.Fault.Kind
}

// since returns the time from one stamp to another, if the run has both.
func (s *Search) since(from, to *float64) *Seconds {
	if from == nil || to == nil {
		return nil
	}
	return new(s.seconds(*to - *from))
}

// Calls counts the requests begun between the run's start and end.
func (s *Search) Calls() int { return s.calls }

// Failures returns the calls that failed, by time. The slice is shared.
func (s *Search) Failures() []*lines.Request { return s.failures }

// Deletion is when the watcher first saw, in this run, that the pod was being deleted.
func (s *Search) Deletion(pod string) *float64 {
	return when(s.pods, s.run.Start, func(l *lines.Pod) bool { return l.Name == pod && l.Deleting })
}

// Intake is when the pod stopped taking connections: by its own word, or else by the kernel's.
func (s *Search) Intake(pod string) *float64 {
	port := s.replica(pod).Port
	return cmp.Or(
		s.transition(pod, s.run.Start, func(l *lines.Transition) bool { return l.Machine == "drain" && l.To == "stop intake" }),
		s.stopping(pod, s.run.Start),
		when(byTime(all[*lines.Listener](s)), s.run.Start, func(l *lines.Listener) bool {
			return l.Pod == pod && !l.Open && (l.Port == port || port == 0)
		}),
	)
}

// Signal is when the pod was first told to stop, from a stamp on: by its own
// word, or else by the kernel's. A container may name any stop signal, so the
// kernel's is the first that is not one for freezing, thawing or a child's exit.
func (s *Search) Signal(pod string, from float64) *float64 {
	container := s.header.Subject.Container
	return cmp.Or(
		s.transition(pod, from, func(l *lines.Transition) bool { return l.Machine == "exit" && l.On == "exit.request" }),
		s.stopping(pod, from),
		when(byTime(all[*lines.Signal](s)), from, func(l *lines.Signal) bool {
			return l.Pod == pod && (l.Container == container || l.Container == "" || container == "") &&
				!slices.Contains([]string{"SIGSTOP", "SIGCONT", "SIGCHLD", "SIGURG", "SIGPIPE"}, l.Signal)
		}),
	)
}

func (s *Search) transition(pod string, from float64, match func(*lines.Transition) bool) *float64 {
	for _, l := range s.transitions {
		if l.Pod == pod && l.At >= from && match(l) {
			return new(l.At)
		}
	}
	return nil
}

func (s *Search) stopping(pod string, from float64) *float64 {
	return when(all[*lines.Stopping](s), from, func(l *lines.Stopping) bool { return l.Pod == pod })
}

// replica returns the replica of that name, or the zero value.
func (s *Search) replica(pod string) record.Replica {
	for _, replica := range s.run.Replicas {
		if replica.Pod == pod {
			return replica
		}
	}
	if target := s.run.Target; target != nil && target.Pod == pod {
		return *target
	}
	return record.Replica{}
}

// Ref returns the stamp of an instant. A deletion or an intake is the target's.
func (s *Search) Ref(ref cell.Ref) *float64 { return s.refOf(ref, s.run.Target) }

func (s *Search) refOf(ref cell.Ref, pod *record.Replica) *float64 {
	switch {
	case ref == cell.FromFault:
		return s.run.Acts.Fault
	case ref == cell.FromHeal:
		return s.run.Acts.Heal
	case ref == cell.FromResume:
		return s.run.Acts.Resume
	case ref == cell.FromRestart:
		return when(byTime(all[*lines.ZtunnelPod](s)), s.run.Start, func(l *lines.ZtunnelPod) bool { return l.Deleting })
	case ref == cell.FromDeletion && pod != nil:
		return s.Deletion(pod.Pod)
	case ref == cell.FromIntake && pod != nil:
		return s.Intake(pod.Pod)
	}
	return nil
}

// Origin is the stamp from which propagation counts: the target's deletion, or else a crash.
func (s *Search) Origin() *float64 {
	if deletion := s.Ref(cell.FromDeletion); deletion != nil || s.fault() != faultCrash && s.fault() != faultOOM {
		return deletion
	}
	return s.run.Acts.Fault
}

// Cycles returns each fault of the run with its heal.
func (s *Search) Cycles() []record.Cycle {
	acts := s.run.Acts
	if acts.Cycles == nil && acts.Fault != nil && acts.Heal != nil {
		return []record.Cycle{{Fault: *acts.Fault, Heal: *acts.Heal}}
	}
	return acts.Cycles
}
