// Package judge tests a record's runs against its cell's prediction.
//
// Assess looks at one run and keeps nothing of it, so a record can be judged as
// a stream. Decide turns the assessments into the cell's verdict. Search answers
// the questions about a run on which both rest.
package judge

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
)

// kind is how one kind of prediction is judged.
type kind struct {
	// check tests a run. An error says that the run lacks what the test counts from.
	check func(*trial, *cell.Prediction) error
	// claim words the prediction, to follow "expected".
	claim func(*cell.Prediction) string
	// measure names the main value and gives its unit.
	measure func(*cell.Prediction) Measure
	// lacks names a field that the prediction needs and does not have.
	lacks func(*cell.Prediction) string
}

// kinds is filled in init, because a check can hold another prediction.
var kinds map[cell.PredictionKind]kind

func init() {
	kinds = map[cell.PredictionKind]kind{
		cell.None:     noneKind(),
		cell.Measured: measuredKind(),
		cell.Window:   windowKind(),
		cell.Removal:  removalKind(),
		cell.Leaves:   leavesKind(),
		cell.Restarts: restartsKind(),
		cell.Stays:    staysKind(),
		cell.Stalls:   stallsKind(),
		cell.Ends:     endsKind(),
		cell.Scales:   scalesKind(),
		cell.Keys:     keysKind(),
	}
}

// Validate says why a prediction cannot be judged. The other functions of this
// package need one that can.
func Validate(p *cell.Prediction) error {
	if p == nil {
		return errors.New("the cell has no prediction")
	}
	k, known := kinds[p.Kind]
	if !known {
		return fmt.Errorf("unknown kind of prediction %.80q: a later release may know it", p.Kind)
	}
	if k.lacks != nil && k.lacks(p) != "" {
		return fmt.Errorf("a %s prediction needs %s", p.Kind, k.lacks(p))
	}
	if p.Failures == nil {
		return nil
	}
	if p.Failures.Failures != nil || (p.Failures.Kind != cell.None && p.Failures.Kind != cell.Window) {
		return fmt.Errorf(`the "failures" of a %s prediction must be a plain none or window`, p.Kind)
	}
	return Validate(p.Failures)
}

// Claim words a prediction so that it can follow "expected".
func Claim(p *cell.Prediction) string {
	claim := kinds[p.Kind].claim(p)
	if inner := innerOf(p); inner != nil {
		claim += ", and " + Claim(inner)
	}
	return claim
}

// innerOf returns the claim about failed requests that p's check also tests.
func innerOf(p *cell.Prediction) *cell.Prediction {
	if slices.Contains([]cell.PredictionKind{cell.Removal, cell.Leaves, cell.Stays, cell.Scales, cell.Keys}, p.Kind) || p.Kind == cell.Ends && !p.Tunnel {
		return p.Failures
	}
	return nil
}

// Measure says what the main value of a check is.
type Measure struct {
	Name string `json:"name"`
	Unit Unit   `json:"unit"`
}

// MeasureOf returns the main value that a prediction's checks report.
func MeasureOf(p *cell.Prediction) Measure { return kinds[p.Kind].measure(p) }

// Assessment is all that the judge keeps of a run.
type Assessment struct {
	Warmup bool
	// Void is the reason why the run does not count, or empty. A warm-up has none.
	Void string
	// Requests and Failures count those begun between the run's start and end.
	Requests, Failures int
	// Check is nil unless the run counts.
	Check *Check
	// Unrecovered is nil if the workload came to rest.
	Unrecovered *Unrecovered
	// Cut marks the run inside which its record ends. It has a reason in Void, but is not among the void runs.
	Cut bool

	doubts  []string
	samples samples
	// Of a void run's failures, labsOwn are not the workload's, and copied are those of another run.
	losses          losses
	labsOwn, copied int
	// length is that of the run, and unwell for how long its workload had been so if it was broken off.
	length, unwell float64
}

// Counted reports whether the run enters the verdict.
func (a Assessment) Counted() bool { return a.Check != nil }

// Assess weighs the evidence of a complete run and, if it counts, checks it.
func Assess(run *history.History) Assessment { return assess(run, false) }

func assess(run *history.History, cut bool) Assessment {
	s, header := NewSearch(run), run.Header
	a := Assessment{Warmup: run.Warmup, Requests: run.Calls, Failures: len(run.Failures), Unrecovered: s.unrecovered(), Cut: cut, length: run.End - run.Start}
	if run.Warmup {
		return a
	}
	if a.Void, a.doubts = weigh(s, a.Unrecovered != nil && a.Unrecovered.Sure); a.Void != "" {
		if !header.Policy.Lenient {
			a.weighLosses(s)
		}
		return a
	}
	if a.Check = check(s, header.Cell.Spec.Expect); a.Unrecovered != nil {
		a.Check.OK, a.Check.Why = false, words.Sentence("the workload did not recover: "+a.Unrecovered.String())
	}
	if header.Cell.Spec.Calibrates {
		a.samples = sample(s)
	}
	return a
}

// trial collects what the check of one prediction finds.
type trial struct {
	*Search
	facts    Facts
	value    *float64
	problems []string
	tail     string
	// excess counts the failures that a none prediction sets against its allowance.
	excess int
}

func (t *trial) problem(format string, args ...any) {
	t.problems = append(t.problems, fmt.Sprintf(format, args...))
}

func (t *trial) count(n int) { t.value = new(float64(n)) }

func try(s *Search, p *cell.Prediction) *trial {
	t := &trial{Search: s, facts: commonFacts(s, p)}
	if err := kinds[p.Kind].check(t, p); err != nil {
		return &trial{Search: s, facts: commonFacts(s, p), problems: []string{"the run cannot be checked, because " + err.Error()}}
	}
	if p = innerOf(p); p != nil {
		inner := try(s, p)
		t.problems = append(t.problems, inner.problems...)
		t.facts.Deletions, t.tail, t.excess = inner.facts.Deletions, inner.tail, inner.excess
	}
	return t
}

func check(s *Search, p *cell.Prediction) *Check {
	t := try(s, p)
	c := &Check{OK: len(t.problems) == 0, Facts: t.facts, Tail: words.Sentence(t.tail), excess: t.excess}
	measure := MeasureOf(p)
	if t.value != nil {
		c.Value = &Quantity{*t.value, measure.Unit}
	}
	switch {
	case !c.OK:
		c.Why = words.Sentence(firstFew(t.problems, "; "))
	case c.Value == nil:
		c.Why = "The run agrees with the prediction."
	case p.Kind == cell.Measured:
		c.Why = words.Sentence("the run had " + words.Plural(int(c.Value.Value), "failed request"))
	default:
		c.Why = fmt.Sprintf("The run agrees with the prediction (%s: %s).", measure.Name, c.Value.Number())
	}
	return c
}

// firstFew joins the first items of a list that can be as long as a cluster is large.
func firstFew(items []string, separator string) string {
	const shown = 4
	if len(items) <= shown+1 {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:shown], separator), separator, len(items)-shown)
}
