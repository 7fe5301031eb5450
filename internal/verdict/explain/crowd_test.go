package explain_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// crowd makes up a busy run in which three things go wrong at overlapping times, and returns each failure's true cause by its start.
// api-1 closes while it is routed, api-3 answers errors until 4 s, and the store is away until 2.6 s.
func crowd(seed uint64, perSecond float64) (tiers, map[float64]string) {
	random := rand.New(rand.NewPCG(seed, 2))
	s := newTiers("exec").removes("api-1", 7, "api-2").adds("api-2 api-3")
	s.status(300, "db-0", "MODIFIED", true, true).serves(310, "db", "").serves(2000, "db", "db-0").closes(305, "db-0").listens(1500, "db-0", 8080, true)
	// Each step takes a moment, and now and then waits for a CPU.
	moment := func() float64 {
		if random.IntN(20) == 0 {
			return 5 * random.ExpFloat64()
		}
		return 0.1 + 0.2*random.ExpFloat64()
	}
	truth := map[float64]string{}
	for t := -2000.0; t < 8000; t += random.ExpFloat64() * 1000 / perSecond {
		routed := []string{"api-2", "api-3"}
		if called := t + 1; called < 610 {
			routed[1] = "api-1"
		} else if called < 1607 {
			routed[1] = "api-2"
		}
		front, api := []string{"a", "b"}[random.IntN(2)], routed[random.IntN(2)]
		called := t + moment()
		answered, outcome, end := called+moment(), lines.OK, answers
		switch query := answered + 20*random.Float64(); {
		case api == "api-1" && called > 9:
			outcome, end, truth[t] = lines.Refused, gets502, race
		case api == "api-3" && called < 4000:
			end, truth[t] = gets503, "ready-before-serving"
		case query > 305 && query < 2600:
			store := "db"
			if query < 910 {
				store = "db-0"
			}
			s.calls(query, 0.1, api, store, lines.Refused)
			answered, end, truth[t] = query+1+moment(), gets500, "dependency-away"
		default:
			s.calls(query, 0.3, api, "db-0", lines.OK, reused)
			answered = query + 0.3 + moment()
		}
		s.calls(called, answered-called, front, api, outcome).fresh(t, front, taking(answered+moment()-t, end))
	}
	return s, truth
}

func TestConcurrentRequestsAreToldApartByTheirTiming(t *testing.T) {
	for seed, rate := range []float64{20, 100, 500} {
		s, truth := crowd(uint64(seed), rate)
		right, wrong := 0, map[string]int{}
		for request, cause := range explain.Each(history.New(s.header, s.run)) {
			if cause == truth[request.T] {
				right++
			} else {
				wrong[truth[request.T]+" as "+cause]++
			}
		}
		t.Logf("at %g a second, %d of %d are right: %v", rate, right, len(truth), wrong)
		if 100*right < 99*len(truth) {
			t.Fail()
		}
	}
}

// BenchmarkTiers reports the time for each line of a run in which a third of the requests fail. It must not grow with the rate.
func BenchmarkTiers(b *testing.B) {
	for _, rate := range []float64{100, 1000} {
		s, _ := crowd(0, rate)
		b.Run(fmt.Sprint("rate=", rate), func(b *testing.B) {
			for b.Loop() {
				explain.Run(history.New(s.header, s.run))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*(len(s.run.Lines)+len(s.run.Requests))), "ns/line")
		})
	}
}
