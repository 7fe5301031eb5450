package stats_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/combin"
	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/pkg/stats"
)

func upTo(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(n - i) // unsorted on purpose
	}
	return values
}

func near(a, b, tolerance float64) bool { return math.Abs(a-b) <= tolerance }

// The ranks are one more than the critical values of the two-sided sign test at 5%.
func TestMedianIntervalFollowsTheSignTestTable(t *testing.T) {
	for n, rank := range map[int]int{1: 1, 5: 1, 6: 1, 8: 1, 9: 2, 11: 2, 12: 3, 14: 3, 15: 4, 17: 5, 20: 6, 23: 7, 25: 8, 28: 9, 30: 10, 32: 10, 50: 18, 100: 40, 1000: 469} {
		got := stats.Median(upTo(n), 0.95)
		if got.Value != float64(n+1)/2 || got.Lo != float64(rank) || got.Hi != float64(n+1-rank) {
			t.Errorf("n = %d: %+v, want rank %d", n, got, rank)
		}
	}
	for n, want := range map[int]float64{1: 0, 5: 0.9375, 6: 0.96875, 11: 0.98828125} {
		if got := stats.Median(upTo(n), 0.95).Confidence; !near(got, want, 1e-12) {
			t.Errorf("n = %d: confidence %v, want %v", n, got, want)
		}
	}
}

func TestMedianIntervalIsExactWhereFloatsOverflow(t *testing.T) {
	for _, n := range []int{1023, 1024, 1025, 2000, 20000} {
		// In integers: the largest k for which 40 × (the sum of C(n, i) over i < k) <= 2^n.
		whole, sum, term, rank := new(big.Int).Lsh(big.NewInt(1), uint(n)), big.NewInt(1), big.NewInt(1), 0
		for new(big.Int).Mul(sum, big.NewInt(40)).Cmp(whole) <= 0 {
			rank++
			term.Div(term.Mul(term, big.NewInt(int64(n-rank+1))), big.NewInt(int64(rank)))
			sum.Add(sum, term)
		}
		if got := stats.Median(upTo(n), 0.95); got.Lo != float64(rank) || got.Confidence < 0.95 {
			t.Errorf("n = %d: %+v, want rank %d", n, got, rank)
		}
	}
}

func TestIntervalsCoverAsOftenAsTheySay(t *testing.T) {
	const trials, shift = 4000, 0.7
	random := rand.New(rand.NewPCG(1, 2))
	skewed := func(n int, offset float64) []float64 {
		values := make([]float64, n)
		for i := range values {
			values[i] = random.ExpFloat64() + offset
		}
		return values
	}
	simulate := func(name string, truth float64, estimate func() stats.Estimate) {
		covered, said := 0.0, 0.0
		for range trials {
			e := estimate()
			if said = e.Confidence; e.Lo <= truth && truth <= e.Hi {
				covered++
			}
		}
		if !near(covered/trials, said, 4*math.Sqrt(said*(1-said)/trials)) {
			t.Errorf("%s: covered %.4f, said %.4f", name, covered/trials, said)
		}
	}
	for _, n := range []int{3, 6, 11, 40} {
		simulate(fmt.Sprint("median of ", n), math.Ln2, func() stats.Estimate { return stats.Median(skewed(n, 0), 0.95) })
	}
	for _, n := range [][2]int{{3, 3}, {6, 9}, {50, 60}} {
		simulate(fmt.Sprint("shift of ", n), shift, func() stats.Estimate { return stats.Compare(skewed(n[0], 0), skewed(n[1], shift), 0.95).Shift })
	}
}

func TestEqualCountsAreRarelyCalledDifferent(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, n := range []int{6, 60} {
		const trials = 2000
		alarms := 0
		for range trials {
			var samples [2][]float64
			for i := range 2 * n {
				samples[i%2] = append(samples[i%2], float64(random.IntN(3))) // nearly all ties
			}
			if stats.Compare(samples[0], samples[1], 0.95).P <= 0.05 {
				alarms++
			}
		}
		if share := float64(alarms) / trials; share > 0.065 || n > 50 && share < 0.035 {
			t.Errorf("n = %d: %.3f of equal pairs differ at the 5%% level", n, share)
		}
	}
}

// withU returns two samples without ties in which the first wins u pairs.
func withU(n, m, u int) (first, second []float64) {
	for i := range n {
		beaten := min(m, u)
		u -= beaten
		first = append(first, float64(beaten)+0.5+float64(i)/1000)
	}
	return first, upTo(m)
}

