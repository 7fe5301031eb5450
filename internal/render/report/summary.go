package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/render/diagram"
	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// Summary tells one result: the answer, the causes with their fixes, a typical run, what was tested and what to do next.
func Summary(out io.Writer, r *analysis.Result) error {
	var p page
	p.story(r)
	p.ending(r)
	return p.writeTo(out)
}

func headline(r *analysis.Result) string {
	return strings.ToUpper(string(r.Verdict.Decision)) + labelled(", loss %s", phrase.Excuse(r)) + ": " + phrase.Answer(r)
}

func (p *page) story(r *analysis.Result) {
	typical := r.Typical()
	p.line("%s", headline(r))
	if typical != nil {
		if spread := phrase.Runs(r); spread != "" {
			p.line("%s", spread)
		}
		if median, measure := r.Median(), r.Measure(); median != nil && measure.Name != "failed requests" {
			p.line("%s: median %s (%s).", capital(measure.Name), phrase.Number(median.Value, measure.Unit), longInterval(*median, measure.Unit))
		}
		if which := r.WhichFailed(); which != "" {
			p.line("%s", which)
		}
		p.cache(r, typical)
	}
	p.gap()
	p.system(r)
	p.calibration("", r.Calibration)
	p.findings(r, typical)
	if typical != nil && len(typical.Timeline) > 0 {
		p.gap()
		p.line("Run %d:", typical.Number)
		for _, row := range typical.Timeline {
			p.line("%s", row)
		}
	}
	p.gap()
	p.tested("", r)
}

// system draws who calls whom, with the hops that broke.
func (p *page) system(r *analysis.Result) {
	const width = 76
	if rows := diagram.Of(r.Header, r.Causes).Lines(width); rows != nil {
		p.gap()
		for _, row := range rows {
			p.line("    %s", row)
		}
		p.gap()
	}
}

func (p *page) tested(indent string, r *analysis.Result) {
	for _, fact := range phrase.Tested(r) {
		p.line("%s%s: %s", indent, fact.Label, fact.Text)
	}
}

// findings sets each cause apart, and after them what has not hurt yet.
func (p *page) findings(r *analysis.Result, typical *analysis.Run) {
	for _, cause := range r.Causes {
		// The evidence is that of the run in the timeline, so that their numbers agree.
		if typical != nil {
			if i := slices.IndexFunc(typical.Explanation.Causes, cause.Same); i >= 0 {
				cause.Evidence = typical.Explanation.Causes[i].Evidence
			}
		}
		p.gap()
		for _, note := range causeNotes(cause, true) {
			p.line("%s", note)
		}
	}
	p.gap()
	for _, note := range r.Shutdown.Notes() {
		p.line("%s", note)
	}
	for _, warning := range r.Warnings {
		p.line("Warning: %s", warning)
	}
}

// cache totals the reads of memcached clients, and says where the keys of the typical run were at its end.
func (p *page) cache(r *analysis.Result, typical *analysis.Run) {
	last := typical.Check.Facts.Cache
	if last == nil {
		return
	}
	var hits, misses int
	for _, check := range r.Verdict.Checks {
		hits, misses = hits+check.Facts.Cache.Hits, misses+check.Facts.Cache.Misses
	}
	var held []string
	for _, pod := range slices.Sorted(maps.Keys(last.Held)) {
		held = append(held, fmt.Sprintf("%s on %s", count(last.Held[pod]), pod))
	}
	p.line("Of %s, %s missed.", words.Plural(hits+misses, "read"), count(misses))
	p.line("Run %d lost %s of %s, and left %s.", typical.Number, count(last.Lost), words.Plural(last.Keys, "key"), strings.Join(held, ", "))
}

func (p *page) ending(r *analysis.Result) {
	if r.File != "" && r.File != analysis.Stdin {
		p.line("Record: %s", r.File)
	}
	if next := phrase.Next(r); next != nil {
		p.gap()
		p.line("Next, %s:", next.What)
		p.line("  %s", next.Command)
	}
}

func calibrationRows(spreads *judge.Spreads) [][]string {
	rows := [][]string{{"Time until", "Samples", "Min", "Median", "P99", "Max"}}
	add := func(name string, s *judge.Spread) {
		if s != nil {
			rows = append(rows, []string{name, count(s.Count), s.Min.String(), s.Median.String(), s.P99.String(), s.Max.String()})
		}
	}
	add("the listener closed", spreads.Intake)
	add("the EndpointSlice changed", spreads.Slice)
	for _, node := range slices.Sorted(maps.Keys(spreads.Nodes)) {
		add(node+" followed", spreads.Nodes[node])
	}
	add("any node followed", spreads.All)
	add("any node followed the heal", spreads.Heal)
	return rows
}

func (p *page) calibration(indent string, spreads *judge.Spreads) {
	if spreads != nil {
		p.table(indent, calibrationRows(spreads))
		p.gap()
	}
}

// Explain is Summary with the prediction, every run, and what the cell was measured on.
func Explain(out io.Writer, results []*analysis.Result) error {
	var p page
	for _, r := range results {
		p.gap()
		p.line("%s", r.Name)
		p.story(r)

		p.gap()
		expect := r.Header.Cell.Spec.Expect
		p.line("Expected: %s.", judge.Claim(expect))
		if expect.Why != "" && (expect.Kind != cell.Measured || !phrase.Own(r.Header)) {
			p.line("Because: %s", fullStop(expect.Why))
		}
		p.gap()
		p.table("  ", runRows(r))
		p.gap()
		p.line("Measured on:")
		p.columns("  ", measuredOn(r.Header))
		p.gap()
		p.ending(r)
	}
	return p.writeTo(out)
}

func runRows(r *analysis.Result) [][]string {
	rows := [][]string{{"Run", "Failed", "Result", "Why"}}
	for _, run := range r.Runs {
		name, result, why := fmt.Sprint(run.Number), "void", run.Void
		switch {
		case run.Warmup:
			name, result = "-", "warm-up"
		case !run.Counted():
		case !run.Check.OK:
			result, why = "disagrees", run.Check.Why
		default:
			result, why = "agrees", cmp.Or(run.Check.Tail, run.Check.Why)
		}
		rows = append(rows, []string{name, count(run.Failures) + " of " + count(run.Requests), result, why})
	}
	return rows
}
