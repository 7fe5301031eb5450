package explain

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// service is how one pod served the requests that reached it. Behind the first hop, a call counts as its request ended.
type service struct {
	// good has the ends of its good answers.
	good history.Stamps
	// attempts are by their start.
	attempts []attempt
}

type attempt struct {
	began float64
	good  bool
}

// serviceOf works out the service of every pod, at its first use. Under nil is that of the pods which the record does not name.
func (s *scene) serviceOf(p *pod) service {
	if s.served == nil {
		s.served = map[*pod]*service{}
		all := s.requests(func(*lines.Request) bool { return true })
		connections := s.entry.connectionsOf(all)
		var traced failure
		for _, request := range all {
			s.entry.trace(&traced, request, connections)
			if good := request.Outcome == lines.OK; good {
				traced.symptom = answered
			}
			traced.credit(request.Outcome == lines.OK, 0)
		}
		for _, served := range s.served {
			slices.Sort(served.good)
			slices.SortStableFunc(served.attempts, func(a, b attempt) int { return cmp.Compare(a.began, b.began) })
		}
	}
	return *cmp.Or(s.served[p], &service{})
}

// credit notes a request's outcome on its pod, and on those behind it whose calls fit it best.
func (f *failure) credit(good bool, depth int) {
	const deepest = 8
	served := f.served[f.pod]
	if served == nil {
		served = &service{}
		f.served[f.pod] = served
	}
	if served.attempts = append(served.attempts, attempt{f.began, good}); good {
		served.good = append(served.good, f.end)
	}
	if f.pod == nil && f.mesh() == "" || f.header.System == nil || f.unconnected || depth == deepest {
		return
	}
	callers := []*pod{f.pod}
	if f.pod == nil { // ztunnel does not tell which pod it picked
		callers = slices.Clone(f.candidates())
	}
	var seen []*history.Exchange
	for _, l := range f.leads(callers) {
		// A request that was served had good answers on every hop, and one that failed blames only its best lead.
		if l.call.Callee != nil && !l.Within && (l.sign == wasAnswered || !good) && !slices.Contains(seen, l.Exchange) {
			if f.along(l).credit(good, depth+1); !good {
				return
			}
			seen = append(seen, l.Exchange)
		}
	}
}

// answersOf returns when a pod gave its good answers.
func (s *scene) answersOf(p *pod) history.Stamps { return s.serviceOf(p).good }

// answeredBetween reports whether a pod gave a good answer between two stamps.
// An answer from a pod that the record does not name may have been its own.
func (s *scene) answeredBetween(p *pod, from, to float64) bool {
	return s.answersOf(p).Next(from) < to || s.answersOf(nil).Next(from) < to
}

// servedFrom is the start of the first request, from a stamp on, with which a pod began to serve steadily. It is never if it did not.
func (s *scene) servedFrom(p *pod, from float64) float64 {
	// A pod that is warming up may already serve some routes.
	const inARow = 8
	first, streak := never, 0
	for _, a := range s.serviceOf(p).attempts {
		switch {
		case a.began < from:
		case !a.good:
			first, streak = never, 0
		default:
			if first, streak = min(first, a.began), streak+1; streak == inARow {
				return first
			}
		}
	}
	return first
}

// usual reports whether a request ended as this one's did before the fault, which then proves nothing about it.
func (f *failure) usual() bool {
	if f.atRest == nil {
		f.atRest = map[lines.Outcome]bool{}
		for _, r := range f.requests(func(r *lines.Request) bool { return r.Outcome != lines.OK && r.T+r.Duration < f.fault() }) {
			f.atRest[r.Outcome] = true
		}
	}
	return f.atRest[f.origin.Outcome]
}
