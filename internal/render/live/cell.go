// Package live keeps records judged while they grow, and ready to be drawn.
//
// A Library does all the reading and judging on one goroutine. What it hands out
// is never changed afterwards, so a view can use it without locks.
package live

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

// Cell is one record, as far as it has been read. Its text is untrusted.
type Cell struct {
	// Result is empty, with no Header, until the header has been read.
	analysis.Result
	Path  string
	State record.WriterState
	Err   *analysis.FileError
	// Runs has the run in progress too, if there is one.
	Runs   []*Run
	Median stats.Estimate

	Progress record.Progress
	// Due is when the verdict is expected, by this machine's clock, or zero.
	Due time.Time
	// Stirred is when the lab last told of its progress or began a run.
	Stirred time.Time
}

// Run is one run of a cell.
type Run struct {
	analysis.Run
	// Open says that the run has not ended, and CutShort that it never will.
	Open, CutShort bool
	// Timeline is nil, like Full, if it was let go to save memory. Library.Want brings it back.
	Timeline *timeline.Timeline
}

// Name is what people call the run.
func (r *Run) Name() string {
	if r.Warmup {
		return "warm-up"
	}
	return fmt.Sprint("run ", r.Number)
}

// Name is the cell's name, or else its file's.
func (c *Cell) Name() string { return cmp.Or(c.Result.Name, filepath.Base(c.Path)) }

// Growing reports whether the record is being written.
func (c *Cell) Growing() bool { return c.Err == nil && c.State == record.Writing }

// Died reports whether the writer went away before the verdict.
func (c *Cell) Died() bool { return c.Err == nil && c.State == record.Died }

// Undecided reports whether it is too early for even a provisional verdict.
func (c *Cell) Undecided() bool {
	return c.Err == nil && (c.Header == nil || c.Growing() && c.Verdict.Counted == 0)
}

// Why is the reason for the verdict, or for the lack of one.
func (c *Cell) Why() string {
	switch {
	case c.Err != nil:
		return c.Err.Error()
	case c.Header == nil:
		return "The record has no header yet."
	case c.Undecided():
		return "Expected: " + judge.Claim(c.Header.Cell.Spec.Expect) + "."
	}
	return phrase.Answer(&c.Result)
}

// RunCount is the counted runs: with those planned while the record grows, and with any void ones.
func (c *Cell) RunCount() string {
	text := fmt.Sprint(c.Verdict.Counted)
	if c.Growing() {
		text += fmt.Sprint("/", c.Header.Cell.Spec.Runs)
	}
	if c.Verdict.Voided > 0 {
		text += fmt.Sprint("+", c.Verdict.Voided, " void")
	}
	return text
}

// RunOfRuns says which run the lab is at, or nothing outside the counted runs.
func (c *Cell) RunOfRuns() string {
	if c.Progress.Run == 0 {
		return ""
	}
	return fmt.Sprintf("run %d of %d", c.Progress.Run, c.Progress.Runs)
}

// MedianText is the median of the runs' values, or nothing.
func (c *Cell) MedianText() string {
	if c.Verdict.Median == nil {
		return ""
	}
	return phrase.Number(c.Median.Value, c.Verdict.Median.Unit)
}

// MedianWithUnit is MedianText with the noun of a count, for a table that mixes units.
func (c *Cell) MedianWithUnit() string {
	if c.Verdict.Median == nil {
		return ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(phrase.Quantity(c.Median.Value, c.Verdict.Median.Unit), " requests"), " request")
}

// IntervalText is the interval of the median. One value has none.
func (c *Cell) IntervalText() string {
	if c.Median.Confidence == 0 {
		return ""
	}
	return words.Decimal(phrase.Round(c.Median.Lo)) + "–" + words.Decimal(phrase.Round(c.Median.Hi))
}

// IntervalPhrase is the interval with the confidence that it reaches.
func (c *Cell) IntervalPhrase() string {
	if c.Median.Confidence == 0 {
		return ""
	}
	return fmt.Sprintf("%.0f%%: %s", min(99, math.Round(100*c.Median.Confidence)), c.IntervalText())
}

// MedianPhrase is the median with its interval, or nothing.
func (c *Cell) MedianPhrase() string {
	switch {
	case c.Verdict.Median == nil:
		return ""
	case c.Median.Confidence == 0:
		return "median " + c.MedianText()
	}
	return "median " + c.MedianText() + " (" + c.IntervalPhrase() + ")"
}

// TimeLeft words the estimate of the time until the verdict, if there is one.
func (c *Cell) TimeLeft() string {
	if c.Due.IsZero() {
		return ""
	}
	left := time.Until(c.Due)
	if left < time.Second {
		return "nearly done"
	}
	return "about " + left.Round(time.Second).String() + " left"
}
