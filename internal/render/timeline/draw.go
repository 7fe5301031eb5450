package timeline

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The cells that mean the same in every lane.
var (
	stateCells = [...]Cell{
		Absent: {' ', Plain}, Up: {'─', Good}, Unready: {'╌', Warn}, Down: {'·', Faint}, Stale: {'═', Warn}, Faulted: {'━', Bad},
	}
	eventCell   = Cell{'●', Plain}
	failureCell = Cell{'×', Bad}
	windowCell  = Cell{'░', Accent}
)

// Legend explains the cells, in a word and in full.
var Legend = []struct {
	Cell
	Short, Long string
}{
	{stateCells[Up], "ready", "a ready pod, or routing that agrees with the EndpointSlice"},
	{stateCells[Unready], "not ready", "a pod that is starting, not ready or terminating"},
	{stateCells[Down], "down", "a pod that is not listening, or no endpoint to route to"},
	{stateCells[Stale], "stale rules", "a node still routes to a pod that the EndpointSlice dropped"},
	{windowCell, "predicted", "the window of the prediction"},
	{failureCell, "failed", "a failed request, at its start"},
	{Cell{'▃', Faint}, "latency", "the slowest request of the column, on a log scale"},
}

var latencyBars = []rune("▁▂▃▄▅▆▇█")

// Ruler draws round times from the origin: a row of labels, and a row of ticks below it.
func (a Axis) Ruler(origin float64) (labels, ticks Row) {
	labels, ticks = BlankRow(a.Columns), BlankRow(a.Columns)
	for i := range ticks {
		ticks[i] = Cell{'─', Faint}
	}
	free := 0
	for _, tick := range a.Ticks(origin, a.Columns/9) {
		column, label := a.Column(tick.T), []rune(tick.Label)
		ticks[column].Glyph = '┬'
		if at := min(column, a.Columns-len(label)); at >= free {
			labels.write(at, label, Faint)
			free = at + len(label) + 2
		}
	}
	return labels, ticks
}

// Draw draws the lane's states up to a time, with a dot for each event and its label where there is room.
func (l *Lane) Draw(a Axis, until float64) Row {
	row := BlankRow(a.Columns)
	var marks []mark
	for column := range row {
		cell := a.Cell(column)
		if cell.From > until {
			break
		}
		row[column] = stateCells[l.StateAt(cell.From)]
		here := mark{column: column}
		first := sort.Search(len(l.Steps), func(i int) bool { return l.Steps[i].T >= cell.From })
		for _, step := range l.Steps[first:] {
			if step.T >= cell.To || len(here.labels) > a.Columns {
				break
			}
			if step.Label != "" {
				here.labels = append(here.labels, step.Label)
			} else if step.State == Stale { // however brief
				row[column] = stateCells[Stale]
			}
		}
		if len(here.labels) > 0 {
			row[column] = eventCell
			marks = append(marks, here)
		}
	}
	writeCaptions(row, marks)
	return row
}

// mark is the events of one column.
type mark struct {
	column int
	labels []string
}

// writeCaptions puts each mark's labels after it or, for the last mark, else before it.
// They never hide the stretch in which a node is stale.
func writeCaptions(row Row, marks []mark) {
	stale, free := stateCells[Stale], 0
	for i, m := range marks {
		end := len(row)
		if i+1 < len(marks) {
			end = marks[i+1].column - 1
		}
		if at := slices.Index(row[m.column:], stale); at >= 0 {
			end = min(end, m.column+at)
		}
		text := caption(m.labels, end-m.column-1)
		row.write(m.column+1, text, Plain)
		if text == nil && end == len(row) {
			before := caption(m.labels, m.column-free)
			if at := m.column - len(before); !slices.Contains(row[at:m.column], stale) {
				row.write(at, before, Plain)
			}
		}
		free = m.column + len(text) + 3
	}
}

