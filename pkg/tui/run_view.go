package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

const (
	// fewestDetails is how many lines below the chart are kept for the failure or the events.
	fewestDetails = 4
	// ampleDetails holds a failure with its cause and fix, which matter more than a second row for each client.
	ampleDetails = 8
	// chartTrim is the lines of the chart that are not lanes: two for the ruler and one for the legend.
	chartTrim = 3
)

// chart lays out a run's timeline at one size.
type chart struct {
	theme
	*runView
	run           *live.Run
	width, height int
}

// track is one row of the chart. It is drawn only if it is in sight.
type track struct {
	title string
	draw  func(timeline.Axis) timeline.Row
}

func (c chart) titleWidth() int {
	widest := len("  latency ≤ 999 ms")
	for _, track := range c.tracks(compact) {
		widest = max(widest, len(track.title))
	}
	return min(widest, max(12, c.width*3/10))
}

func (c chart) columns() int { return max(1, c.width-c.titleWidth()-1) }

// density is how much the chart gives up to fit its height.
type density int

const (
	full    density = iota
	compact         // each client has one row for both requests and latency
	tight           // and the pods that were created during the run have none
)

func (c chart) tracks(density density) []track {
	t, windows := c.run.Timeline, c.run.Timeline.Windows
	var tracks []track
	for i := range t.Lanes {
		lane := &t.Lanes[i]
		if density == tight && lane.Kind == timeline.PodLane && lane.Initial == timeline.Absent {
			continue
		}
		tracks = append(tracks, track{lane.Title(), func(a timeline.Axis) timeline.Row { return lane.Draw(a, t.To) }})
	}
	if len(t.Bands) > 0 {
		tracks = append(tracks, track{"predicted change", func(a timeline.Axis) timeline.Row { return timeline.DrawWindows(a, t.Bands) }})
	}
	if len(windows) > 0 {
		tracks = append(tracks, track{"predicted failures", func(a timeline.Axis) timeline.Row { return timeline.DrawWindows(a, windows) }})
	}
	for i := range t.Clients {
		client := &t.Clients[i]
		if density != full {
			tracks = append(tracks, track{"client " + client.Name, func(a timeline.Axis) timeline.Row { return t.DrawTraffic(client, a, windows) }})
			continue
		}
		slowest := "  latency"
		if bucket := client.Bucket(c.span); bucket.Requests > 0 {
			slowest += " ≤ " + words.Duration(bucket.Slowest)
		}
		tracks = append(tracks,
			track{"client " + client.Name, func(a timeline.Axis) timeline.Row { return client.DrawRequests(a, windows) }},
			track{slowest, func(a timeline.Axis) timeline.Row { return t.DrawLatency(client, a) }})
	}
	return tracks
}

// fitted returns the rows that suit the height, and how many of them are in sight.
func (c chart) fitted() (tracks []track, shown int) {
	room := max(1, c.height-chartTrim-fewestDetails)
	for _, density := range []density{full, compact, tight} {
		spare := 0
		if density == full {
			spare = ampleDetails - fewestDetails
		}
		if tracks = c.tracks(density); len(tracks)+spare <= room {
			break
		}
	}
	return tracks, min(len(tracks), room)
}

func (c chart) view() []string {
	if c.expanded {
		return c.details(c.height)
	}
	t, titleWidth := c.run.Timeline, c.titleWidth()
	axis := timeline.Axis{Span: c.span, Columns: c.columns()}
	cursor := -1
	labels, ticks := axis.Ruler(t.Origin)
	if !c.tracking {
		cursor = max(0, min(axis.Column(c.cursor), axis.Columns-1))
		ticks[cursor] = timeline.Cell{Glyph: '▼'}
	}
	scale := "whole run"
	if c.span.Length() < t.Length() {
		scale = words.Duration(c.span.Length()) + " of " + words.Duration(t.Length())
	}
	out := []string{
		c.faint.paint(timeline.Fit("time from "+t.OriginName, titleWidth)) + " " + c.row(labels, -1),
		c.faint.paint(timeline.Fit(scale, titleWidth)) + " " + c.row(ticks, -1),
	}
	tracks, shown := c.fitted()
	top := min(c.topLane, len(tracks)-shown)
	for _, track := range tracks[top : top+shown] {
		title := timeline.Fit(track.title, titleWidth)
		if strings.HasPrefix(title, " ") {
			title = c.faint.paint(title)
		}
		out = append(out, title+" "+c.row(track.draw(axis), cursor))
	}
	hidden := ""
	if shown < len(tracks) {
		hidden = fmt.Sprintf("↑%d ↓%d", top, len(tracks)-shown-top)
	}
	out = append(out, spread(c.legend(), hidden, c.width))
	if c.height-len(out) > ampleDetails {
		out = append(out, "")
	}
	return append(out, c.details(c.height-len(out))...)
}

func (t theme) legend() string {
	var parts []string
	for _, entry := range timeline.Legend {
		parts = append(parts, t.tones[entry.Tone].paint(string(entry.Glyph))+" "+t.faint.paint(entry.Short))
	}
	return strings.Join(parts, "  ")
}

// details has the selected failure, and the events in as many lines as that leaves.
func (c chart) details(height int) []string {
	out := c.failureLines()
	if len(out) > height && height > 0 {
		out = out[:height]
		out[height-1] = spread(out[height-1], c.faint.paint("enter: more"), c.width)
		return out
	}
	if len(out) > 0 {
		out = append(out, "")
	}
	return append(out, c.eventLines(height-len(out))...)
}

func (c chart) failureLines() []string {
	t := c.run.Timeline
	i := c.failureIndex(t)
	if i < 0 {
		return nil
	}
	lead := c.tones[timeline.Bad].paint(fmt.Sprintf("× %d of %d", i+1, len(t.Failures))) + "  "
	out := paragraph(lead, t.Describe(c.failure), c.width)
	switch {
	case c.run.Open:
		return append(out, c.faint.paint("Its cause is told when the run ends."))
	case c.cause == nil:
		return append(out, c.faint.paint("Finding its cause…"))
	}
	return slices.Concat(out, c.causeLines("Cause", *c.cause, c.width))
}

// eventLines lists what happened in order, around the cursor.
func (c chart) eventLines(height int) []string {
	t := c.run.Timeline
	if height <= 0 || len(t.Events) == 0 {
		return nil
	}
	at := c.event
	if at < 0 {
		at = firstEventFrom(t, c.cursor)
	}
	top := max(0, min(at-height/2, len(t.Events)-height))
	titleWidth := 0
	for i := range t.Lanes {
		titleWidth = min(max(titleWidth, len(t.Lanes[i].Title())), c.width*3/10)
	}
	var out []string
	for i := top; i < min(top+height, len(t.Events)); i++ {
		event, marker, style := t.Events[i], "  ", ink{}
		if i == c.event {
			marker, style = "› ", c.strong
		} else if !c.span.Holds(event.T) {
			style = c.faint
		}
		out = append(out, style.say(fmt.Sprintf("%s%13s  %s  %s", marker, t.Offset(event.T), timeline.Fit(event.Lane.Title(), titleWidth), event.Detail)))
	}
	return out
}
