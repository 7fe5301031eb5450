// Package phrase words a result for people, so that the reports and the views say the same.
// What it returns may hold a record's untrusted text.
package phrase

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// Own tells whether a record is of the user's own system. Such a user need not know of cells and laws.
func Own(header *record.Header) bool { return header != nil && header.Cell.Spec.Workload != nil }

// Noun is what to call some records together: they are cells only to those who write cells.
func Noun(results ...*analysis.Result) string {
	if slices.ContainsFunc(results, func(r *analysis.Result) bool { return Own(r.Header) }) {
		return "test"
	}
	return "cell"
}

// Round keeps what a handful of runs can support: two digits, or a whole number.
func Round(x float64) float64 {
	if size := math.Abs(x); size < 10 && size > 0 {
		scale := math.Pow(10, min(3, 1-math.Floor(math.Log10(size))))
		return math.Round(x*scale) / scale
	}
	return math.Round(x)
}

// Number writes a rounded value, with its unit if it is a time.
func Number(value float64, unit judge.Unit) string {
	return judge.Quantity{Value: Round(value), Unit: unit}.Number()
}

// Quantity is Number with the noun of a count, as in "6.3 s" or "440 failed requests".
func Quantity(value float64, unit judge.Unit) string {
	text := judge.Quantity{Value: Round(value), Unit: unit}.String()
	if unit == judge.Requests {
		return strings.Replace(text, " ", " failed ", 1)
	}
	return text
}

// Share writes a part of a whole as a percentage. It never rounds some to none or to all.
func Share(part, whole int) string {
	share := 100 * float64(part) / float64(max(1, whole))
	switch {
	case part > 0 && share < 0.1:
		return "under 0.1%"
	case part < whole && share > 99:
		return "over 99%"
	case share < 1:
		return words.Trimmed(share, 1) + "%"
	}
	return fmt.Sprintf("%.0f%%", share)
}