func TestCompareFollowsTheMannWhitneyTable(t *testing.T) {
	// Two-sided critical values of U at 5%.
	for _, c := range []struct{ n, m, critical int }{{4, 4, 0}, {5, 5, 2}, {6, 6, 5}, {3, 10, 3}, {8, 8, 13}, {5, 10, 8}, {10, 10, 23}, {12, 15, 49}, {20, 20, 127}} {
		for u := c.critical; u <= c.critical+1; u++ {
			first, second := withU(c.n, c.m, u)
			got := stats.Compare(first, second, 0.95)
			significant := u == c.critical
			if got.U != float64(u) || (got.P <= 0.05) != significant || (got.Shift.Lo > 0) != significant {
				t.Errorf("n = %d, m = %d, U = %d: %+v", c.n, c.m, u, got)
			}
		}
	}
}

func TestCompareEqualsCountingEveryPermutation(t *testing.T) {
	sample := rapid.SliceOfN(rapid.Map(rapid.IntRange(-3, 4), func(i int) float64 { return float64(i) / 2 }), 1, 6)
	wins := func(a, b []float64) (u float64) {
		for _, x := range a {
			for _, y := range b {
				if x > y {
					u++
				} else if x == y {
					u += 0.5
				}
			}
		}
		return u
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := sample.Draw(t, "a"), sample.Draw(t, "b")
		pooled, u := slices.Concat(a, b), wins(a, b)
		var below, above, all float64
		for _, chosen := range combin.Combinations(len(pooled), len(a)) {
			var x, y []float64
			for i, value := range pooled {
				if slices.Contains(chosen, i) {
					x = append(x, value)
				} else {
					y = append(y, value)
				}
			}
			if all++; wins(x, y) <= u {
				below++
			}
			if wins(x, y) >= u {
				above++
			}
		}
		var differences []float64
		for _, x := range a {
			for _, y := range b {
				differences = append(differences, y-x)
			}
		}
		got := stats.Compare(a, b, 0.95)
		if want := min(1, 2*min(below, above)/all); got.U != u || !near(got.P, want, 1e-12) || got.Shift.Value != stats.Median(differences, 0.95).Value {
			t.Fatalf("%+v, want U %v, P %v and the median of %v", got, u, want, differences)
		}
		if !slices.Equal(pooled, slices.Concat(a, b)) {
			t.Fatal("Compare changed its arguments")
		}
	})
}

func TestLargeEqualSamplesDoNotDiffer(t *testing.T) {
	zeros := make([]float64, 5000)
	if got := stats.Compare(zeros, zeros, 0.95); got.P != 1 || got.Exact || got.Shift.Lo != 0 || got.Shift.Hi != 0 || math.Signbit(got.Shift.Value) {
		t.Errorf("%+v", got)
	}
}

func TestQuantileIsTheNearestRank(t *testing.T) {
	for _, c := range []struct {
		n       int
		p, want float64
	}{{5, 0, 1}, {5, 0.3, 2}, {5, 0.4, 2}, {5, 0.5, 3}, {5, 1, 5}, {99, 0.99, 99}, {100, 0.99, 99}, {100, 0.07, 7}} {
		if got := stats.Quantile(upTo(c.n), c.p); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestFailureBoundAndTheRunsNeeded(t *testing.T) {
	for n, want := range map[int]float64{0: 1, 1: 0.95, 10: 0.2589, 20: 0.1391, 100: 0.0295} {
		if got := stats.FailureBound(n, 0.95); !near(got, want, 5e-5) {
			t.Errorf("n = %d: %v, want %v", n, got, want)
		}
	}
	got := []int{stats.RunsForBound(0.1, 0.95), stats.RunsForBound(0.05, 0.95), stats.RunsForBound(0.01, 0.95),
		stats.RunsForMedian(0.95), stats.RunsForMedian(0.99), stats.RunsForComparison(0.95), stats.RunsForComparison(0.99)}
	if want := []int{29, 59, 299, 6, 8, 4, 5}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNoSampleGivesNoEstimate(t *testing.T) {
	c := stats.Compare(nil, upTo(3), 0.95)
	if !math.IsNaN(stats.Median(nil, 0.95).Value) || !math.IsNaN(stats.Quantile(nil, 0.5)) || c.P != 1 || !math.IsNaN(c.Shift.Value) {
		t.Error("an empty sample gave a number")
	}
}

func ExampleCompare() {
	before, after := []float64{7, 4, 9, 6, 8, 7}, []float64{0, 0, 1, 0, 0, 0}
	c := stats.Compare(before, after, 0.95)
	fmt.Printf("%v (%v to %v), p = %.3f\n", c.Shift.Value, c.Shift.Lo, c.Shift.Hi, c.P)
	// Output: -7 (-8 to -4), p = 0.002
}
