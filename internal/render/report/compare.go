package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

// comparison is what every form for people shows. Each table begins with its heading.
type comparison struct {
	// Findings has what was seen, and then how sure it is.
	Findings []string
	Tables   [][][]string
	Notes    []string
}

// Compare writes a comparison in any format but JUnit.
func Compare(out io.Writer, format Format, c analysis.Comparison) error {
	var p page
	table, say := func(rows [][]string) { p.gap(); p.table("", rows); p.gap() }, func(text string) { p.line("%s", text) }
	told := tell(c)
	switch format {
	case JSON:
		return EncodeJSON(out, struct {
			Before      jsonCell              `json:"before"`
			After       jsonCell              `json:"after"`
			Metrics     []analysis.Metric     `json:"metrics"`
			Differences []analysis.Difference `json:"differences"`
		}{cellAsJSON(c.Before), cellAsJSON(c.After), c.Metrics, c.Differences})
	case HTML:
		return compareAsHTML(out, c, told)
	case Markdown:
		table, say = p.markdownTable, func(text string) { p.line("%s", markdown(text)); p.gap() }
	case Table:
	default:
		return fmt.Errorf("a comparison has no %s form: use table, json, markdown or html", format)
	}
	for _, text := range told.Findings {
		say(text)
	}
	for _, rows := range told.Tables {
		table(rows)
	}
	for _, text := range told.Notes {
		say(text)
	}
	return p.writeTo(out)
}

func tell(c analysis.Comparison) comparison {
	told := comparison{Findings: findings(c)}
	sides := [][]string{{"", capital(phrase.Noun(c.Before, c.After)), "Verdict", "Runs", "Failed", "Record"}}
	var warnings []string
	for i, r := range []*analysis.Result{c.Before, c.After} {
		side := [...]string{"before", "after"}[i]
		sides = append(sides, []string{side, r.Name, string(r.Verdict.Decision), runsColumn(r.Verdict), failedColumn(r), r.File})
		if r.Verdict.Overruled {
			told.Findings = append(told.Findings, fmt.Sprintf("The figures %s leave something out. %s", side, r.Verdict.Why))
		}
		for _, warning := range r.Warnings {
			warnings = append(warnings, fmt.Sprintf("Warning (%s): %s", side, warning))
		}
	}
	told.Tables = [][][]string{sides}
	if len(c.Metrics) > 0 {
		told.Tables = append(told.Tables, metricRows(c.Metrics))
	}
	rows := [][]string{{"What else differs", "Before", "After"}}
	for _, d := range c.Differences {
		rows = append(rows, []string{strings.TrimPrefix(d.Setting, "cell."), cmp.Or(d.Before, "-"), cmp.Or(d.After, "-")})
	}
	if len(rows) > 1 {
		told.Tables = append(told.Tables, rows)
	} else if c.Differences != nil {
		told.Notes = []string{"The two tests and their clusters have the same settings."}
	}
	for _, fact := range phrase.Tested(c.After) {
		told.Notes = append(told.Notes, fact.Label+" (after): "+fact.Text)
	}
	told.Notes = append(told.Notes, warnings...)
	return told
}

func metricRows(metrics []analysis.Metric) [][]string {
	rows := [][]string{{"Median of a run", "Before", "After", "Change", "Could be luck"}}
	for _, m := range metrics {
		estimate := func(e stats.Estimate) string {
			return words.Join(" ", phrase.Number(e.Value, m.Unit), labelled("[%s]", shortInterval(e, m.Unit)))
		}
		change, luck := estimate(m.Shift), "yes"
		if phrase.Round(m.Shift.Value) > 0 {
			change = "+" + change
		}
		if m.Detected {
			luck = "hardly"
		}
		rows = append(rows, []string{m.Name, estimate(m.Before.Estimate), estimate(m.After.Estimate), change, luck + " (" + pValue(m.P) + ")"})
	}
	return rows
}

func pValue(p float64) string {
	if p < 0.001 {
		return "p<0.001"
	}
	return fmt.Sprintf("p=%.3f", p)
}

func findings(c analysis.Comparison) []string {
	if len(c.Metrics) == 0 {
		return []string{"There is nothing to compare: each record needs a run that counts."}
	}
	failed := func(r *analysis.Result) string {
		return cmp.Or(strings.TrimPrefix(count(r.Failures), "0"), "none") + " of " + count(r.Requests)
	}
	said := []string{words.Sentence(failed(c.Before) + " requests failed before, and " + failed(c.After) + " after")}
	runs := fmt.Sprintf("%s before and %d after", words.Plural(c.Before.Verdict.Counted, "run"), c.After.Verdict.Counted)
	if c.Before.Verdict.Counted == c.After.Verdict.Counted {
		runs = words.Plural(c.Before.Verdict.Counted, "run") + " a side"
	}
	switch needed := c.RunsToSettle(); {
	case c.Shared > 0:
		said = append(said, "The two records share "+words.Plural(c.Shared, "run")+". A copy of a run cannot show a change.")
	case c.Before.Failures+c.After.Failures == 0:
	case c.Metrics[0].Detected:
		said = append(said, "With "+runs+", that is very unlikely to be luck.")
	case needed > 0:
		said = append(said, fmt.Sprintf("%s cannot rule out luck. %d a side can, if they go like these.", runs, needed))
	default:
		said = append(said, fmt.Sprintf("That may well be luck: even %d runs a side like these would not tell the two apart.", analysis.MostRunsToSettle))
	}
	var changed []string
	for _, m := range c.Metrics[1:] {
		if m.Detected {
			changed = append(changed, fmt.Sprintf("%s, from %s to %s", m.Name, phrase.Number(m.Before.Value, m.Unit), phrase.Number(m.After.Value, m.Unit)))
		}
	}
	if changed != nil {
		said = append(said, "Changed: "+strings.Join(changed, "; ")+".")
	}
	return said
}
