// Package analysis takes a record, run by run, through the judge and the
// explanations. Its Result is what every report and view shows.
package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

// Options say how much of a record to keep. The zero value suits a summary.
type Options struct {
	// KeepRuns keeps every line in memory, in Run.Full.
	KeepRuns bool
	// Draw, if set, makes Run.Timeline while the run's lines are still at hand.
	Draw func(run *history.History, width int) []string
	// Width is the columns of a timeline. Zero is 80.
	Width int
	// Finishing says that the caller is about to store the verdict, so its absence is no loss.
	Finishing bool
}

// Result is one record, judged and explained. Its text is untrusted.
type Result struct {
	Name, File string
	Header     *record.Header
	// Runs has every complete run, warm-ups and void ones too.
	Runs []Run
	// Requests and Failures total the counted runs.
	Requests, Failures int
	// Accepted counts those of Failures that the user of a check accepts.
	Accepted int
	// Uncounted totals the failures of the other runs, one that was cut off included, but not of warm-ups.
	Uncounted int
	Verdict   judge.Verdict
	// Calibration is nil unless the cell calibrates.
	Calibration *judge.Spreads
	// Shutdown tells how the deleted pods stopped.
	Shutdown explain.Shutdown
	// Causes and Warnings are never nil.
	Causes   []explain.Cause
	Warnings []string
	// Risks are those of the warnings that call for a change.
	Risks []explain.Risk

	// WentWrong says that the runs so far forbid a pass, however many clean ones were to follow.
	WentWrong bool
}

// Run is what is kept of one run.
type Run struct {
	judge.Assessment
	// Number is the run's place, from 1, among those that are not warm-ups. A warm-up has 0.
	Number  int
	Opening record.Opening
	Closing record.Closing
	// Explanation and Timeline are empty unless the run counts.
	Explanation explain.Explanation
	Timeline    []string
	// Full is nil without Options.KeepRuns.
	Full *history.History

	inFlight inFlight
	tallies  tallies
}

// Analyzer builds a Result from the runs of one record, as they come.
type Analyzer struct {
	header   *record.Header
	options  Options
	runs     []Run
	numbered int
	summary  explain.Summary
	// cut is the run inside which the record ends, if any.
	cut []judge.Assessment
}

// New starts an analysis. It fails if the cell's prediction cannot be judged.
func New(header *record.Header, options Options) (*Analyzer, error) {
	if err := judge.Validate(header.Cell.Spec.Expect); err != nil {
		return nil, err
	}
	return &Analyzer{header: header, options: options}, nil
}

// Add takes the next complete run. Without Options.KeepRuns it keeps none of its requests.
func (a *Analyzer) Add(full *record.Run) {
	h := history.New(a.header, full)
	run := Run{Assessment: judge.Assess(h), Opening: full.Opening, Closing: full.Closing, inFlight: inFlightOf(h)}
	if first := slices.IndexFunc(a.runs, func(before Run) bool { return a.same(&before.Opening, &full.Opening) }); first >= 0 && !run.Warmup {
		run.Assessment = run.AsCopyOf(a.runs[first].Assessment, a.runs[first].Number)
	}
	if !run.Warmup {
		a.numbered++
		run.Number = a.numbered
	}
	if run.Counted() {
		run.Explanation, run.tallies = explain.Run(h), talliesOf(h)
		a.summary.Add(run.Explanation)
		if a.options.Draw != nil {
			run.Timeline = a.options.Draw(h, cmp.Or(a.options.Width, 80))
		}
	}
	if a.options.KeepRuns {
		run.Full = h
	}
	a.runs = append(a.runs, run)
}

// same reports whether two runs are one. No two begin in the same nanosecond, but a lenient policy asks for more.
func (a *Analyzer) same(x, y *record.Opening) bool {
	return x.Start == y.Start && !x.Warmup && (!a.header.Policy.Lenient || x.Env == y.Env && x.Index == y.Index)
}

// AddCut takes the run inside which the record ends. It cannot count, but its failures do.
func (a *Analyzer) AddCut(open *record.Run) {
	cut := judge.AssessCut(a.header, open)
	if first := slices.IndexFunc(a.runs, func(before Run) bool { return a.same(&before.Opening, &open.Opening) }); first < 0 {
		a.cut = []judge.Assessment{cut}
	}
}

// Result judges the runs so far. A later Add does not change it.
func (a *Analyzer) Result() *Result {
	r := &Result{Name: a.header.Cell.Metadata.Name, Header: a.header, Runs: slices.Clone(a.runs), Causes: a.summary.Causes()}
	r.Shutdown = a.summary.Shutdown()
	assessments := make([]judge.Assessment, len(r.Runs))
	for i, run := range r.Runs {
		if assessments[i] = run.Assessment; run.Counted() {
			r.Requests += run.Requests
			r.Failures += run.Failures
		}
	}
	assessments = append(assessments, a.cut...)
	r.Uncounted, _ = judge.Uncounted(assessments)
	r.Verdict = judge.Decide(a.header, assessments)
	r.WentWrong = judge.WentWrong(a.header, assessments)
	r.Calibration = judge.Calibrate(a.header, assessments)
	r.Warnings = append([]string{}, slices.Concat(judge.Warnings(a.header, assessments), a.summary.Warnings(), r.untried(), r.leftOut())...)
	r.Risks = a.summary.Risks()
	r.judgeDrains()
	if r.Header.Check != nil {
		r.settleCheck()
	}
	return r
}

// Clean reports whether requests were sent, and nothing in the record speaks against them.
func (r *Result) Clean() bool {
	return r.Requests > 0 && r.Failures+r.Uncounted == 0 && !r.Verdict.Overruled
}

// Measure says what the verdict's median is the median of.
func (r *Result) Measure() judge.Measure { return judge.MeasureOf(r.Header.Cell.Spec.Expect) }

// Median estimates the main value of a run. It is nil if no run has one.
func (r *Result) Median() *stats.Estimate {
	if r.Verdict.Median == nil {
		return nil
	}
	return new(stats.Median(r.Verdict.Values(), judge.Confidence))
}

// FailuresByRun returns the failed requests of each counted run.
func (r *Result) FailuresByRun() []float64 {
	var counts []float64
	for _, check := range r.Verdict.Checks {
		counts = append(counts, float64(check.Facts.Failures))
	}
	return counts
}

// Typical returns the counted run that stands best for the verdict: the one
// nearest the median, among those that disagree if any does, and else among
// those with failures if any has. It is nil if no run counts.
func (r *Result) Typical() *Run {
	var best *Run
	var bestRank []float64
	for i := range r.Runs {
		run := &r.Runs[i]
		if !run.Counted() {
			continue
		}
		rank := []float64{0, 0, math.Inf(1)}
		if run.Check.OK {
			rank[0] = 1
		}
		if run.Failures == 0 {
			rank[1] = 1
		}
		if run.Check.Value != nil {
			rank[2] = math.Abs(run.Check.Value.Value - r.Verdict.Median.Value)
		}
		if best == nil || slices.Compare(rank, bestRank) < 0 {
			best, bestRank = run, rank
		}
	}
	return best
}
