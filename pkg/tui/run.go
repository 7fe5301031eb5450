package tui

import (
	"slices"
	"sort"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// closest is the shortest stretch, in milliseconds, that the run view zooms to.
const closest = 1.0

// runView is the timeline of one run, and where in it the user is looking.
type runView struct {
	span   timeline.Span
	cursor float64
	// failure is the selected failed request, if any, and cause its explanation once that is known.
	failure *lines.Request
	cause   *explain.Cause
	// event is the selected one of the timeline's events, or -1.
	event   int
	topLane int
	// expanded gives the whole screen to the failure and the events.
	expanded bool
	// tracking says that the view moves with a growing run, and has no cursor.
	tracking bool
}

// newRunView frames a run: all of it while it grows, and else the action, with the first failure selected.
func newRunView(r *live.Run) runView {
	t := r.Timeline
	if r.Open {
		// The axis grows in steps, so that what is drawn stays put.
		length := timeline.RoundUp(max(5000, t.Length()*1.05))
		return runView{span: timeline.Span{From: t.From, To: t.From + length}, cursor: t.To, event: -1, tracking: true}
	}
	v := runView{span: t.Action(), event: -1}
	v.zoom(t, v.span.Length())
	v.cursor = min(max(t.Origin, v.span.From), v.span.To)
	if len(t.Failures) > 0 {
		v.failure, v.cursor = t.Failures[0], t.Failures[0].T
	}
	return v
}

// press handles a key on a chart of so many columns, and reports whether it is one of this view's.
func (v *runView) press(msg tea.KeyMsg, t *timeline.Timeline, columns int) bool {
	step := v.span.Length() / float64(columns)
	switch {
	case key.Matches(msg, keyLeft):
		v.point(t, v.cursor-step, columns)
	case key.Matches(msg, keyRight):
		v.point(t, v.cursor+step, columns)
	case key.Matches(msg, keyFarLeft):
		v.pan(t, -v.span.Length()/2, columns)
	case key.Matches(msg, keyFarRight):
		v.pan(t, v.span.Length()/2, columns)
	case key.Matches(msg, keyFirst):
		v.point(t, t.From, columns)
	case key.Matches(msg, keyLast):
		v.point(t, t.To, columns)
	case key.Matches(msg, keyZoomIn):
		v.zoom(t, v.span.Length()/2)
	case key.Matches(msg, keyZoomOut):
		v.zoom(t, v.span.Length()*2)
	case key.Matches(msg, keyWhole):
		v.span = t.Span
	case key.Matches(msg, keyAction):
		v.span = t.Action()
		v.zoom(t, v.span.Length())
		if !v.span.Holds(v.cursor) {
			v.point(t, v.span.From, columns)
		}
	case key.Matches(msg, keyNextFailure):
		v.hopFailure(t, 1)
	case key.Matches(msg, keyPrevFailure):
		v.hopFailure(t, -1)
	case key.Matches(msg, keyNextEvent):
		v.hopEvent(t, 1)
	case key.Matches(msg, keyPrevEvent):
		v.hopEvent(t, -1)
	case key.Matches(msg, keyUp):
		v.topLane = max(0, v.topLane-1)
	case key.Matches(msg, keyDown):
		v.topLane++
	case key.Matches(msg, keyDetail):
		v.expanded = !v.expanded
	default:
		return false
	}
	v.tracking = false
	return true
}

// zoom sets the length of the span, and keeps the cursor in its column.
func (v *runView) zoom(t *timeline.Timeline, length float64) {
	length = max(closest, min(length, t.Length()))
	from := v.span.From
	if v.span.Holds(v.cursor) && v.span.Length() > 0 {
		from = v.cursor - (v.cursor-v.span.From)/v.span.Length()*length
	}
	v.frame(t, from, length)
}

func (v *runView) frame(t *timeline.Timeline, from, length float64) {
	from = max(t.From, min(from, t.To-length))
	v.span = timeline.Span{From: from, To: from + length}
}

func (v *runView) pan(t *timeline.Timeline, by float64, columns int) {
	v.frame(t, v.span.From+by, v.span.Length())
	v.point(t, v.cursor+by, columns)
}

// point moves the cursor, scrolls just enough to keep it in view, and selects the first failure in its column.
func (v *runView) point(t *timeline.Timeline, at float64, columns int) {
	v.cursor, v.event = max(t.From, min(at, t.To)), -1
	if !v.span.Holds(v.cursor) {
		v.frame(t, max(min(v.span.From, v.cursor), v.cursor-v.span.Length()), v.span.Length())
	}
	axis := timeline.Axis{Span: v.span, Columns: columns}
	cell := axis.Cell(max(0, min(axis.Column(v.cursor), columns-1)))
	v.choose(nil)
	if i := firstFailureFrom(t, cell.From); i < len(t.Failures) && t.Failures[i].T < cell.To {
		v.choose(t.Failures[i])
	}
}

// jump moves the cursor, and centres the view on it if it would be out of sight.
func (v *runView) jump(t *timeline.Timeline, at float64) {
	if v.cursor = at; !v.span.Holds(at) {
		v.frame(t, at-v.span.Length()/2, v.span.Length())
	}
}

func (v *runView) choose(failure *lines.Request) {
	if v.failure != failure {
		v.failure, v.cause = failure, nil
	}
}

func (v *runView) hopFailure(t *timeline.Timeline, by int) {
	if i, ok := hop(v.failureIndex(t), firstFailureFrom(t, v.cursor), by, len(t.Failures)); ok {
		v.event = -1
		v.choose(t.Failures[i])
		v.jump(t, v.failure.T)
	}
}

func (v *runView) hopEvent(t *timeline.Timeline, by int) {
	if i, ok := hop(v.event, firstEventFrom(t, v.cursor), by, len(t.Events)); ok {
		v.event = i
		v.choose(nil)
		v.jump(t, t.Events[i].T)
	}
}

// hop steps round a list of n: from the selected entry, or with none from just before the entry ahead.
func hop(selected, ahead, by, n int) (int, bool) {
	if n == 0 {
		return 0, false
	}
	if selected < 0 {
		selected = ahead - max(0, by)
	}
	return (selected + by + n) % n, true
}

// failureIndex is the place of the selected failure, or -1. It compares values,
// because the requests of a growing run move in memory.
func (v *runView) failureIndex(t *timeline.Timeline) int {
	if v.failure == nil {
		return -1
	}
	from := firstFailureFrom(t, v.failure.T)
	i := slices.Index(t.Failures[from:], v.failure)
	if i < 0 {
		i = slices.IndexFunc(t.Failures[from:], func(r *lines.Request) bool { return *r == *v.failure })
	}
	if i < 0 {
		return -1
	}
	return from + i
}

func firstFailureFrom(t *timeline.Timeline, at float64) int {
	return sort.Search(len(t.Failures), func(i int) bool { return t.Failures[i].T >= at })
}

func firstEventFrom(t *timeline.Timeline, at float64) int {
	return sort.Search(len(t.Events), func(i int) bool { return t.Events[i].T >= at })
}
