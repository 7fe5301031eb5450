package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

// Summary tells one cell in a few lines: what failed, a typical run, the causes and the verdict.
func Summary(out io.Writer, r *analysis.Result) error {
	var p page
	p.story(r)
	p.verdict(r)
	return p.writeTo(out)
}

func (p *page) story(r *analysis.Result) {
	cluster, typical := r.Header.Cluster, r.Typical()
	if r.Verdict.Overruled {
		p.line("%s: %s", strings.ToUpper(string(r.Verdict.Decision)), r.Verdict.Why)
		p.gap()
	}
	clients := ""
	if typical != nil && len(typical.Opening.Clients) > 0 {
		clients = words.Plural(len(typical.Opening.Clients), "client")
	}
	runs := words.Plural(r.Verdict.Counted, "run") + labelled(" (+%d void)", r.Verdict.Voided)
	p.line("%s", words.Join(" · ", runs, clients, routedBy(r.Header), labelled("%s mesh", cluster.Mesh), cluster.Context))

	if typical != nil {
		p.gap()
		p.failures(r)
		if median, measure := r.Median(), r.Measure(); median != nil && measure.Name != "failed requests" {
			p.line("%s: median %s (%s).", capital(measure.Name), number(median.Value, measure.Unit), longInterval(*median, measure.Unit))
		}
		p.cache(r, typical)
		if len(typical.Timeline) > 0 {
			p.gap()
			p.line("Run %d:", typical.Number)
			for _, row := range typical.Timeline {
				p.line("%s", row)
			}
		}
	}
	p.gap()
	p.calibration("", r.Calibration)
	p.findings(r, typical)
}

// routedBy names what picked the pods.
func routedBy(header *record.Header) string {
	switch clients := header.Cell.Spec.Clients; {
	case clients.DNS:
		return "round robin over DNS"
	case clients.Route != nil:
		return clients.Route.Kind() + " by the clients"
	}
	return header.Cluster.Dataplane
}

// findings sets each cause apart, and after them what has not hurt yet.
func (p *page) findings(r *analysis.Result, typical *analysis.Run) {
	// The evidence is that of the run in the timeline, so that their numbers agree.
	told := *r
	told.Causes = slices.Clone(r.Causes)
	if typical != nil {
		for _, own := range typical.Explanation.Causes {
			if i := slices.IndexFunc(told.Causes, func(c explain.Cause) bool { return c.Name == own.Name }); i >= 0 {
				told.Causes[i].Evidence = own.Evidence
			}
		}
	}
	said := notes(&told, true)
	causes := len(said) - len(r.Warnings)
	for _, note := range said[:causes] {
		if strings.HasPrefix(note, "Cause") {
			p.gap()
		}
		p.line("%s", note)
	}
	p.gap()
	for _, note := range slices.Concat(r.Shutdown.Notes(), said[causes:]) {
		p.line("%s", note)
	}
}

func (p *page) failures(r *analysis.Result) {
	counts, runs := r.FailuresByRun(), r.Verdict.Counted
	if r.Failures == 0 {
		const goal = 0.1
		p.line("None of %s failed, in %s.", words.Plural(r.Requests, "request"), words.Plural(runs, "run"))
		if !r.Clean() {
			return
		}
		bound := stats.FailureBound(runs, judge.Confidence)
		more := ""
		if bound > goal {
			more = fmt.Sprintf("; %d clean runs would bring it to %s", stats.RunsForBound(goal, judge.Confidence), percent(goal))
		}
		p.line("With %s confidence, at most %.0f%% of such runs lose a request%s.", percent(judge.Confidence), math.Ceil(100*bound-1e-9), more)
		return
	}
	hit := 0
	for _, failures := range counts {
		if failures > 0 {
			hit++
		}
	}
	median := stats.Median(counts, judge.Confidence)
	p.line("%s of %s failed, in %d of %s: median %s a run (%s).", count(r.Failures), words.Plural(r.Requests, "request"),
		hit, words.Plural(runs, "run"), words.Decimal(median.Value), longInterval(median, judge.Requests))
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

func (p *page) verdict(r *analysis.Result) {
	p.gap()
	p.line("%s: %s", strings.ToUpper(string(r.Verdict.Decision)), r.Verdict.Why)
	if r.File != "" && r.File != analysis.Stdin {
		p.line("Record: %s", r.File)
	}
}

func calibrationRows(spreads *judge.Spreads) [][]string {
	rows := [][]string{{"TIME UNTIL", "SAMPLES", "MIN", "MEDIAN", "P99", "MAX"}}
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
		p.columns(indent, calibrationRows(spreads))
		p.gap()
	}
}

// Explain is Summary with the prediction, every run, and what the cell was measured on.
func Explain(out io.Writer, results []*analysis.Result) error {
	var p page
	for _, r := range results {
		p.gap()
		p.line("%s", words.Join(" · ", r.Name, faultColumn(r)))
		p.story(r)

		p.gap()
		expect := r.Header.Cell.Spec.Expect
		p.line("Expected: %s.", judge.Claim(expect))
		if expect.Why != "" {
			p.line("Because: %s", fullStop(expect.Why))
		}
		p.gap()
		p.columns("  ", runRows(r))
		p.gap()
		p.line("Measured on:")
		p.columns("  ", measuredOn(r.Header))
		p.verdict(r)
	}
	return p.writeTo(out)
}

func runRows(r *analysis.Result) [][]string {
	rows := [][]string{{"RUN", "FAILED", "RESULT", "WHY"}}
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
