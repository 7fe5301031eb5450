package report

import (
	"cmp"
	"io"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

func writeTable(out io.Writer, results []*analysis.Result, errs []*analysis.FileError) error {
	var p page
	if len(results) == 0 {
		p.skipped(errs)
		return p.writeTo(out)
	}
	if len(results) == 1 { // its answer says more than its row
		p.entry(results[0])
		p.gap()
		p.overview(results, errs)
		return p.writeTo(out)
	}
	p.overview(results, errs)
	for _, r := range results {
		if needsWords(r) {
			p.gap()
			p.entry(r)
		}
	}
	p.gap()
	p.line("%s.", tally(results))
	return p.writeTo(out)
}

// overview has a row for each result.
func (p *page) overview(results []*analysis.Result, errs []*analysis.FileError) {
	rows := [][]string{{phrase.Noun(results...), "Fault", "Dataplane", "Verdict", "Runs", "Failed", "Median", "Interval"}}
	names := analysis.DistinctNames(results)
	for _, r := range results {
		median, interval := medianColumns(r)
		rows = append(rows, []string{
			names[r], faultColumn(r), r.Header.Cluster.Dataplane, string(r.Verdict.Decision), runsColumn(r.Verdict),
			failedColumn(r), cmp.Or(median, "-"), cmp.Or(interval, "-"),
		})
	}
	for _, r := range results {
		if r.Verdict.Overruled {
			p.line("%s: %s", names[r], r.Verdict.Why)
			p.gap()
		}
	}
	p.table("", rows)
	p.runsNeeded(results)
	p.skipped(errs)
}

// entry tells one result in short.
func (p *page) entry(r *analysis.Result) {
	p.line("%s", words.Join(" · ", r.Name, r.File))
	p.line("  %s", headline(r))
	p.system(r)
	for _, note := range notes(r, false) {
		p.line("  %s", note)
	}
	p.calibration("  ", r.Calibration)
	p.tested("  ", r)
}

// runsNeeded is the footnote of a table in which an interval falls short.
func (p *page) runsNeeded(results []*analysis.Result) {
	if slices.ContainsFunc(results, func(r *analysis.Result) bool { return r.Median() != nil && r.Median().Confidence < judge.Confidence }) {
		p.line("An interval of %s needs %d runs.", percent(judge.Confidence), stats.RunsForMedian(judge.Confidence))
		p.gap()
	}
}

// needsWords reports whether a cell's row leaves something unsaid. For a user's own system, that is at least what was tested.
func needsWords(r *analysis.Result) bool {
	return r.Status() != analysis.StatusOK || len(r.Warnings) > 0 || r.Verdict.Decision == judge.Calibration || phrase.Own(r.Header)
}

// notes returns a cell's causes with their fixes, and then its warnings.
func notes(r *analysis.Result, withEvidence bool) []string {
	var said []string
	if which := r.WhichFailed(); which != "" {
		said = append(said, which)
	}
	for _, cause := range r.Causes {
		said = append(said, causeNotes(cause, withEvidence)...)
	}
	for _, warning := range r.Warnings {
		said = append(said, "Warning: "+warning)
	}
	return said
}

func causeNotes(cause explain.Cause, withEvidence bool) []string {
	said := []string{phrase.CauseLabel(cause) + ": " + fullStop(cause.Summary)}
	if withEvidence && cause.Evidence != "" {
		said = append(said, "Evidence: "+fullStop(cause.Evidence))
	}
	if cause.Fix != "" {
		said = append(said, phrase.FixLabel(cause)+": "+fullStop(cause.Fix))
	}
	return said
}
