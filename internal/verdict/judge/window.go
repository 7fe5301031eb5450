package judge

import (
	"errors"
	"fmt"
	"math"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func windowKind() kind {
	return kind{check: checkWindow, claim: claimWindow, measure: failedRequests, lacks: func(p *cell.Prediction) string {
		if p.Start == nil || instants[p.Start.From] == "" {
			return `a "start" that counts from a known instant`
		}
		if p.End != nil && instants[p.End.From] == "" {
			return `an "end" that counts from a known instant`
		}
		return ""
	}}
}

func claimWindow(p *cell.Prediction) string {
	claim := "requests to fail only"
	if p.Certain {
		claim = "some requests to fail, but only"
	}
	if p.PausedOnly {
		claim += " on the node whose kube-proxy is paused"
	}
	claim += " from " + offset(float64(p.Start.Band.Lo), p.Start.From)
	if p.End == nil {
		claim += " on"
	} else {
		claim += " until " + offset(float64(p.End.Band.Hi), p.End.From)
	}
	switch {
	case p.Each:
		claim += ", for each deleted replica"
	case p.Flaps:
		claim += ", in each cycle"
	}
	if p.Outcomes != nil {
		claim += ", with the outcome " + either(p.Outcomes)
	}
	return claim
}

// Window is a span in which a prediction lets requests fail, tolerance included.
type Window struct {
	// Low and High are stamps. High is +Inf for a window that stays open.
	Low, High float64

	start, end float64
	// earliest is the soonest that a certain window's last failure may begin.
	earliest    float64
	origin      *float64
	propagation map[string]*Delay
}

// Windows returns the windows that the cell's prediction gives this run. There
// are none if it has no window, or if the run lacks the stamps to place one.
func (s *Search) Windows() []Window {
	p := s.header.Cell.Spec.Expect
	if Validate(p) != nil {
		return nil
	}
	if inner := innerOf(p); inner != nil {
		p = inner
	}
	if p.Kind != cell.Window {
		return nil
	}
	windows, _ := s.windows(p)
	return windows
}

// anchor is what one window counts from.
type anchor struct {
	ref         func(cell.Ref) *float64
	origin      *float64
	propagation map[string]*Delay
}

func (s *Search) anchors(p *cell.Prediction) (anchors []anchor, err error) {
	origin := s.Origin()
	plain := anchor{s.Ref, origin, s.Propagation(s.run.Target, origin)}
	ofCycle := func(edge *cell.Edge) bool {
		return edge == nil || edge.From == cell.FromFault || edge.From == cell.FromHeal
	}
	switch {
	case p.Flaps && (p.Each || !ofCycle(p.Start) || !ofCycle(p.End)):
		return nil, errors.New("a window for each cycle can count only from the fault and the heal")
	case p.Flaps:
		for _, cycle := range s.run.Cycles() {
			stamps := map[cell.Ref]*float64{cell.FromFault: &cycle.Fault, cell.FromHeal: &cycle.Heal}
			anchors = append(anchors, anchor{func(ref cell.Ref) *float64 { return stamps[ref] }, origin, plain.propagation})
		}
		if anchors == nil {
			return nil, errNoCycle
		}
	case p.Each:
		for _, deletion := range s.Deletions() {
			replica := s.replica(deletion.Pod)
			ref := func(ref cell.Ref) *float64 { return s.refOf(ref, &replica) }
			anchors = append(anchors, anchor{ref, &deletion.Deletion, s.Propagation(&replica, &deletion.Deletion)})
		}
		if anchors == nil {
			return nil, errors.New("no replica was deleted")
		}
	default:
		anchors = []anchor{plain}
	}
	return anchors, nil
}

var errNoCycle = errors.New("it has no fault that was healed")

func (s *Search) windows(p *cell.Prediction) ([]Window, error) {
	anchors, err := s.anchors(p)
	if err != nil {
		return nil, err
	}
	var windows []Window
	for _, a := range anchors {
		start := a.ref(p.Start.From)
		if start == nil {
			return nil, missing(p.Start.From)
		}
		w := Window{Low: after(*start, p.Start.Band.Lo) - Noise, High: math.Inf(1), start: *start, origin: a.origin, propagation: a.propagation}
		if p.End != nil {
			end := a.ref(p.End.From)
			if end == nil {
				return nil, missing(p.End.From)
			}
			w.end, w.High, w.earliest = *end, after(*end, p.End.Band.Hi)+Noise, after(*end, p.End.Band.Lo)-Noise-slack
		}
		windows = append(windows, w)
	}
	return windows, nil
}

func (s *Search) inside(w *Window, t float64) bool { return s.atMost(w.Low, t) && s.atMost(t, w.High) }

func checkWindow(t *trial, p *cell.Prediction) error {
	windows, err := t.windows(p)
	if err != nil {
		return err
	}
	relevant := t.failures
	if p.PausedOnly {
		paused := func(r *lines.Request) bool { return t.run.Paused != "" && r.Node == t.run.Paused }
		relevant = filter(t.failures, paused)
		if elsewhere := len(t.failures) - len(relevant); elsewhere > 0 {
			t.problem("%s failed on nodes whose kube-proxy was not paused", words.Plural(elsewhere, "request"))
		}
	}
	t.count(len(relevant))

	classes := classify(t, p, windows, relevant)
	if outside := classes[classOutside]; len(outside) > 0 {
		t.problem("%s failed outside the predicted window (%s): the first began %s",
			words.Plural(len(outside), "request"), tally(outside), t.beside(windows, p, outside[0].T))
	}
	if p.Outcomes != nil {
		odd := filter(classes[classInside], func(r *lines.Request) bool { return !p.Allows(r.Outcome) })
		if len(odd) > 0 {
			t.problem("%s in the window had another outcome than %s (%s)", words.Plural(len(odd), "request"), either(p.Outcomes), tally(odd))
		}
	}
	if p.Certain {
		checkCertain(t, p, windows, relevant)
	}
	if len(t.problems) == 0 {
		t.tail = tailOf(t, p, windows, classes)
	}
	return nil
}

// beside words a stamp that lies in no window, from the nearest limit.
func (s *Search) beside(windows []Window, p *cell.Prediction, t float64) string {
	nearest, where := math.Inf(1), ""
	for _, w := range windows {
		if t < w.Low && w.Low-t <= nearest {
			nearest = w.Low - t
			where = fmt.Sprintf("%s ms before it opened, at %s", words.Decimal(nearest), offset(float64(s.seconds(t-w.start)), p.Start.From))
		}
		if t > w.High && t-w.High <= nearest {
			nearest = t - w.High
			where = fmt.Sprintf("%s ms after it closed, at %s", words.Decimal(nearest), offset(float64(s.seconds(t-w.end)), p.End.From))
		}
	}
	return where
}

// checkCertain tests that requests did fail, and for as long as predicted.
func checkCertain(t *trial, p *cell.Prediction, windows []Window, relevant []*lines.Request) {
	lasted := func(where string, w *Window, failures []*lines.Request) {
		if len(failures) == 0 {
			t.problem("%sno request failed, though the prediction says that some must", where)
		} else if final := failures[len(failures)-1].T; p.End != nil && !t.atMost(w.earliest, final) {
			t.problem("%sthe failures stopped early: the last began at %s, and they should have lasted until %s", where,
				offset(float64(t.seconds(final-w.end)), p.End.From), offset(float64(p.End.Band.Lo), p.End.From))
		}
	}
	if p.Flaps {
		for i := range windows {
			w := &windows[i]
			lasted(fmt.Sprintf("in cycle %d ", i+1), w, filter(relevant, func(r *lines.Request) bool { return t.inside(w, r.T) }))
		}
		return
	}
	latest := &windows[0]
	for i := range windows {
		if windows[i].end > latest.end {
			latest = &windows[i]
		}
	}
	lasted("", latest, relevant)
}
