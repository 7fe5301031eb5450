package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/render/phrase"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

func count(n int) string { return words.Decimal(float64(n)) }

// percent never rounds up to a certainty that was not reached.
func percent(share float64) string { return fmt.Sprintf("%.0f%%", min(99, math.Round(100*share))) }

func bounds(e stats.Estimate, unit judge.Unit) string {
	return words.Decimal(phrase.Round(e.Lo)) + " to " + phrase.Number(e.Hi, unit)
}

// shortInterval is an interval for a table. One value has none.
func shortInterval(e stats.Estimate, unit judge.Unit) string {
	if e.Confidence == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s)", bounds(e, unit), percent(e.Confidence))
}

// longInterval is an interval for a sentence, with the runs that it lacks.
func longInterval(e stats.Estimate, unit judge.Unit) string {
	needed := fmt.Sprintf("%s needs %d runs", percent(judge.Confidence), stats.RunsForMedian(judge.Confidence))
	interval := fmt.Sprintf("%s interval %s", percent(e.Confidence), bounds(e, unit))
	switch {
	case e.Confidence == 0:
		return "no interval; " + needed
	case e.Confidence < judge.Confidence:
		return interval + "; " + needed
	}
	return interval
}

// medianColumns words a cell's median and its interval for a table.
func medianColumns(r *analysis.Result) (median, interval string) {
	if r.Verdict.Median == nil {
		return "", ""
	}
	unit := r.Verdict.Median.Unit
	switch {
	case !r.Header.Policy.UpperMedian:
		median = phrase.Quantity(r.Verdict.Median.Value, unit)
	case unit != judge.Requests:
		median = r.Verdict.Median.String()
	default:
		// The reference's own report has the upper median of all failures, worded thus.
		failures := slices.Sorted(slices.Values(r.FailuresByRun()))
		return fmt.Sprintf("%.0f failed requests", failures[len(failures)/2]), shortInterval(stats.Median(failures, judge.Confidence), unit)
	}
	return median, shortInterval(*r.Median(), unit)
}

func failedColumn(r *analysis.Result) string {
	return count(r.Failures) + " of " + count(r.Requests) + labelled(", %s", phrase.Excuse(r))
}

func faultColumn(r *analysis.Result) string {
	fault := r.Header.Cell.Spec.Fault
	if len(fault.Flaps) > 0 {
		return fmt.Sprintf("%s (%d faults)", fault.Kind, len(fault.Flaps)+1)
	}
	return fault.Kind
}

func runsColumn(v judge.Verdict) string {
	if v.Voided > 0 {
		return fmt.Sprintf("%d (+%d void)", v.Counted, v.Voided)
	}
	return fmt.Sprint(v.Counted)
}

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func fullStop(text string) string {
	// A full stop after a command would be copied with it.
	if text == "" || strings.HasSuffix(text, ".") || strings.Contains(text, ": kubectl ") {
		return text
	}
	return text + "."
}

// labelled returns nothing for a value that is not known.
func labelled[T comparable](format string, value T) string {
	var unknown T
	if value == unknown {
		return ""
	}
	return fmt.Sprintf(format, value)
}

// tally counts cells by their decision, as in "3 cells: 2 holds, 1 fails".
func tally(results []*analysis.Result) string {
	counts := map[judge.Decision]int{}
	for _, r := range results {
		counts[r.Verdict.Decision]++
	}
	var parts []string
	for _, decision := range []judge.Decision{judge.Holds, judge.Fails, judge.Extend, judge.Void, judge.Measured, judge.Calibration} {
		parts = append(parts, labelled("%d "+string(decision), counts[decision]))
	}
	return words.Plural(len(results), phrase.Noun(results...)) + ": " + words.Join(", ", parts...)
}
