// Package explain gives each failed request one cause, from the evidence in its
// record, and reports what has not hurt yet. What the evidence does not support
// stays unknown.
//
// A failure is first located (locate.go): traced to its pod, and from there along that pod's
// calls to the deepest hop that broke. It is then named, from the one table in causes.go that
// serves every hop. A fix is a list of remedies, which advice.go checks against the workload.
package explain

import (
	"cmp"
	"iter"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The causes that say only where a request failed: nothing explains it, or nothing but the app's own answer.
const (
	Unknown  = "unknown"
	AppError = "app-error"
)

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
	// Hop is the one that broke. Timed says that only their timing links the requests to its calls.
	Hop   Hop  `json:"hop"`
	Timed bool `json:"inferredFromTiming,omitempty"`
	// DueTo names a workload that a drain took away, if the hop's callee failed only since it needed that one.
	DueTo string `json:"dueTo,omitempty"`
	// Pod is the one that the failure in Evidence reached, At when it began, and Kernel what the pod's kernel saw.
	Pod    string  `json:"pod,omitempty"`
	Phase  Phase   `json:"phase,omitempty"`
	Kernel string  `json:"kernel,omitempty"`
	At     float64 `json:"-"`
}

// Same reports whether two causes are one: they have the same name and origin, on the same hop, for the same workload.
func (c Cause) Same(other Cause) bool {
	return c.Name == other.Name && c.Hop == other.Hop && c.DueTo == other.DueTo && c.Workload == other.Workload && c.Namespace == other.Namespace
}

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
	type key struct {
		*cause
		*scene
		dueTo *history.Workload
	}
	var found []Cause
	place := map[key]int{}
	for _, d := range s.findings() {
		k := key{d.cause, d.scene, d.dueTo()}
		if i, known := place[k]; known {
			found[i].Failures++
		} else {
			found, place[k] = addCause(found, d.describe())
		}
	}
	var e Explanation
	for _, w := range h.Workloads {
		if own := s.sceneOfWorkload(w); w == h.Subject || !w.Service.Settings.DNS {
			found = append(found, own.stuck()...)
			e.Shutdown.add(own.shutdown())
			e.risks = append(e.risks, own.risks()...)
		}
	}
	e.Causes = byFailures(found)
	return e
}

// addCause counts a cause among others, and returns its place. Of its remedies, the longest wait stands.
func addCause(causes []Cause, c Cause) ([]Cause, int) {
	i := slices.IndexFunc(causes, c.Same)
	if i < 0 {
		return append(causes, c), len(causes)
	}
	causes[i].Failures += c.Failures
	causes[i].Remedies = slices.Clone(causes[i].Remedies)
	for j, known := range causes[i].Remedies {
		for _, r := range c.Remedies {
			if r.Kind == known.Kind && r.Container == known.Container && r.Seconds > known.Seconds {
				causes[i].Remedies[j] = r
			}
		}
	}
	return causes, i
}

// Request explains one failed request of a run, with its own numbers as the evidence.
func Request(h *history.History, request *lines.Request) Cause {
	s := newScene(h)
	for r, d := range s.findings() {
		if *r == *request {
			return d.describe()
		}
	}
	var f failure // one from outside the run's span
	s.trace(&f, request, s.connectionsOf([]*lines.Request{request}))
	s.tries = 0
	return f.locate().describe()
}

// Each yields every failed request of a run with the name of its cause.
func Each(h *history.History) iter.Seq2[*lines.Request, string] {
	return func(yield func(*lines.Request, string) bool) {
		for r, d := range newScene(h).findings() {
			if !yield(r, d.cause.name) {
				return
			}
		}
	}
}

// All yields every failed request of a run with its cause in full.
func All(h *history.History) iter.Seq2[*lines.Request, Cause] {
	return func(yield func(*lines.Request, Cause) bool) {
		for r, d := range newScene(h).findings() {
			if !yield(r, d.describe()) {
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
		s.causes, _ = addCause(s.causes, cause)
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
