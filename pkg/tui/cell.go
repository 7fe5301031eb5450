package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/kubectl-lab/kubectl-lab/internal/render/diagram"
	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// cellView is the user's place in the page of one cell.
type cellView struct {
	run int // the place of the selected run
	top int
}

// page is a cell laid out at one width, however long that makes it.
type page struct {
	lines []string
	// runAt is the line of each run.
	runAt []int
}

// firstOfNote is the place of the run on which a cell opens.
func firstOfNote(runs []*live.Run) int {
	for _, notable := range []func(*live.Run) bool{
		func(r *live.Run) bool { return r.Counted() && !r.Check.OK },
		func(r *live.Run) bool { return r.Counted() && r.Failures > 0 },
		func(r *live.Run) bool { return !r.Warmup },
	} {
		if i := slices.IndexFunc(runs, notable); i >= 0 {
			return i
		}
	}
	return 0
}

// press moves between the runs. Past the first or the last it scrolls, so that all the text can be reached.
func (v *cellView) press(msg tea.KeyMsg, p page, height int) {
	before, lowest := v.run, max(0, len(p.lines)-height)
	v.run = moved(msg, v.run, len(p.runAt), height)
	if v.run == before || key.Matches(msg, keyFirst, keyLast) {
		v.top = moved(msg, min(v.top, lowest), lowest+1, height)
		return
	}
	v.top = scrolled(v.top, p.runAt[v.run], len(p.lines), height-1)
}

func (v *cellView) view(t theme, p page, width, height int) []string {
	top := max(0, min(v.top, len(p.lines)-height))
	out := exactly(p.lines[top:], height)
	if more := len(p.lines) - top - height; more > 0 && height > 0 {
		out[height-1] = spread("", t.faint.paint(fmt.Sprintf("↓ %d more lines", more+1)), width)
	}
	return out
}

func (t theme) page(c *live.Cell, selected, width int) page {
	p := page{lines: paragraph("", c.Why(), width)}
	if system := t.system(c, width); system != nil {
		p.lines = slices.Concat(p.lines, []string{""}, system)
	}
	if len(c.Runs) > 0 {
		p.lines = append(p.lines, "")
		t.listRuns(&p, c, selected, width)
	}
	if which := c.WhichFailed(); which != "" {
		p.lines = slices.Concat(p.lines, []string{""}, paragraph("", which, width))
	}
	for _, cause := range c.Causes {
		p.lines = slices.Concat(p.lines, []string{""}, t.causeLines(phrase.CauseLabel(cause), cause, width))
	}
	for _, note := range c.Shutdown.Notes() {
		p.lines = slices.Concat(p.lines, []string{""}, paragraph("", note, width))
	}
	for i, warning := range c.Warnings {
		if i == 0 {
			p.lines = append(p.lines, "")
		}
		p.lines = append(p.lines, paragraph(t.tones[timeline.Warn].paint("Warning: "), warning, width)...)
	}
	if c.Header != nil {
		p.lines = append(p.lines, "")
		for _, fact := range phrase.Tested(&c.Result) {
			p.lines = append(p.lines, paragraph(t.faint.paint(fact.Label+": "), fact.Text, width)...)
		}
	}
	return p
}

// system draws who calls whom, with the hops that broke in red.
func (t theme) system(c *live.Cell, width int) (rows []string) {
	if c.Header == nil {
		return nil
	}
	for _, row := range diagram.Of(c.Header, c.Causes).Lines(width - 2) {
		rows = append(rows, "  "+diagram.Marks.ReplaceAllStringFunc(row, t.tones[timeline.Bad].paint))
	}
	return rows
}

func (t theme) causeLines(heading string, cause explain.Cause, width int) []string {
	out := paragraph(t.strong.say(heading+": "), strings.TrimSuffix(cause.Summary, ".")+".", width)
	if cause.Evidence != "" {
		out = append(out, paragraph(t.faint.paint("Evidence: "), cause.Evidence, width)...)
	}
	if cause.Fix != "" {
		out = append(out, paragraph(t.tones[timeline.Good].say(phrase.FixLabel(cause)+": "), cause.Fix, width)...)
	}
	return out
}

