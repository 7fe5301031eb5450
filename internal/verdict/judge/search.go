package judge

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Search asks of a run's history what predictions are made of, by the rules of the record's policy.
// A stamp that the run lacks is nil. No search stops at the run's end unless it says so.
type Search struct {
	arithmetic
	header  *record.Header
	run     *history.History
	service *history.Service
	// failures are by time.
	failures []*lines.Request
	// lags is findLags, done once.
	lags func() []lag
}

// NewSearch prepares to search a run, which may still be growing.
func NewSearch(h *history.History) *Search {
	s := &Search{arithmetic: arithmeticOf(h.Header), header: h.Header, run: h, service: h.Subject.Service, failures: byTime(slices.Clone(h.Failures))}
	s.lags = sync.OnceValue(s.findLags)
	return s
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

// all returns the lines of a kind, in file order.
func all[L lines.Line](s *Search) []L { return record.Of[L](&s.run.Run) }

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

// since returns the time from one stamp to another, if the run has both.
func (s *Search) since(from, to *float64) *Seconds {
	if from == nil || to == nil {
		return nil
	}
	return new(s.seconds(*to - *from))
}

// Failures returns the calls that failed, by time. The slice is shared.
func (s *Search) Failures() []*lines.Request { return s.failures }

// stampOf asks for a stamp of the pod that had a name when the run began.
func (s *Search) stampOf(pod string, stamp func(*history.Pod) float64) *float64 {
	if p := s.run.Named(pod, s.run.Start); p != nil && history.Happened(stamp(p)) {
		return new(stamp(p))
	}
	return nil
}

// Deletion is when the watcher first saw that a replica was being deleted.
func (s *Search) Deletion(pod string) *float64 {
	return s.stampOf(pod, func(p *history.Pod) float64 { return p.Deleted })
}

// Intake is when a replica stopped taking connections.
func (s *Search) Intake(pod string) *float64 {
	return s.stampOf(pod, func(p *history.Pod) float64 { return p.First(s.run.Start, history.Closed) })
}

// Signal is when a replica was first told to stop, or killed, from a stamp on.
func (s *Search) Signal(pod string, from float64) *float64 {
	return s.stampOf(pod, func(p *history.Pod) float64 { return p.First(from, history.Stopped, history.Killed) })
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
	if deletion := s.Ref(cell.FromDeletion); deletion != nil || !s.run.Fault.Kills() {
		return deletion
	}
	return s.run.Acts.Fault
}
