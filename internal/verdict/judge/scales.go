package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// CountFacts is what the ready replicas did in the step of one claim.
type CountFacts struct {
	Step int `json:"step"`
	// From is the count at the step's start, and Least and Most its extremes in the step.
	From  int `json:"from"`
	Least int `json:"least"`
	Most  int `json:"most"`
	// Reached is the time from the step's start until the claimed count.
	Reached *Seconds `json:"reached"`
}

func scalesKind() kind {
	return kind{
		check: checkScales, claim: claimScales, measure: measures("time until the replicas first followed the load", Time),
		lacks: func(p *cell.Prediction) string {
			if len(p.Counts) == 0 || slices.ContainsFunc(p.Counts, func(c cell.Count) bool { return c.Band == nil && c.Stays == nil }) {
				return `"counts" that each have a "band" or "stays"`
			}
			return ""
		},
	}
}

func claimScales(p *cell.Prediction) string {
	var claims []string
	for _, c := range p.Counts {
		var parts []string
		if c.Band != nil {
			parts = append(parts, fmt.Sprintf("reach %d in %s", c.Reaches, span(*c.Band)))
		}
		if c.Stays != nil {
			parts = append(parts, fmt.Sprintf("stay at %s for %s", between(*c.Stays, "replica"), Seconds(c.For)))
		}
		claims = append(claims, fmt.Sprintf("%s (step %d)", strings.Join(parts, " and "), c.Step))
	}
	return "the ready replicas to " + strings.Join(claims, ", to ")
}

// loadStep is one step of the load, with the ready counts that held in it.
type loadStep struct {
	start, end float64
	counts     []history.ReadyCount
}

// LoadStart is when a step of the load began, or nil.
func (s *Search) LoadStart(step int) *float64 {
	return when(all[*lines.Load](s), s.run.Start, func(l *lines.Load) bool { return l.Step == step })
}

func (s *Search) loadStep(number int) *loadStep {
	start := s.LoadStart(number)
	if start == nil {
		return nil
	}
	end := max(*start, *cmp.Or(s.LoadStart(number+1), &s.run.End))
	return &loadStep{*start, end, countsDuring(s.run.Subject.ReadyCounts(), *start, end)}
}

// countsDuring returns the counts that held between two stamps, the first as if it began at from.
func countsDuring(counts []history.ReadyCount, from, to float64) []history.ReadyCount {
	held := []history.ReadyCount{{T: from}}
	for _, c := range counts {
		if c.T <= from {
			held[0].Count = c.Count
		} else if c.T <= to {
			held = append(held, c)
		}
	}
	return held
}

// reached is when the count came to a claim's, or passed it. For a claim of no count it is the step's start.
func (step *loadStep) reached(claim cell.Count) *float64 {
	from := step.counts[0].Count
	for _, c := range step.counts {
		if claim.Band == nil || from <= claim.Reaches && c.Count >= claim.Reaches || from >= claim.Reaches && c.Count <= claim.Reaches {
			return &c.T
		}
	}
	return nil
}

// Followed tells a runner how long to keep a step of the load. It returns the stamps by which the
// replicas have done what the cell predicts or can no longer do so, and by which every claim is decided.
func (s *Search) Followed(number int) (followed, decided float64) {
	step := s.loadStep(number)
	if step == nil {
		return 0, 0
	}
	followed, decided = step.start, step.start
	for _, claim := range s.header.Cell.Spec.Expect.Counts {
		if claim.Step != number {
			continue
		}
		if at := step.reached(claim); at != nil {
			followed, decided = max(followed, *at), max(decided, after(*at, claim.For))
		} else {
			late := after(step.start, claim.Band.Hi) + Noise
			followed, decided = max(followed, late), max(decided, late)
		}
	}
	return followed, decided
}

func checkScales(t *trial, p *cell.Prediction) error {
	for _, claim := range p.Counts {
		step := t.loadStep(claim.Step)
		if step == nil {
			return fmt.Errorf("it has no step %d of the load", claim.Step)
		}
		byCount := func(a, b history.ReadyCount) int { return a.Count - b.Count }
		facts := CountFacts{Step: claim.Step, From: step.counts[0].Count, Least: slices.MinFunc(step.counts, byCount).Count, Most: slices.MaxFunc(step.counts, byCount).Count}
		at := step.reached(claim)
		switch {
		case at == nil:
			t.problem("in step %d the count stayed at %s and did not reach %d in %s%s", claim.Step,
				between(cell.Range{Min: facts.Least, Max: facts.Most}, "replica"), claim.Reaches, t.since(&step.start, &step.end), t.autoscalerWords(step.end))
		case claim.Band != nil:
			facts.Reached = t.since(&step.start, at)
			if t.value = cmp.Or(t.value, (*float64)(facts.Reached)); !t.inBand(*facts.Reached, *claim.Band) {
				t.problem("in step %d the count reached %d after %s, outside %s", claim.Step, claim.Reaches, facts.Reached, span(*claim.Band))
			}
		}
		if at != nil && claim.Stays != nil {
			checkRange(t, claim, step, *at)
		}
		t.facts.Counts = append(t.facts.Counts, facts)
	}
	return nil
}

func checkRange(t *trial, claim cell.Count, step *loadStep, from float64) {
	until := after(from, claim.For)
	for _, c := range countsDuring(step.counts, from, until-Noise) {
		if !claim.Stays.Holds(c.Count) {
			t.problem("in step %d the count was %d after %s, and not %s", claim.Step, c.Count, t.since(&step.start, &c.T), between(*claim.Stays, "replica"))
			return
		}
	}
	if step.end < until-Noise {
		t.problem("step %d ended when the count had stayed for only %s", claim.Step, t.since(&from, &step.end))
	}
}

// autoscalerWords tells what the autoscaler made of the load at a stamp, to follow a problem.
func (s *Search) autoscalerWords(at float64) string {
	hpa := last(byTime(all[*lines.Autoscaler](s)), at)
	switch {
	case hpa == nil:
		return ""
	case len(hpa.Readings) == 0:
		return fmt.Sprintf(": the autoscaler had no reading (%s)", hpa.Active)
	}
	return fmt.Sprintf(": the autoscaler read %s, and wanted %d (%s, %s)", strings.Join(hpa.Readings, " and "), hpa.Desired, hpa.Able, hpa.Limited)
}

// inspectScaling keeps a claim about the requests alone from holding in a run that scaled nothing.
func inspectScaling(s *Search) finding {
	spec := &s.header.Cell.Spec
	if spec.Autoscales() && spec.Expect.Kind != cell.Scales && spec.Expect.Kind != cell.Measured && len(countsDuring(s.run.Subject.ReadyCounts(), s.run.Start, s.run.End)) == 1 {
		return finding{flaw: "the replica count never changed, so no scaling was tested: give the load more, or more time"}
	}
	return finding{}
}