// caption joins as many of the labels as fit, and prefers the last ones, which explain the state that follows.
func caption(labels []string, room int) []rune {
	for skipped := range labels {
		text := strings.Join(labels[skipped:], ", ")
		if skipped > 0 {
			text = "…" + text
		}
		if runes := glyphs(text); len(runes) <= room {
			return runes
		}
	}
	return nil
}

// DrawWindows shades the columns that the windows touch.
func DrawWindows(a Axis, windows []Span) Row {
	row := BlankRow(a.Columns)
	for _, window := range windows {
		for column := max(0, a.Column(window.From)); column <= min(a.Columns-1, a.Column(window.To)); column++ {
			row[column] = windowCell
		}
	}
	return row
}

// DrawRequests draws the client's requests over the shaded windows. Once they
// are far enough apart to tell, each has a tail as long as it took.
func (c *Client) DrawRequests(a Axis, windows []Span) Row {
	row := DrawWindows(a, windows)
	started := c.Started(a.Span)
	if len(started) <= a.Columns/2 {
		// The latest few that started earlier may still be in flight.
		earlier := c.Started(Span{math.Inf(-1), a.From})
		for _, requests := range [][]*lines.Request{earlier[max(0, len(earlier)-a.Columns):], started} {
			for _, request := range requests {
				drawTail(row, a, request)
			}
		}
	}
	for column := range row {
		switch bucket := c.Bucket(a.Cell(column)); {
		case bucket.Failures > 0:
			row[column] = failureCell
		case bucket.Requests > 0 && row[column] == windowCell:
			row[column].Glyph = '•'
		case bucket.Requests > 0:
			row[column] = Cell{'•', Good}
		}
	}
	return row
}

func drawTail(row Row, a Axis, request *lines.Request) {
	tail := Cell{'-', Good}
	if request.Outcome != lines.OK {
		tail.Tone = Bad
	}
	for column := a.Column(request.T) + 1; column <= min(a.Columns-1, a.Column(request.T+request.Duration)); column++ {
		row[column] = tail
	}
}

// DrawLatency draws the slowest request of each column as a bar.
func (t *Timeline) DrawLatency(c *Client, a Axis) Row {
	row := BlankRow(a.Columns)
	for column := range row {
		if bucket := c.Bucket(a.Cell(column)); bucket.Requests > 0 {
			row[column] = Cell{latencyBars[min(len(latencyBars)-1, int(t.Height(bucket.Slowest)*float64(len(latencyBars))))], Faint}
		}
	}
	return row
}

// DrawTraffic is DrawRequests with a bar of latency in place of each request that succeeded.
func (t *Timeline) DrawTraffic(c *Client, a Axis, windows []Span) Row {
	row := c.DrawRequests(a, windows)
	for column, bar := range t.DrawLatency(c, a) {
		switch row[column] {
		case Cell{'•', Accent}:
			row[column].Glyph = bar.Glyph
		case Cell{'•', Good}:
			row[column] = bar
		}
	}
	return row
}

// Ceiling is the latency of a full bar. It is high enough to keep a healthy run flat.
func (t *Timeline) Ceiling() float64 { return max(t.Slowest, 500) }

// Height places a latency from 0 to 1 on a logarithmic scale that runs from 1 ms to Ceiling.
func (t *Timeline) Height(latency float64) float64 {
	if latency <= 1 {
		return 0
	}
	if latency >= t.Ceiling() {
		return 1
	}
	return math.Log(latency) / math.Log(t.Ceiling())
}

// Describe says in a line what happened to a request.
func (t *Timeline) Describe(request *lines.Request) string {
	text := fmt.Sprintf("%s %s after %s, from %s", t.Offset(request.T), request.Outcome, words.Duration(request.Duration), request.Node)
	if request.LocalPort != 0 {
		text += fmt.Sprintf(" port %d", request.LocalPort)
	}
	if request.Reused {
		text += " (kept connection)"
	}
	if request.Backend != "" {
		text += ", by " + request.Backend
	}
	if request.Error != "" {
		text += ": " + request.Error
	}
	return text
}
