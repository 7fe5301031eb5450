package explain_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Lines reach a record in batches from several sources, so their order in the file means nothing.
func TestTheOrderOfLinesDoesNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, s := range scenarios() {
		want, all := explain.Run(history.New(s.stage.header, s.stage.run)), s.stage.run.Lines
		for range 10 {
			random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			if got := explain.Run(history.New(s.stage.header, s.stage.run)); !reflect.DeepEqual(got, want) {
				t.Fatalf("%s: got %+v, want %+v", s.name, got, want)
			}
		}
	}
}

// The runs here are made of pieces of several scenarios, and so tell stories that no cluster would.
func TestEveryFailureGetsOneCauseInWordsWhateverTheRecordHolds(t *testing.T) {
	all := scenarios()
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		base := all[random.IntN(len(all))].stage
		run := *base.run
		run.Lines, run.Requests = nil, nil
		for range 1 + random.IntN(4) {
			other := all[random.IntN(len(all))].stage.run
			run.Lines = append(run.Lines, slices.DeleteFunc(slices.Clone(other.Lines), func(lines.Line) bool { return random.IntN(5) == 0 })...)
			run.Requests = append(run.Requests, other.Requests...)
		}
		var summary explain.Summary
		summary.Add(explain.Run(history.New(base.header, &run)))
		counted, each, failures := map[string]int{}, map[string]int{}, 0
		for _, cause := range summary.Causes() {
			counted[cause.Name] += cause.Failures
			failures += cause.Failures
		}
		for _, name := range explain.Each(history.New(base.header, &run)) {
			each[name]++
		}
		if want := len(slices.DeleteFunc(slices.Clone(run.Requests), func(r lines.Request) bool { return r.Outcome == lines.OK })); failures != want || !maps.Equal(counted, each) {
			t.Fatalf("seed %d: %d failures have the causes %v, and one by one %v", seed, want, counted, each)
		}
		// A stamp of something that never happened has 309 digits.
		if text := fmt.Sprint(summary.Causes(), summary.Warnings()); strings.Contains(text, "1797693") || strings.Contains(text, "%!") || strings.Contains(text, "Inf ") {
			t.Fatalf("seed %d: %s", seed, text)
		}
	}
}

func TestTheManualListsEveryCause(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/causes.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range explain.Names() {
		if !strings.Contains(string(manual), "| `"+name+"` |") {
			t.Errorf("docs/causes.md has no row for %s", name)
		}
	}
}

// BenchmarkRun reports the time for each request. It must not grow with the size of the run.
func BenchmarkRun(b *testing.B) {
	for _, named := range []string{"a", ""} {
		for _, size := range []int{9_000, 90_000} {
			s := deletion().stops(7)
			for i := range size {
				if share := float64(i) / float64(size); i%3 == 0 {
					s.fresh(10+590*share, named, isRefused)
				} else {
					s.fresh(90_000*share, "b", answers)
				}
			}
			b.Run(fmt.Sprintf("conntrack=%t/requests=%d", named != "", size), func(b *testing.B) {
				for b.Loop() {
					explain.Run(history.New(s.header, s.run))
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/request")
			})
		}
	}
}
