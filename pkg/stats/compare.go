package stats

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"
)

// exactLimit is the most values, in both samples together, for which the rank
// sum's distribution is counted out. Its cost grows with the fourth power.
const exactLimit = 100

// Comparison says whether one sample tends to lie above another, and how far.
type Comparison struct {
	// U counts the pairs in which the first sample's value is the larger. A tie counts as half.
	U float64 `json:"u"`
	// P is the two-sided p-value of the Mann-Whitney test: twice the smaller tail.
	P float64 `json:"p"`
	// Exact is false when P and the interval come from the normal approximation.
	Exact bool `json:"exact"`
	// Shift is the Hodges-Lehmann estimate of second minus first: the median of
	// the differences of all pairs. Ties make its interval conservative.
	Shift Estimate `json:"shift"`
}

// Compare tests two independent samples against each other, allowing for ties.
// If one is empty, P is 1 and the shift is NaN.
func Compare(first, second []float64, confidence float64) Comparison {
	n, m := len(first), len(second)
	if n == 0 || m == 0 {
		return Comparison{P: 1, Shift: noEstimate()}
	}
	a, b := slices.Sorted(slices.Values(first)), slices.Sorted(slices.Values(second))
	pooled := slices.Concat(a, b)
	slices.Sort(pooled)

	u := -float64(n) * float64(n+1) / 2
	for _, value := range a {
		u += midrank(pooled, value)
	}
	tied, untied := make([]float64, n+m), make([]float64, n+m)
	for i, value := range pooled {
		tied[i], untied[i] = midrank(pooled, value), float64(i+1)
	}
	null := nullOfU(tied, n)
	p := min(1, 2*null.atMost(u), 2*null.atLeast(u))

	pairs, plain := n*m, nullOfU(untied, n)
	k := largestRank(pairs/2, confidence, plain.atMost)
	return Comparison{U: u, P: p, Exact: n+m <= exactLimit, Shift: Estimate{
		Value:      (difference(a, b, (pairs+1)/2) + difference(a, b, pairs/2+1)) / 2,
		Lo:         difference(a, b, k),
		Hi:         difference(a, b, pairs+1-k),
		Confidence: max(0, 1-2*plain.atMost(float64(k-1))),
	}}
}

// RunsForComparison returns how many values each sample needs before Compare
// can find any difference at the confidence.
func RunsForComparison(confidence float64) int {
	n := 1
	for 2/combin.GeneralizedBinomial(float64(2*n), float64(n)) > 1-confidence && n < exactLimit {
		n++
	}
	return n
}

// midrank is the mean of the ranks, from 1, that value has in sorted.
func midrank(sorted []float64, value float64) float64 {
	below := sort.SearchFloat64s(sorted, value)
	through := sort.Search(len(sorted), func(i int) bool { return sorted[i] > value })
	return float64(below+1+through) / 2
}

// tails is the distribution of U when the two samples do not differ.
type tails struct {
	atMost, atLeast func(u float64) float64
}

// nullOfU returns the distribution of U over every choice of n of the ranks.
func nullOfU(ranks []float64, n int) tails {
	if len(ranks) > exactLimit {
		return normalNull(ranks, n)
	}
	// ways[k][s] counts the choices of k ranks that add up to s halves.
	most := len(ranks) * (len(ranks) + 1)
	ways := make([][]float64, n+1)
	for k := range ways {
		ways[k] = make([]float64, most+1)
	}
	ways[0][0] = 1
	reach := 0
	for i, rank := range ranks {
		halves := int(2 * rank)
		for k := min(n, i+1); k > 0; k-- {
			for s, count := range ways[k-1][:reach+1] {
				ways[k][s+halves] += count
			}
		}
		reach += halves
	}
	share := func(within func(u float64) bool) float64 {
		var part, whole float64
		for s, count := range ways[n] {
			whole += count
			if within(float64(s-n*(n+1)) / 2) {
				part += count
			}
		}
		return part / whole
	}
	return tails{
		atMost:  func(limit float64) float64 { return share(func(u float64) bool { return u <= limit }) },
		atLeast: func(limit float64) float64 { return share(func(u float64) bool { return u >= limit }) },
	}
}

// normalNull takes its variance from the ranks themselves, which corrects for
// ties, and corrects for continuity by half a pair.
func normalNull(ranks []float64, n int) tails {
	total := float64(len(ranks))
	pairs := float64(n) * (total - float64(n))
	var squares float64
	for _, rank := range ranks {
		squares += (rank - (total+1)/2) * (rank - (total+1)/2)
	}
	normal := distuv.Normal{Mu: pairs / 2, Sigma: math.Sqrt(pairs * squares / (total * (total - 1)))}
	return tails{
		atMost:  func(u float64) float64 { return normal.CDF(u + 0.5) },
		atLeast: func(u float64) float64 { return normal.Survival(u - 0.5) },
	}
}

// difference returns the k-th smallest, from 1, of all b[j] - a[i], for sorted
// a and b. It bisects the floats, so the pairs are never stored.
func difference(a, b []float64, k int) float64 {
	atMost := func(limit float64) int {
		count, j := 0, 0
		for _, x := range a {
			for j < len(b) && b[j]-x <= limit {
				j++
			}
			count += j
		}
		return count
	}
	// Read as sign and magnitude, the bits of floats are in the floats' own order.
	float := func(key int64) float64 {
		return math.Copysign(math.Float64frombits(uint64(max(key, -key))), float64(key))
	}
	hi := int64(math.Float64bits(math.Inf(1)))
	for lo := -hi; lo < hi; {
		if mid := lo>>1 + hi>>1 + lo&hi&1; atMost(float(mid)) >= k {
			hi = mid
		} else {
			lo = mid + 1
		}
	}
	return float(hi)
}
