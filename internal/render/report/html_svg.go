package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

// The layout of a drawing, in its own units.
const (
	plotLeft    = 200
	plotWidth   = 780
	rulerHeight = 26
	laneHeight  = 30
	// clientHeight leaves room for the latency bars below the failures.
	clientHeight = 44
	barHeight    = 26
	// letterWidth is a generous width for one letter of a label.
	letterWidth = 6.6
	// mostEvents bounds the dots of a lane and the rows of a list, whatever a record holds.
	mostEvents = 200
)

// drawing is an SVG image as data. The template writes it, and so escapes its text.
type drawing struct {
	Name   string
	Height int
	Paths  []svgPath
	Dots   []svgDot
	Texts  []svgText
}

type svgPath struct{ Class, D, Tip string }

type svgDot struct {
	Class, Tip string
	X, Y       int
}

type svgText struct {
	Class, Text string
	X, Y        int
}

func (d *drawing) box(class string, x0, x1, y, height int) {
	d.Paths = append(d.Paths, svgPath{Class: class, D: fmt.Sprintf("M%d %dh%dv%dH%dz", x0, y, max(1, x1-x0), height, x0)})
}

func (d *drawing) text(class string, x, y int, text string) {
	d.Texts = append(d.Texts, svgText{class, text, x, y})
}

func (d *drawing) title(y int, title string) {
	d.text("title", 0, y+4, strings.TrimSpace(timeline.Fit(title, 28)))
}

func (d *drawing) gridLine(x int, label string) {
	d.Paths = append(d.Paths, svgPath{Class: "grid", D: fmt.Sprintf("M%d 20V%d", x, d.Height)})
	d.text("faint middle", x, 14, label)
}

// plotX is where a value lies across the plot, held within its edges.
func plotX(span timeline.Span, value float64) int {
	return plotLeft + max(0, timeline.Axis{Span: span, Columns: plotWidth}.Column(value))
}

var stateClasses = map[timeline.State]string{
	timeline.Up: "up", timeline.Unready: "unready", timeline.Down: "down", timeline.Stale: "stale", timeline.Faulted: "faulted",
}

// drawTimeline draws a stretch of a run.
func drawTimeline(t *timeline.Timeline, span timeline.Span, name string) drawing {
	clientsTop := rulerHeight + laneHeight*len(t.Lanes)
	d := drawing{Name: name, Height: clientsTop + clientHeight*len(t.Clients) + 6}
	shade := func(spans []timeline.Span, top, bottom int) {
		for _, s := range spans {
			if s.To >= span.From && s.From <= span.To {
				d.box("predicted", plotX(span, s.From), plotX(span, s.To), top, bottom-top)
			}
		}
	}
	shade(t.Bands, rulerHeight, clientsTop)
	shade(t.Windows, clientsTop, d.Height)
	d.text("faint", 0, 14, "time from "+t.OriginName)
	for _, tick := range span.Ticks(t.Origin, 10) {
		d.gridLine(plotX(span, tick.T), tick.Label)
	}
	for i := range t.Lanes {
		d.lane(t, &t.Lanes[i], span, rulerHeight+laneHeight*i+laneHeight-10)
	}
	for i := range t.Clients {
		d.client(t, &t.Clients[i], span, clientsTop+clientHeight*(i+1))
	}
	return d
}

func (d *drawing) lane(t *timeline.Timeline, lane *timeline.Lane, span timeline.Span, y int) {
	d.title(y, lane.Title())
	x, state := plotLeft, lane.StateAt(span.From)
	stretch := func(to int) {
		if class := stateClasses[state]; class != "" && to > x {
			d.Paths = append(d.Paths, svgPath{Class: "state " + class, D: fmt.Sprintf("M%d %dH%d", x, y, to)})
		}
		x = to
	}
	dots, free := 0, 0
	for _, step := range lane.Steps {
		if !span.Holds(step.T) {
			continue
		}
		at := plotX(span, step.T)
		if step.State != state {
			stretch(at)
			state = step.State
		}
		if dots++; step.Label == "" || dots > mostEvents {
			continue
		}
		d.Dots = append(d.Dots, svgDot{"event", t.Offset(step.T) + " " + step.Detail, at, y})
		// A label that would cover the one before it is put after it, as long as that is near its dot.
		start, width := max(at-3, free), int(letterWidth*float64(len([]rune(step.Label))))
		if start = min(start, plotLeft+plotWidth-width); start >= free && start-at < 160 {
			d.text("label", start, y-8, step.Label)
			free = start + width + 6
		}
	}
	stretch(plotX(span, span.To))
}

// client draws the slowest request of each column as a bar, and a cross above it if one failed.
func (d *drawing) client(t *timeline.Timeline, client *timeline.Client, span timeline.Span, bottom int) {
	const columnWidth = 3
	axis := timeline.Axis{Span: span, Columns: plotWidth / columnWidth}
	d.title(bottom-22, "client "+client.Name)
	if all := client.Bucket(span); all.Requests > 0 {
		d.text("faint", 0, bottom-4, fmt.Sprintf("%d failed, slowest %s", all.Failures, words.Duration(all.Slowest)))
	}
	var bars strings.Builder
	for column := range axis.Columns {
		bucket, x := client.Bucket(axis.Cell(column)), plotLeft+column*columnWidth+1
		if bucket.Requests > 0 {
			fmt.Fprintf(&bars, "M%d %dv-%d", x, bottom, 3+int(math.Round(t.Height(bucket.Slowest)*(barHeight-3))))
		}
		if bucket.Failures > 0 {
			tip := t.Describe(client.FirstFailure(axis.Cell(column)))
			if bucket.Failures > 1 {
				tip += fmt.Sprintf(" (and %d more)", bucket.Failures-1)
			}
			d.Paths = append(d.Paths, svgPath{"failure", fmt.Sprintf("M%d %dl7 7m0-7l-7 7", x-3, bottom-barHeight-9), tip})
		}
	}
	d.Paths = append(d.Paths, svgPath{Class: "latency", D: bars.String()})
}
