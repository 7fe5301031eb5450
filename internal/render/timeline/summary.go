package timeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// story is one pod leaving the Service, and the requests that failed meanwhile.
type story struct {
	origin     float64
	originName string
	rows       []milestone
	failures   []*lines.Request
	// others counts the run's failures that belong to another pod's story.
	others int
}

// milestone is a row that ends when something happened.
type milestone struct {
	title string
	// at is nil if it never happened. The note then stands alone, and otherwise precedes the time.
	at   *float64
	note string
}

// Summary draws the few lines that tell a run at a glance: when a pod stopped
// listening, when the EndpointSlice and each node dropped it, and which requests
// failed. The pod is the one that the leading cause names, and a new one is shown starting. The lines
// are at most width columns wide, and nil if nothing happened.
func Summary(run *history.History, width int) []string {
	s := New(run).story()
	span := s.span()
	if span.Length() <= 0 {
		return nil
	}
	const indent, gap, noteRoom = "  ", "  ", 9
	heading, failed := "time from "+s.originName, "failed requests"
	titleWidth := len(heading)
	for _, row := range s.rows {
		titleWidth = max(titleWidth, len(glyphs(row.title)))
	}
	width = max(40, min(width, 100))
	titleWidth = min(titleWidth, width/3)
	room := width - len(indent) - titleWidth - len(gap)
	axis := Axis{span, room - noteRoom}

	var out []string
	line := func(title string, row Row) {
		out = append(out, strings.TrimRight(indent+Fit(title, titleWidth)+gap+row.String(), " "))
	}
	ruler, free := BlankRow(room), 0
	for _, tick := range span.Ticks(s.origin, axis.Columns/9) {
		if column := axis.Column(tick.T); column >= free {
			ruler.write(column, []rune(tick.Label), Faint)
			free = column + len(tick.Label) + 2
		}
	}
	line(heading, ruler)
	for _, m := range s.rows {
		line(m.title, m.draw(axis, room, s.origin))
	}
	line(failed, s.drawFailures(axis, room))
	return out
}

func (m milestone) draw(axis Axis, room int, origin float64) Row {
	row := BlankRow(room)
	if m.at == nil {
		row.write(0, []rune(strings.Repeat("─", room-len(m.note)-1)+" "+m.note), Plain)
		return row
	}
	column := axis.Column(*m.at)
	text := words.Duration(*m.at - origin)
	if long := m.note + " at " + text; m.note != "" && column+2+len(long) <= room {
		text = long
	}
	row.write(0, []rune(strings.Repeat("─", column)+"┤ "+text), Plain)
	return row
}

func (s story) drawFailures(axis Axis, room int) Row {
	row, next := BlankRow(room), 0
	for _, request := range s.failures {
		column := axis.Column(request.T)
		row[column], next = failureCell, column+2
	}
	count := "none"
	if len(s.failures) > 0 {
		count = fmt.Sprint(len(s.failures))
	}
	if all := fmt.Sprintf("%s of %d", count, len(s.failures)+s.others); s.others > 0 && next+len(all) <= room {
		count = all
	}
	row.write(next, []rune(count), Plain)
	return row
}

func (s story) span() Span {
	span := Span{s.origin, s.origin}
	include := func(t float64) { span = Span{min(span.From, t), max(span.To, t)} }
	for _, row := range s.rows {
		if row.at != nil {
			include(*row.at)
		}
	}
	for _, request := range s.failures {
		include(request.T)
	}
	return span
}

func (t *Timeline) story() story {
	run := t.run
	s := story{origin: t.Origin, originName: t.OriginName, failures: t.Failures}
	if rows := t.scalingRows(); rows != nil && !t.failedOnlyAsPodsLeft() {
		s.rows = rows
		return s
	}
	blamed, young := t.blamed()
	if young {
		return t.startOf(blamed)
	}
	pod, from, service := t.protagonist(), t.From, run.Subject.Service
	address := ""
	if i := slices.IndexFunc(t.Lanes, func(l Lane) bool { return blamed != nil && l.Kind == PodLane && l.Name == blamed.Name }); i >= 0 && blamed.Workload != nil {
		pod, from, service, address = &t.Lanes[i], max(from, blamed.Born), blamed.Workload.Service, blamed.IP
	}
	if pod != nil {
		if deletion := pod.first(from, func(step Step) bool { return step.deletes }); deletion != nil {
			s.origin, s.originName = *deletion, "deletion"
		}
		if closed := pod.first(min(s.origin, t.Origin), func(step Step) bool { return step.closes }); closed != nil {
			s.rows = append(s.rows, milestone{pod.Name + " listener", closed, "closed"})
		}
		s.rows = append(s.rows, t.drops(service, cmp.Or(address, t.addressOf(pod.Name)), s.origin)...)
		if s.originName == "deletion" {
			s.narrow(t, pod)
		}
	}
	if at := run.Acts.Heal; at != nil && s.originName != "deletion" {
		s.rows = slices.Insert(s.rows, 0, milestone{"fault in force", at, "healed"})
	}
	if at := run.Acts.Resume; at != nil {
		s.rows = append(s.rows, milestone{"kube-proxy frozen", at, "resumed"})
	}
	return s
}

