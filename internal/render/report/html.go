package report

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/render/diagram"
	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// HTML is one page that needs no other file, no script and no network.
const HTML Format = "html"

var (
	//go:embed *.tmpl
	htmlTemplates embed.FS
	//go:embed html.css
	htmlStyle string
)

type htmlCell struct {
	*analysis.Result
	Name, Fault, Claim, RunCount, Failed, MedianText, Interval string
	// Decision stands on a badge of the class Tone.
	Decision, Tone     string
	Answer, Spread     string
	System             diagram.Diagram
	Next               *phrase.Step
	Tested, MeasuredOn []phrase.Fact
	Spreads            [][]string
	Distribution       *drawing
	Timelines          []htmlRun
}

type htmlRun struct {
	Name, Class, Check, Note string
	// Shown marks the run that stands best for the verdict.
	Shown    bool
	Drawings []drawing
	Events   []htmlEvent
	// MoreEvents counts those left out.
	MoreEvents int
}

type htmlEvent struct{ Time, Lane, Detail string }

// renderHTML writes the page that a template of that name makes of some data.
func renderHTML(out io.Writer, name string, data any) error {
	funcs := template.FuncMap{
		"text": safetext.Line, "lines": safetext.Block, "plural": words.Plural[int], "sentence": fullStop, "split": splitCommand,
		"causeLabel": phrase.CauseLabel, "fixLabel": phrase.FixLabel, "style": func() template.CSS { return template.CSS(htmlStyle) },
	}
	return template.Must(template.New("").Funcs(funcs).ParseFS(htmlTemplates, "*.tmpl")).ExecuteTemplate(out, name, data)
}

// splitCommand sets apart the command with which some advice ends, if it does.
func splitCommand(advice string) phrase.Step {
	if prose, command, found := strings.Cut(advice, ": kubectl "); found {
		return phrase.Step{What: prose + ":", Command: "kubectl " + command}
	}
	return phrase.Step{What: fullStop(advice)}
}

func writeHTML(out io.Writer, results []*analysis.Result, errs []*analysis.FileError) error {
	title := strings.TrimSuffix(tally(results), ": ")
	if len(results) == 1 {
		title = results[0].Name
	}
	return renderHTML(out, "results", struct {
		Title, Noun string
		Cells       []htmlCell
		Errors      []*analysis.FileError
	}{title, capital(phrase.Noun(results...)), htmlCells(results), errs})
}

func compareAsHTML(out io.Writer, c analysis.Comparison, told comparison) error {
	return renderHTML(out, "comparison", struct {
		comparison
		Title string
		Cells []htmlCell
	}{told, "Before and after", []htmlCell{htmlCellOf(c.Before, "Before: "+c.Before.Name), htmlCellOf(c.After, "After: "+c.After.Name)}})
}

func htmlCells(results []*analysis.Result) (cells []htmlCell) {
	names := analysis.DistinctNames(results)
	for _, r := range results {
		cells = append(cells, htmlCellOf(r, names[r]))
	}
	return cells
}

func htmlCellOf(r *analysis.Result, name string) htmlCell {
	c := htmlCell{
		Result: r, Name: name, Fault: faultColumn(r), Claim: judge.Claim(r.Header.Cell.Spec.Expect), RunCount: runsColumn(r.Verdict),
		Failed: count(r.Failures) + " of " + count(r.Requests), Decision: phrase.Decision(r), Tone: string(r.Verdict.Decision),
		Answer: phrase.Answer(r), Spread: phrase.Runs(r), System: diagram.Of(r.Header, r.Causes), Next: phrase.Next(r),
	}
	if phrase.Excuse(r) != "" {
		c.Tone = "lossy"
	}
	c.Tested = append(phrase.Tested(r), phrase.Fact{Label: "Expected", Text: words.Sentence(c.Claim)})
	for _, row := range measuredOn(r.Header) {
		c.MeasuredOn = append(c.MeasuredOn, phrase.Fact{Label: capital(row[0]), Text: row[1]})
	}
	if r.Calibration != nil {
		c.Spreads = calibrationRows(r.Calibration)
	}
	c.MedianText, c.Interval = medianColumns(r)
	if r.Verdict.Median != nil {
		c.Distribution = new(drawDistribution(r))
	}
	typical := r.Typical()
	for i := range r.Runs {
		run := htmlRunOf(r, &r.Runs[i])
		run.Shown = &r.Runs[i] == typical
		c.Timelines = append(c.Timelines, run)
	}
	return c
}