// listRuns adds a line for each run, with its value on a scale that shows the predicted band.
func (t theme) listRuns(p *page, c *live.Cell, selected, width int) {
	const nameWidth, checkWidth, valueWidth = 9, 13, 10
	failedWidth := len("FAILED") + 2
	for _, run := range c.Runs {
		failedWidth = max(failedWidth, len(failedOf(run))+2)
	}
	fields := func(name, check, failed, value string) string {
		return pad(name, nameWidth) + pad(check, checkWidth) + pad(failed, failedWidth) + pad(value, valueWidth)
	}
	expect := c.Header.Cell.Spec.Expect
	measure, scale := judge.MeasureOf(expect), timeline.NewScale(expect, c.Verdict.Values())
	indent := 2 + ansi.StringWidth(fields("", "", "", ""))
	axis := timeline.Axis{Span: scale.Span, Columns: max(2, min(80, width-indent))}
	column := func(value float64) int { return max(0, min(axis.Column(value), axis.Columns-1)) }
	number := func(value float64) string { return judge.Quantity{Value: value, Unit: measure.Unit}.Number() }
	strip := func() timeline.Row {
		row := timeline.BlankRow(axis.Columns)
		if scale.Band != nil {
			row = timeline.DrawWindows(axis, []timeline.Span{*scale.Band})
		}
		return row
	}

	heading := number(scale.From) + "  ← " + safetext.Line(measure.Name) + " →"
	if ansi.StringWidth(heading+"  "+number(scale.To)) > axis.Columns {
		heading = number(scale.From)
		p.lines = append(p.lines, "  "+t.faint.say("Value: "+measure.Name))
	}
	p.lines = append(p.lines, "  "+t.faint.paint(fields("RUN", "CHECK", "FAILED", "VALUE")+spread(heading, number(scale.To), axis.Columns)))
	for i, run := range c.Runs {
		marker, style := "  ", ink{}
		if i == selected {
			marker, style = "› ", t.strong
		}
		check, value, row := checkOf(run), "", timeline.Row{}
		if run.Counted() {
			row = strip()
			if v := run.Check.Value; v != nil {
				value, row[column(v.Value)] = v.Number(), timeline.Cell{Glyph: '●', Tone: check.tone}
			}
		}
		p.runAt = append(p.runAt, len(p.lines))
		p.lines = append(p.lines, style.paint(marker)+
			fields(style.paint(run.Name()), t.tones[check.tone].paint(check.text), failedOf(run), value)+t.row(row, -1))
		if run.Void != "" {
			p.lines = append(p.lines, paragraph(strings.Repeat(" ", 2+nameWidth), run.Void, width)...)
		}
	}
	if c.Verdict.Median != nil {
		row, lo, hi := strip(), column(c.Median.Lo), column(c.Median.Hi)
		for i := lo; i <= hi; i++ {
			row[i] = timeline.Cell{Glyph: '─'}
		}
		row[lo].Glyph, row[hi].Glyph = '├', '┤'
		row[column(c.Median.Value)].Glyph = '◆'
		p.lines = append(p.lines, "  "+pad("median", nameWidth)+pad(t.faint.paint(c.IntervalPhrase()), checkWidth+failedWidth)+
			pad(c.MedianText(), valueWidth)+t.row(row, -1))
	}
	if scale.Band != nil {
		band := number(scale.Band.To)
		if scale.Band.Length() > 0 {
			band = words.Decimal(scale.Band.From) + " to " + band
		}
		p.lines = append(p.lines, strings.Repeat(" ", indent)+t.tones[timeline.Accent].paint("░")+t.faint.paint(" predicted: "+band))
	}
	if run := c.Runs[min(selected, len(c.Runs)-1)]; run.Counted() && (!run.Check.OK || run.Check.Tail != "") {
		p.lines = slices.Concat(p.lines, []string{""}, paragraph(t.strong.paint("Run "+words.Decimal(float64(run.Number))+": "), strings.TrimSpace(run.Check.Why+" "+run.Check.Tail), width))
	}
}

func failedOf(run *live.Run) string {
	return words.Decimal(float64(run.Failures)) + " of " + words.Decimal(float64(run.Requests))
}

func checkOf(run *live.Run) badge {
	switch {
	case run.CutShort:
		return badge{text: "? cut off", tone: timeline.Warn}
	case run.Open:
		return badge{text: "… running", tone: timeline.Faint}
	case run.Warmup:
		return badge{text: "uncounted", tone: timeline.Faint}
	case !run.Counted():
		return badge{text: "? void", tone: timeline.Warn}
	case !run.Check.OK:
		return badge{text: "✗ disagrees", tone: timeline.Bad}
	}
	return badge{text: "✓ agrees", tone: timeline.Good}
}
