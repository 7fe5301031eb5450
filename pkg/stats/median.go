// Package stats estimates and compares small samples without assuming a distribution.
//
// Every method takes its values to be independent. In an experiment that makes
// the run the unit: the requests of one run fail together, so counting them as
// samples would promise far more than the data holds. No function changes its
// arguments. A confidence is a share between 0 and 1, such as 0.95.
package stats

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat/distuv"
)

// Estimate is a value with a closed interval around it.
type Estimate struct {
	Value float64 `json:"value"`
	Lo    float64 `json:"lo"`
	Hi    float64 `json:"hi"`
	// Confidence is the level that the interval reaches. With too few values it
	// is below the level asked for, and the interval is the widest there is.
	Confidence float64 `json:"confidence"`
}

func noEstimate() Estimate { return Estimate{Value: math.NaN(), Lo: math.NaN(), Hi: math.NaN()} }

// Median returns the sample's median, and the narrowest interval between two
// symmetric order statistics that covers the true median with at least the
// given confidence. An empty sample gives NaN with no confidence.
func Median(sample []float64, confidence float64) Estimate {
	n := len(sample)
	if n == 0 {
		return noEstimate()
	}
	sorted := slices.Sorted(slices.Values(sample))
	// The k-th value lies above the median when at most k-1 values lie below it.
	below := distuv.Binomial{N: float64(n), P: 0.5}
	k := largestRank(n/2, confidence, below.CDF)
	return Estimate{
		Value:      (sorted[(n-1)/2] + sorted[n/2]) / 2,
		Lo:         sorted[k-1],
		Hi:         sorted[n-k],
		Confidence: max(0, 1-2*below.CDF(float64(k-1))),
	}
}

// largestRank returns the largest k up to limit for which cdf(k-1) fits in one
// tail, or 1 if there is none.
func largestRank(limit int, confidence float64, cdf func(float64) float64) int {
	tail := (1 - confidence) / 2 * (1 + 1e-12) // a tail that fits exactly must not lose to rounding
	return max(1, sort.Search(limit, func(i int) bool { return cdf(float64(i)) > tail }))
}

// RunsForMedian returns how many values Median needs to reach the confidence.
func RunsForMedian(confidence float64) int {
	return int(math.Ceil(1 - math.Log2(1-confidence)))
}

// Quantile returns the nearest-rank quantile: the smallest value that at least
// the share p of the sample does not exceed. An empty sample gives NaN.
func Quantile(sample []float64, p float64) float64 {
	n := len(sample)
	if n == 0 {
		return math.NaN()
	}
	// In binary64, 0.07 × 100 is a little above 7, and would give rank 8.
	rank := int(math.Ceil(p * float64(n) * (1 - 1e-14)))
	return slices.Sorted(slices.Values(sample))[min(n, max(1, rank))-1]
}

// FailureBound returns the highest chance of failure in one run that agrees
// with no failure in n runs: the exact one-sided Clopper-Pearson bound.
func FailureBound(n int, confidence float64) float64 {
	if n < 1 {
		return 1
	}
	return -math.Expm1(math.Log1p(-confidence) / float64(n))
}

// RunsForBound returns how many runs with no failure bring FailureBound down to bound.
func RunsForBound(bound, confidence float64) int {
	return max(1, int(math.Ceil(math.Log1p(-confidence)/math.Log1p(-bound))))
}