func htmlRunOf(r *analysis.Result, run *analysis.Run) htmlRun {
	h := htmlRun{Name: fmt.Sprint("Run ", run.Number), Note: count(run.Failures) + " of " + words.Plural(run.Requests, "request") + " failed."}
	switch {
	case run.Warmup:
		h.Name, h.Class, h.Check = "Warm-up", "faint", "not counted"
	case !run.Counted():
		h.Class, h.Check, h.Note = "void", "void", run.Void
	case !run.Check.OK:
		h.Class, h.Check, h.Note = "fails", "disagrees", run.Check.Why
	default:
		h.Class, h.Check, h.Note = "holds", "agrees", cmp.Or(run.Check.Tail, h.Note)
	}
	if run.Full == nil {
		return h
	}
	t := timeline.New(run.Full)
	if t.Requests+len(t.Events) == 0 {
		return h
	}
	if action := t.Action(); action.Length() < t.Length()*3/4 {
		h.Drawings = append(h.Drawings, drawTimeline(t, action, "The fault and its effects"))
	}
	h.Drawings = append(h.Drawings, drawTimeline(t, t.Span, "The whole run, "+words.Duration(t.Length())))
	for _, event := range t.Events[:min(len(t.Events), mostEvents)] {
		h.Events = append(h.Events, htmlEvent{t.Offset(event.T), event.Lane.Title(), event.Detail})
	}
	h.MoreEvents = len(t.Events) - len(h.Events)
	return h
}

// drawDistribution sets each run's value against the predicted band, above the median and its interval.
func drawDistribution(r *analysis.Result) drawing {
	const dot, tallest = 10, 12
	measure, median := r.Measure(), r.Median()
	scale := timeline.NewScale(r.Header.Cell.Spec.Expect, r.Verdict.Values())
	d := drawing{Name: capital(measure.Name) + ", run by run"}
	// Runs whose dots would touch are stacked.
	var stacks [][]int
	for _, run := range r.Runs {
		if !run.Counted() || run.Check.Value == nil {
			continue
		}
		x := plotX(scale.Span, run.Check.Value.Value)
		row := slices.IndexFunc(stacks, func(taken []int) bool {
			return !slices.ContainsFunc(taken, func(other int) bool { return max(x-other, other-x) < dot })
		})
		if row < 0 && len(stacks) < tallest {
			stacks = append(stacks, nil)
		}
		if row < 0 {
			row = len(stacks) - 1
		}
		stacks[row] = append(stacks[row], x)
		class := "fails"
		if run.Check.OK {
			class = "holds"
		}
		d.Dots = append(d.Dots, svgDot{class, fmt.Sprintf("Run %d: %s", run.Number, run.Check.Why), x, rulerHeight + dot*(row+1)})
	}
	y := rulerHeight + dot*len(stacks) + 24
	d.Height = y + 14
	if scale.Band != nil {
		d.box("predicted", plotX(scale.Span, scale.Band.From)-4, plotX(scale.Span, scale.Band.To)+4, 20, d.Height-20)
		d.text("faint", 0, 14, "shaded: predicted")
	}
	for _, value := range scale.Marks {
		d.gridLine(plotX(scale.Span, value), judge.Quantity{Value: value, Unit: measure.Unit}.Number())
	}
	d.title(rulerHeight+dot, words.Plural(len(d.Dots), "run"))
	d.title(y, "median"+labelled(", %s interval", strings.TrimPrefix(percent(median.Confidence), "0%")))
	lo, hi := plotX(scale.Span, median.Lo), plotX(scale.Span, median.Hi)
	d.Paths = append(d.Paths, svgPath{Class: "interval", D: fmt.Sprintf("M%d %dv10m0-5H%dm0-5v10", lo, y-5, hi)})
	d.Dots = append(d.Dots, svgDot{"median", phrase.Number(median.Value, measure.Unit) + " (" + longInterval(*median, measure.Unit) + ")", plotX(scale.Span, median.Value), y})
	return d
}
