package phrase

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

// claimOnRequests is the part of the prediction that is about failed requests.
func claimOnRequests(r *analysis.Result) *cell.Prediction {
	p := r.Header.Cell.Spec.Expect
	return cmp.Or(p.Failures, p)
}

// Excuse says in a word or two why failed requests leave a verdict holding. It is empty
// for any other result. One that has an excuse must not look like a clean pass.
func Excuse(r *analysis.Result) string {
	if r.Verdict.Decision != judge.Holds || r.Failures == 0 {
		return ""
	}
	switch p := claimOnRequests(r); {
	case p.Kind == cell.Window:
		return "as predicted"
	case p.Kind == cell.None && p.Outcomes == nil:
		return "within the limit"
	}
	return "not limited"
}

// Decision is the verdict for a badge or a headline, such as "fails" or "holds, loss as predicted".
func Decision(r *analysis.Result) string {
	return string(r.Verdict.Decision) + prefixed(", loss ", Excuse(r))
}

// Answer is the reason for the verdict. It begins with what the user would ask first.
func Answer(r *analysis.Result) string {
	v, p := r.Verdict, r.Header.Cell.Spec.Expect
	lost := fmt.Sprintf("%s of %s failed (%s) during %s", words.Decimal(float64(r.Failures)), words.Plural(r.Requests, "request"), Share(r.Failures, r.Requests), fault(r.Header))
	if r.Failures == 0 {
		lost = "None of " + words.Plural(r.Requests, "request") + " failed during " + fault(r.Header)
	}
	rest, plain := strings.CutPrefix(v.Why, v.Plain)
	switch plain = plain && v.Plain != ""; {
	case plain && p.MaxFailures > 0:
		return lost + ", where the limit is " + words.Decimal(float64(p.MaxFailures)) + "." + rest
	case plain:
		return lost + "." + rest
	case v.Decision == judge.Measured && Own(r.Header): // its own reason is why no law applies
		return lost + ". " + noLimit + "--max-failures."
	case v.Decision == judge.Measured:
		return lost + ". " + v.Why + " " + noLimit + "--max-failures, or with expect in a cell."
	case v.Decision == judge.Holds:
		return lost + ". " + v.Why
	}
	return v.Why
}

const noLimit = "No limit was set, so the exit status is 0. Set one with "

// Runs tells how the failures were spread over the runs or, if there were none, how much that proves.
func Runs(r *analysis.Result) string {
	runs, counts := r.Verdict.Counted, r.FailuresByRun()
	told := r.Verdict.Why != Answer(r) // so the total has been given
	total := ""
	switch {
	case runs == 0:
		return ""
	case !told && r.Failures == 0:
		total = "None of " + words.Plural(r.Requests, "request") + " failed in the " + words.Plural(runs, "counted run") + ". "
	case !told:
		total = words.Decimal(float64(r.Failures)) + " of " + words.Plural(r.Requests, "request") + " failed. "
	}
	if r.Failures == 0 {
		if r.Clean() && r.Status() == analysis.StatusOK {
			total += CleanRuns(runs)
		}
		return strings.TrimSpace(total)
	}
	least, most := slices.Min(counts), slices.Max(counts)
	lossy := len(slices.DeleteFunc(slices.Clone(counts), func(n float64) bool { return n == 0 }))
	switch {
	case runs == 1:
		return strings.TrimSpace(total)
	case least == most:
		return total + fmt.Sprintf("Each of the %d runs lost %s.", runs, words.Decimal(most))
	}
	return total + fmt.Sprintf("%d of %d runs lost requests. A run lost from %s to %s, with a median of %s.", lossy, runs,
		words.Decimal(least), words.Decimal(most), Number(stats.Median(counts, judge.Confidence).Value, judge.Requests))
}

// CleanRuns says what so many runs without a loss prove.
func CleanRuns(runs int) string {
	const oneIn = 10
	if bound := stats.FailureBound(runs, judge.Confidence); bound <= 1.0/oneIn {
		return fmt.Sprintf("%d clean runs show, with %.0f%% confidence, that fewer than 1 in %d such runs lose a request.", runs, 100*judge.Confidence, int(1/bound))
	}
	return fmt.Sprintf("A rare loss can hide in %s. Use --runs %d to show that fewer than 1 in %d lose a request.",
		words.Plural(runs, "clean run"), stats.RunsForBound(1.0/oneIn, judge.Confidence), oneIn)
}
