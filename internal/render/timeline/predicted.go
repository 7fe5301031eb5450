package timeline

import (
	"math"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// predicted places the cell's prediction in the run.
func (s *scene) predicted() (windows, bands []Span) {
	p := s.Header.Cell.Spec.Expect
	if judge.Validate(p) != nil {
		return nil, nil
	}
	search := judge.NewSearch(s.History)
	for _, window := range search.Windows() {
		windows = append(windows, Span{window.Low, window.High})
	}
	for _, count := range p.Counts {
		if start := search.LoadStart(count.Step); start != nil && count.Band != nil {
			bands = append(bands, Span{*start + 1000*float64(count.Band.Lo), *start + 1000*float64(count.Band.Hi)})
		}
	}
	if p.Band == nil {
		return windows, bands
	}
	origins := []*float64{s.Acts.Fault}
	if p.Kind == cell.Ends {
		origins = []*float64{search.Ref(p.From)}
	} else if p.Flaps {
		origins = nil
		for _, cycle := range s.Cycles() {
			origins = append(origins, &cycle.Fault)
		}
	}
	for _, origin := range origins {
		if origin != nil {
			bands = append(bands, Span{*origin + 1000*float64(p.Band.Lo), *origin + 1000*float64(p.Band.Hi)})
		}
	}
	return windows, bands
}

// Scale is the line on which a cell's runs are set against its prediction. It is in the unit of their values.
type Scale struct {
	Span
	// Band is where the values should lie, or nil if the prediction does not say.
	Band *Span
	// Marks are round values along it.
	Marks []float64
}

// NewScale returns a scale with round ends that holds the values and the predicted band.
func NewScale(p *cell.Prediction, values []float64) Scale {
	var s Scale
	unit := judge.MeasureOf(p).Unit
	switch {
	case unit == judge.Time && p.Band != nil:
		s.Band = &Span{float64(p.Band.Lo), float64(p.Band.Hi)}
		s.Span = *s.Band
	case p.Kind == cell.Scales:
		if i := slices.IndexFunc(p.Counts, func(c cell.Count) bool { return c.Band != nil }); i >= 0 {
			s.Band = &Span{float64(p.Counts[i].Band.Lo), float64(p.Counts[i].Band.Hi)}
			s.Span = *s.Band
		}
	case p.Kind == cell.Keys:
		s.Band = &Span{float64(p.Lost.Min), float64(p.Lost.Max)}
		s.Span = *s.Band
	case p.Kind == cell.None && p.MaxFailures == 0, unit == judge.Replicas, unit == judge.Sockets:
		s.Band = &Span{}
	}
	for _, value := range values {
		s.Span = Span{min(s.From, value), max(s.To, value)}
	}
	step := RoundUp(max(s.Length(), 0.01) / 10)
	if unit != judge.Time {
		step = max(step, 1)
	}
	if s.From != 0 {
		s.From = (math.Ceil(s.From/step) - 1) * step
	}
	s.To = (math.Floor(s.To/step) + 1) * step
	for i := range 13 { // a step is at least a tenth of what the scale must hold
		if mark := s.From + float64(i)*step; mark < s.To+step/2 {
			s.Marks = append(s.Marks, min(mark, s.To))
		}
	}
	return s
}
