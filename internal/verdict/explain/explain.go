// Package explain gives each failed request one cause, from the evidence in its
// record, and reports what has not hurt yet. What the evidence does not support
// stays unknown.
//
// Each failure is traced to its pod in the run's history, and then tried
// against the table in causes.go.
package explain

import (
	"cmp"
	"iter"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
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
	// Fix has the words of the Remedies, of which the first is the main one.
	Fix      string   `json:"fix"`
	Remedies []Remedy `json:"remedies,omitempty"`
	// Workload, such as deploy/api, is where the change belongs.
	Workload  string `json:"workload,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Hop is the one that broke.
	Hop Hop `json:"hop"`
}

// Hop names a caller and a callee. Each is a workload such as deploy/api, an address, or Clients.
type Hop struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Clients is the caller of the first hop.
const Clients = "clients"

// Explanation is one run, explained. It keeps nothing of the run alive.
type Explanation struct {
	// Causes are in order of their failures, most first.
	Causes   []Cause
	Shutdown Shutdown

	risks []risk
}

// Run explains the failed requests that began between a run's start and end.
func Run(h *history.History) Explanation {
	s := newScene(h)
	var found []Cause
	place := map[*cause]int{}
	for f, c := range s.diagnoses() {
		if i, known := place[c]; known {
			found[i].Failures++
		} else {
			place[c], found = len(found), append(found, c.describe(f))
		}
	}
	e := Explanation{Causes: byFailures(found), Shutdown: s.shutdown()}
	for _, w := range warnings {
		if r := w(s); r.text != "" {
			e.risks = append(e.risks, r)
		}
	}
	return e
}

// Request explains one failed request of a run, with its own numbers as the evidence.
func Request(h *history.History, request *lines.Request) Cause {
	s := newScene(h)
	for f, c := range s.diagnoses() {
		if *f.Request == *request {
			return c.describe(f)
		}
	}
	var f failure // one from outside the run's span
	s.trace(&f, request, s.connectionsOf([]*lines.Request{request}))
	return diagnose(&f).describe(&f)
}

// Each yields every failed request of a run with the name of its cause.
func Each(h *history.History) iter.Seq2[*lines.Request, string] {
	return func(yield func(*lines.Request, string) bool) {
		for f, c := range newScene(h).diagnoses() {
			if !yield(f.Request, c.name) {
				return
			}
		}
	}
}

// Summary adds up the counted runs of a cell.
type Summary struct {
	runs     int
	causes   []Cause
	shutdown Shutdown
	risks    []recurring
}

// Add counts one run.
func (s *Summary) Add(run Explanation) {
	s.runs++
	s.shutdown.add(run.Shutdown)
	for _, cause := range run.Causes {
		if i := slices.IndexFunc(s.causes, func(c Cause) bool { return c.Name == cause.Name }); i >= 0 {
			s.causes[i].Failures += cause.Failures
		} else {
			s.causes = append(s.causes, cause)
		}
	}
	for _, r := range run.risks {
		s.addRisk(r)
	}
}

// Causes returns every cause, most failures first. It is never nil.
func (s *Summary) Causes() []Cause { return byFailures(s.causes) }

// Shutdown tells how the pods that were deleted stopped, over all runs.
func (s *Summary) Shutdown() Shutdown { return s.shutdown }

func byFailures(causes []Cause) []Cause {
	sorted := append([]Cause{}, causes...)
	slices.SortStableFunc(sorted, func(a, b Cause) int { return cmp.Compare(b.Failures, a.Failures) })
	return sorted
}
