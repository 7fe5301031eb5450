package tui

import (
	"github.com/kubectl-lab/kubectl-lab/internal/render/live"
	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// badge is a cell's verdict, or what stands in for it. Its rank puts what needs attention first.
type badge struct {
	text string
	tone timeline.Tone
	rank float64
}

var badges = map[judge.Decision]badge{
	judge.Fails:       {"✗ fails", timeline.Bad, 1},
	judge.Void:        {"? void", timeline.Warn, 2},
	judge.Extend:      {"? extend", timeline.Warn, 3},
	judge.Holds:       {"✓ holds", timeline.Good, 5},
	judge.Measured:    {"measured", timeline.Accent, 6},
	judge.Calibration: {"calibration", timeline.Accent, 7},
}

func badgeOf(c *live.Cell) badge {
	switch {
	case c.Err != nil:
		return badge{"! error", timeline.Bad, 0}
	case c.Header == nil:
		return badge{"… waiting", timeline.Faint, 4}
	case c.Undecided():
		return badge{"… running", timeline.Faint, 4}
	}
	b := badges[c.Verdict.Decision]
	if excuse := phrase.Excuse(&c.Result); excuse != "" {
		b = badge{"holds, loss " + excuse, timeline.Accent, b.rank + 0.5}
	}
	if c.Growing() {
		b.text += " so far"
	}
	return b
}