// drops has a row for the EndpointSlice and for each node, which ends when it stopped routing to an address: at the story's origin, or else since the fault.
func (t *Timeline) drops(service *history.Service, ip string, origin float64) []milestone {
	var rows []milestone
	for i := range t.Lanes {
		lane := &t.Lanes[i]
		if lane.service != service {
			continue
		}
		drops := func(step Step) bool { return slices.Contains(step.drops, ip) }
		row := milestone{title: lane.Title(), at: cmp.Or(lane.first(origin-history.WatchLag, drops), lane.first(min(origin, t.Origin), drops))}
		if len(rows) > 0 {
			row.title = lane.shortTitle()
		}
		if row.at == nil {
			row.note = "kept the pod"
		}
		rows = append(rows, row)
	}
	if !slices.ContainsFunc(rows, func(row milestone) bool { return row.at != nil }) {
		return rows[:min(1, len(rows))] // the nodes only did as the EndpointSlice said
	}
	return rows
}

// narrow leaves out the failures that follow the deletion of a later pod, once this one's story is over, and those of an earlier pod.
func (s *story) narrow(t *Timeline, pod *Lane) {
	over := story{origin: s.origin, rows: s.rows}.span().To
	for _, event := range t.Events {
		if event.deletes && event.Lane != pod && event.T > s.origin {
			end := max(over, event.T)
			s.failures = slices.DeleteFunc(slices.Clone(s.failures), func(r *lines.Request) bool { return r.T > end })
			break
		}
	}
	if slices.ContainsFunc(t.Events, func(e Event) bool { return e.deletes && e.Lane != pod && e.T < s.origin }) {
		s.failures = slices.DeleteFunc(slices.Clone(s.failures), func(r *lines.Request) bool { return r.T+r.Duration < s.origin })
	}
	s.others = len(t.Failures) - len(s.failures)
}

// protagonist is the pod that last stopped listening, or else was last deleted,
// before the first failure ended. With no such pod it is the target, or the
// first replica to be deleted or dropped.
func (t *Timeline) protagonist() *Lane {
	run, failure := t.run, math.Inf(-1)
	if len(t.Failures) > 0 {
		failure = t.Failures[0].T + t.Failures[0].Duration
	}
	var closed, deleted, first *Lane
	for _, event := range t.Events {
		if event.Lane.Kind != PodLane || t.addressOf(event.Lane.Name) == "" {
			continue
		}
		switch {
		case event.T <= failure && event.closes:
			closed = event.Lane
		case event.T <= failure && event.deletes:
			deleted = event.Lane
		}
		first = cmp.Or(first, event.Lane)
	}
	if closed != nil {
		return closed
	}
	if deleted != nil {
		return deleted
	}
	for i := range t.Lanes {
		if lane := &t.Lanes[i]; lane.Kind == PodLane && run.Target != nil && lane.Name == run.Target.Pod {
			return lane
		}
	}
	if first == nil && len(run.Replicas) > 0 {
		return &Lane{Kind: PodLane, Name: run.Replicas[0].Pod}
	}
	return first
}

// first is the time of the lane's first step from a time on that matches, or nil.
func (l *Lane) first(from float64, matches func(Step) bool) *float64 {
	for _, step := range l.Steps {
		if step.T >= from && matches(step) {
			return &step.T
		}
	}
	return nil
}

// addressOf is that of a pod which can leave the Service: a replica from the run's start, or one that an autoscaler added.
func (t *Timeline) addressOf(pod string) string {
	if p := t.run.Named(pod, t.From); p != nil && (p.Replica || t.run.Fault.Autoscales()) {
		return p.IP
	}
	return ""
}
