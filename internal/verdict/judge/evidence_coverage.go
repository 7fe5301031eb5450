package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// calm is for how long, in milliseconds, the lab has seen no request fail before it starts or ends a run.
const calm = 1000

// inspectCoverage requires that every client sent requests from the run's start to its end.
func inspectCoverage(s *Search) finding {
	client, hole := s.longestSilence()
	length := words.Duration(hole.To - hole.From)
	switch {
	case client == "":
		return finding{}
	case hole.From <= s.run.Start:
		return finding{flaw: fmt.Sprintf("the requests of %s start %s late, which could hide failures", client, length)}
	case hole.To >= s.run.End:
		return finding{flaw: fmt.Sprintf("the requests of %s stop %s early, which could hide failures", client, length)}
	}
	return finding{flaw: fmt.Sprintf("the requests of %s break off for %s, %s into the run, which could hide failures", client, length, words.Duration(hole.From-s.run.Start))}
}

// longestSilence finds the longest stretch of the run in which a client missed its requests, if there is one.
// It goes by when each was due, since inspectLateness looks at when it left.
func (s *Search) longestSilence() (client string, longest history.Span) {
	spec := &s.header.Cell.Spec
	period := 1000 / spec.Clients.Rate
	for _, load := range spec.Fault.Loads { // a new rate starts on a grid of its own
		period = max(period, 2*1000/min(spec.Clients.Rate, cmp.Or(load.Rate, spec.Clients.Rate)))
	}
	if !(period > 0) {
		period = 0
	}
	tolerance, fault := period+slack, *cmp.Or(s.run.Acts.Fault, &s.run.Start)

	covered := map[string]*history.Spans{}
	for _, c := range s.run.Clients {
		covered[c.Pod] = &history.Spans{{From: s.run.End, To: history.Never}, {From: -history.Never, To: s.run.Start}}
	}
	// Requests come nearly in order, so most only move the end of their client's last span.
	for i := 0; i < len(s.run.Requests) && len(covered) > 0; i++ {
		r := &s.run.Requests[i]
		spans, due := covered[r.Client], r.T-r.Late
		if spans == nil {
			continue
		}
		if last := &(*spans)[len(*spans)-1]; last.From <= due && due <= last.To+tolerance {
			last.To = max(last.To, due)
		} else {
			*spans = append(*spans, history.Span{From: due, To: due})
		}
	}
	paused := map[string]float64{}
	for _, line := range history.ChangesOf[*lines.Client](s.run) {
		if since, was := paused[line.Client]; line.What == "resume" && was {
			*covered[line.Client] = append(*covered[line.Client], history.Span{From: since, To: line.T})
			delete(paused, line.Client)
		} else if line.What == "pause" && !was && covered[line.Client] != nil && s.run.Fault.Does(faults.OpPause) {
			paused[line.Client] = line.T
		}
	}

	for _, c := range s.run.Clients {
		spans := *covered[c.Pod]
		slices.SortFunc(spans, func(a, b history.Span) int { return cmp.Compare(a.From, b.From) })
		reached := s.run.Start
		for _, span := range spans {
			// A short one hides nothing before the fault, or in the calm at the end.
			length := span.From - reached
			harmless := length <= calm && (span.From-fault <= tolerance || span.From >= s.run.End && reached > fault)
			if length > tolerance && !harmless && length > longest.To-longest.From {
				client, longest = c.Pod, history.Span{From: reached, To: span.From}
			}
			reached = max(reached, span.To)
		}
	}
	return client, longest
}
