package report

import (
	"io"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// markdownEscaper keeps text from ending a table cell, or from becoming markup,
// HTML, a link, a formula or a mention. Text never starts a line here, so the
// characters that matter only there need nothing.
var markdownEscaper = strings.NewReplacer(
	`\`, `\\`, "|", `\|`, "`", "\\`", "*", `\*`, "_", `\_`, "~", `\~`, "[", `\[`, "]", `\]`, "$", `\$`, "#", `\#`,
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@&#8203;", "://", ":&#8203;//", "www.", "www&#8203;.",
)

func markdown(text string) string { return markdownEscaper.Replace(safetext.Line(text)) }

func (p *page) markdownTable(rows [][]string) {
	p.verbatim = true
	p.gap()
	for i, row := range rows {
		cells := make([]string, len(row))
		for j, text := range row {
			cells[j] = markdown(text)
		}
		p.line("| %s |", strings.Join(cells, " | "))
		if i == 0 {
			p.line("|%s", strings.Repeat("---|", len(row)))
		}
	}
	p.gap()
}

func writeMarkdown(out io.Writer, results []*analysis.Result, errs []*analysis.FileError) error {
	rows := [][]string{{capital(phrase.Noun(results...)), "Dataplane", "Fault", "Prediction", "Verdict", "Runs", "Median", "Interval", "Failed requests"}}
	names := analysis.DistinctNames(results)
	for _, r := range results {
		median, interval := medianColumns(r)
		rows = append(rows, []string{
			names[r], r.Header.Cluster.Dataplane, faultColumn(r), judge.Claim(r.Header.Cell.Spec.Expect), string(r.Verdict.Decision),
			runsColumn(r.Verdict), median, interval, failedColumn(r),
		})
	}
	p := page{verbatim: true}
	for _, r := range results {
		if r.Verdict.Overruled {
			p.line("**%s**: %s", markdown(names[r]), markdown(r.Verdict.Why))
			p.gap()
		}
	}
	p.markdownTable(rows)
	p.runsNeeded(results)
	for _, r := range results {
		if len(results) > 1 && !needsWords(r) {
			continue
		}
		p.line("### %s", markdown(names[r]))
		p.gap()
		p.line("**%s**: %s", phrase.Decision(r), markdown(phrase.Answer(r)))
		p.gap()
		p.system(r) // its indent makes it a block of code
		for _, note := range append(notes(r, true), r.Shutdown.Notes()...) {
			p.line("- %s", markdown(note))
		}
		for _, fact := range phrase.Tested(r) {
			p.line("- %s: %s", fact.Label, markdown(fact.Text))
		}
		if r.Calibration != nil {
			p.markdownTable(calibrationRows(r.Calibration))
		}
		p.gap()
	}
	for _, failure := range errs {
		p.line("- **Not judged**: %s", markdown(failure.Error()))
	}
	return p.writeTo(out)
}
