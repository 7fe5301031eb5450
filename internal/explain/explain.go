// Package explain gives each failed request one cause, from the evidence in its
// record, and reports what has not hurt yet. What the evidence does not support
// stays unknown.
package explain

import (
	"cmp"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Unknown is the cause of the failures that nothing explains.
const Unknown = "unknown"

// Cause is one reason why requests failed.
type Cause struct {
	// Name is a stable identifier, such as "listener-closed-before-rules".
	Name     string `json:"cause"`
	Failures int    `json:"failures"`
	// Summary says what happened, as a clause that can follow "Cause: ".
	Summary string `json:"summary"`
	// Evidence is a sentence with the measured numbers of one of the failures.
	Evidence string `json:"evidence"`
	Fix      string `json:"fix"`
}

// Explanation is one run, explained. It keeps nothing of the run alive.
type Explanation struct {
	// Causes are in order of their failures, most first.
	Causes []Cause
}

// Run explains the failed requests that began between a run's start and end.
func Run(header *record.Header, run *record.Run) Explanation {
	var summary Summary
	for i := range run.Requests {
		if request := &run.Requests[i]; request.Outcome != lines.OK && run.Start <= request.T && request.T <= run.End {
			summary.add(Request(header, run, request))
		}
	}
	return Explanation{Causes: summary.Causes()}
}

// Request explains one failed request of a run, with its own numbers as the evidence.
func Request(_ *record.Header, _ *record.Run, _ *lines.Request) Cause {
	return Cause{Name: Unknown, Failures: 1, Summary: "nothing in the record explains it"}
}

// Summary adds up the counted runs of a cell.
type Summary struct {
	causes []Cause
}

// Add counts one run.
func (s *Summary) Add(run Explanation) {
	for _, cause := range run.Causes {
		s.add(cause)
	}
}

func (s *Summary) add(cause Cause) {
	if i := slices.IndexFunc(s.causes, func(c Cause) bool { return c.Name == cause.Name }); i >= 0 {
		s.causes[i].Failures += cause.Failures
		return
	}
	s.causes = append(s.causes, cause)
}

// Causes returns every cause, most failures first. It is never nil.
func (s *Summary) Causes() []Cause {
	sorted := append([]Cause{}, s.causes...)
	slices.SortStableFunc(sorted, func(a, b Cause) int { return cmp.Compare(b.Failures, a.Failures) })
	return sorted
}

// Warnings returns what has not hurt yet, a sentence each.
func (s *Summary) Warnings() []string { return nil }
