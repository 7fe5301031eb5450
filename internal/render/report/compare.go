package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

// Compare writes a comparison as a table, JSON or Markdown.
func Compare(out io.Writer, format Format, c analysis.Comparison) error {
	var p page
	table, say := func(rows [][]string) { p.gap(); p.columns("", rows); p.gap() }, func(text string) { p.line("%s", text) }
	switch format {
	case JSON:
		return encodeJSON(out, struct {
			Before      jsonCell              `json:"before"`
			After       jsonCell              `json:"after"`
			Metrics     []analysis.Metric     `json:"metrics"`
			Differences []analysis.Difference `json:"differences"`
		}{cellAsJSON(c.Before), cellAsJSON(c.After), c.Metrics, c.Differences})
	case Markdown:
		table, say = p.markdownTable, func(text string) { p.line("%s", markdown(text)); p.gap() }
	case Table:
	default:
		return fmt.Errorf("a comparison has no %s form: use table, json or markdown", format)
	}

	side := func(label string, r *analysis.Result) []string {
		return []string{label, r.Name, string(r.Verdict.Decision), runsColumn(r.Verdict), count(r.Failures) + " of " + count(r.Requests), r.File}
	}
	table([][]string{{"", "CELL", "VERDICT", "RUNS", "FAILED", "RECORD"}, side("before", c.Before), side("after", c.After)})
	if len(c.Metrics) > 0 {
		table(metricRows(c.Metrics))
	}
	for _, text := range conclusions(c) {
		say(text)
	}
	if len(c.Differences) == 0 {
		say("The two cells and their clusters have the same settings.")
		return p.writeTo(out)
	}
	rows := [][]string{{"WHAT ELSE DIFFERS", "BEFORE", "AFTER"}}
	for _, d := range c.Differences {
		rows = append(rows, []string{d.Setting, cmp.Or(d.Before, "-"), cmp.Or(d.After, "-")})
	}
	table(rows)
	return p.writeTo(out)
}

func metricRows(metrics []analysis.Metric) [][]string {
	rows := [][]string{{"MEDIAN OF A RUN", "BEFORE", "AFTER", "CHANGE", ""}}
	for _, m := range metrics {
		estimate := func(e stats.Estimate) string {
			return words.Join(" ", number(e.Value, m.Unit), labelled("[%s]", shortInterval(e, m.Unit)))
		}
		change := "~"
		if m.Detected {
			if change = estimate(m.Shift); m.Shift.Value > 0 {
				change = "+" + change
			}
		}
		p := fmt.Sprintf("p=%.3f", m.P)
		if m.P < 0.001 {
			p = "p<0.001"
		}
		rows = append(rows, []string{m.Name, estimate(m.Before.Estimate), estimate(m.After.Estimate), change, fmt.Sprintf("(%s n=%d+%d)", p, m.Before.Runs, m.After.Runs)})
	}
	return rows
}

func leftOut(r *analysis.Result) string {
	if r.Verdict.Overruled {
		return r.Verdict.Why
	}
	return "Its void runs had " + words.Plural(r.Uncounted, "failed request") + "."
}

func conclusions(c analysis.Comparison) []string {
	if len(c.Metrics) == 0 {
		return []string{"There is nothing to compare: each record needs a run that counts."}
	}
	var said, changed []string
	if c.Shared > 0 {
		said = append(said, "The two records share "+words.Plural(c.Shared, "run")+". A copy of a run cannot show a change.")
	}
	for _, r := range []*analysis.Result{c.Before, c.After} {
		if r.Verdict.Overruled || r.Uncounted > 0 {
			said = append(said, fmt.Sprintf("The figures of %s leave something out. %s", r.File, leftOut(r)))
		}
	}
	for _, m := range c.Metrics {
		if m.Detected {
			changed = append(changed, m.Name)
		}
	}
	if main := c.Metrics[0]; !main.Detected {
		subject := "No detectable difference"
		if changed != nil {
			subject += " in " + main.Name
		}
		said = append(said, subject+". That does not show that there is none"+
			labelled(": the change in failed requests a run may be %s", shortInterval(main.Shift, main.Unit))+".")
	}
	if changed != nil {
		said = append(said, "Changed: "+strings.Join(changed, "; ")+".")
	}
	needed := stats.RunsForComparison(judge.Confidence)
	if slices.ContainsFunc(c.Metrics, func(m analysis.Metric) bool { return !m.Detected && min(m.Before.Runs, m.After.Runs) < needed }) {
		said = append(said, fmt.Sprintf("Too few runs: finding a difference with %s confidence needs at least %d on each side.", percent(judge.Confidence), needed))
	}
	for _, side := range []struct {
		name string
		*analysis.Result
	}{{"before", c.Before}, {"after", c.After}} {
		for _, warning := range side.Warnings {
			said = append(said, fmt.Sprintf("Warning (%s): %s", side.name, warning))
		}
	}
	return said
}
