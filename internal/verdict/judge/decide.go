package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

// Confidence is the level asked of every interval and test.
const Confidence = 0.95

// Numbers returns the number by which each run is known to people: its place,
// from 1, among the runs that are not warm-ups. A warm-up has 0.
func Numbers(runs []Assessment) []int {
	numbers, next := make([]int, len(runs)), 1
	for i, run := range runs {
		if !run.Warmup {
			numbers[i] = next
			next++
		}
	}
	return numbers
}

// Decide gives the verdict of a cell, from the assessments of all its runs in order.
func Decide(header *record.Header, runs []Assessment) Verdict {
	v := Verdict{Checks: []Check{}}
	for _, run := range runs {
		switch {
		case run.Counted():
			v.Counted++
			v.Checks = append(v.Checks, *run.Check)
			if !run.Check.OK {
				v.Failed++
			}
		case !run.Warmup && !run.Cut:
			v.Voided++
		}
	}
	if values := v.Values(); len(values) > 0 {
		v.Median = &Quantity{stats.Median(values, Confidence).Value, MeasureOf(header.Cell.Spec.Expect).Unit}
	}
	v.Decision, v.Why = decide(header, runs, &v)
	if decision, why := overrule(header, runs, &v); why != "" {
		v.Decision, v.Why, v.Overruled = decision, why, true
	} else if p := header.Cell.Spec.Expect; p.Kind == cell.None && p.Outcomes == nil {
		if total, allowed := excess(p, v.Checks); v.Decision == Holds || v.Decision == Fails && total > allowed {
			v.Plain = v.Why
		}
	}
	return v
}

// WentWrong reports whether some runs forbid a pass, however many clean ones were to follow.
func WentWrong(header *record.Header, runs []Assessment) bool {
	early := *header
	early.Cell.Spec.Runs = 0
	v := Decide(&early, append(slices.Clip(runs), Assessment{Check: &Check{OK: true}}))
	return v.Decision == Fails || v.Overruled
}

// overrule gives the decision, if any, that comes of what the checks leave out: a workload
// that did not recover, and the failures of runs that do not count.
func overrule(header *record.Header, runs []Assessment, v *Verdict) (Decision, string) {
	if where := stuck(runs, true); where != "" {
		return Fails, words.Sentence("the workload did not recover " + where)
	}
	p := header.Cell.Spec.Expect
	counted, allowed := excess(p, v.Checks)
	sure, whereSure := lostIn(runs, func(l losses) int { return l.sure })
	lost, where := lostIn(runs, func(l losses) int { return l.sure + l.doubtful })
	tested := !header.Cell.Spec.Calibrates
	expected := "Expected " + Claim(p) + ", but "
	if counted > 0 {
		expected += words.Decimal(float64(counted)) + " failed in the runs that count, and "
	}
	switch {
	case v.Decision == Fails:
	case tested && sure > 0 && counted+sure > allowed && !tooFew(header, v.Counted+v.Voided):
		return Fails, words.Sentence(expected + words.Decimal(float64(sure)) + " failed " + whereSure)
	case v.Decision == Void:
	case stuck(runs, false) != "":
		return Void, words.Sentence("the workload may not have recovered " + stuck(runs, false))
	case tested && lost > 0 && counted+lost > allowed:
		return Void, words.Sentence(expected+words.Decimal(float64(lost))+" failed "+where) + " The record cannot show that this was the lab's doing, so run the test again."
	}
	return "", ""
}

func decide(header *record.Header, runs []Assessment, v *Verdict) (Decision, string) {
	spec := &header.Cell.Spec
	p := spec.Expect
	// example quotes the first run of which pick has something to say.
	example := func(pick func(Assessment) string) string {
		for i, number := range Numbers(runs) {
			if said := pick(runs[i]); said != "" {
				return fmt.Sprintf(" Run %d: %s", number, words.Sentence(said))
			}
		}
		return ""
	}
	ofCheck := func(pick func(*Check) string) string {
		return example(func(a Assessment) string { return pick(cmp.Or(a.Check, &Check{OK: true})) })
	}
	voidReason := func(a Assessment) string { return a.Void }
	expected := "Expected " + Claim(p)
	total, allowed := excess(p, v.Checks)

	switch {
	case v.Counted == 0 && v.Voided == 0:
		return Void, "The record has no complete run to judge."
	case v.Counted == 0:
		return Void, "No run counts." + example(voidReason)
	case !header.Policy.Lenient && tooFew(header, v.Counted):
		return Void, fmt.Sprintf("Only %d of %d planned runs can be counted, and a verdict needs half.", v.Counted, spec.Runs) + example(voidReason)
	case spec.Calibrates:
		return Calibration, "The cell measures how long a change takes to reach each node, and tests no claim."
	case p.Kind == cell.Measured:
		return Measured, cmp.Or(words.Sentence(p.Why), "The cell makes no claim, and only counts the failed requests.")
	case total > allowed && (allowed > 0 || p.Kind == cell.None):
		return Fails, fmt.Sprintf("%s, but %s failed.", expected, words.Decimal(float64(total)))
	case v.Failed > 0:
		return Fails, fmt.Sprintf("%s, but %d of %s disagreed.", expected, v.Failed, words.Plural(v.Counted, "run")) + ofCheck(func(c *Check) string {
			if c.OK {
				return ""
			}
			return c.Why
		})
	case slices.ContainsFunc(v.Checks, func(c Check) bool { return c.Tail != "" }):
		return Extend, "No run disagreed, but a change spread more slowly than the prediction assumes: calibrate the cluster and run again." +
			ofCheck(func(c *Check) string { return c.Tail })
	}
	if decision, why := testMedian(arithmeticOf(header), p, v.Values()); decision != Holds {
		return decision, why
	}
	if v.Counted == 1 {
		return Holds, expected + ", and the one run agreed."
	}
	return Holds, expected + ", and all " + strconv.Itoa(v.Counted) + " runs agreed."
}

func tooFew(header *record.Header, counted int) bool { return 2*counted < header.Cell.Spec.Runs }

// excess totals the failures that a none prediction counts, and gives its allowance for them.
func excess(p *cell.Prediction, checks []Check) (total, allowed int) {
	for _, c := range checks {
		total += c.excess
	}
	return total, allowance(p)
}

// testMedian holds the interval of the median against the band. Each run has
// its own tolerance, so runs that all agree can still lie to one side of it.
func testMedian(m arithmetic, p *cell.Prediction, values []float64) (Decision, string) {
	if p.Band == nil || len(values) == 0 || MeasureOf(p).Unit != Time || p.Kind == cell.Stalls {
		return Holds, ""
	}
	median := stats.Median(values, Confidence)
	lo, hi := float64(float64(p.Band.Lo)*(1-widening)), float64(float64(p.Band.Hi)*(1+widening))
	found := fmt.Sprintf("Each run agreed within its tolerance, but the median %s is between %s and %s s",
		MeasureOf(p).Name, words.Decimal(median.Lo), words.Decimal(median.Hi))
	switch {
	case !m.atMost(lo, median.Hi) || !m.atMost(median.Lo, hi):
		return Fails, fmt.Sprintf("%s, wholly outside the predicted %s.", found, span(*p.Band))
	case !m.atMost(lo, median.Lo) || !m.atMost(median.Hi, hi):
		return Extend, fmt.Sprintf("%s, partly outside the predicted %s: more runs would settle it.", found, span(*p.Band))
	}
	return Holds, ""
}
