package judge_test

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The reference has no load and no cache.
var ourFormat = []string{record.Format}

// scaled has one ready pod at rest, a load from 0 to 10000 ms, and its end until 20000.
func scaled(s *scene) {
	s.faultKind("autoscale")
	s.pod(-2000, "a").Ready = true
	s.add(&lines.Load{Head: after(0), Step: 1, Millicores: 500})
	s.add(&lines.Load{Head: after(10_000), Step: 2})
}

// follows has pods b and c become ready at one stamp and leave at another.
func (s *scene) follows(ready, deleted float64) {
	for _, name := range []string{"b", "c"} {
		s.pod(ready, name).Ready = true
		leaving := s.pod(deleted, name)
		leaving.Ready, leaving.Deleting = true, true
	}
}

func TestScales(t *testing.T) {
	p := cell.Prediction{Kind: cell.Scales, Failures: &cell.Prediction{Kind: cell.None}, Counts: []cell.Count{
		{Step: 1, Reaches: 3, Band: band(0, 4), Stays: &cell.Range{Min: 3, Max: 3}, For: 5},
		{Step: 2, Reaches: 1, Band: band(2, 6)},
	}}
	checkExamplesIn(t, ourFormat, p, scaled, []example{
		{"out and in", func(s *scene) { s.follows(3000, 13_000) }, "agrees 3", "", `{"step":2,"from":3,"least":1,"most":3,"reached":3}`},
		{"out too late", func(s *scene) { s.follows(4500, 13_000) }, "disagrees 4.5", "reached 3 after 4.5", ""},
		{"in too soon", func(s *scene) { s.follows(3000, 11_000) }, "disagrees 3", "step 2 the count reached 1 after 1", ""},
		{"a dip under load", func(s *scene) {
			s.follows(3000, 13_000)
			s.pod(6000, "b")
			s.pod(7000, "b").Ready = true
		}, "disagrees 3", "the count was 2 after 6", ""},
		{"too many", func(s *scene) { s.follows(3000, 13_000); s.pod(4000, "d").Ready = true; s.pod(9000, "d") }, "disagrees 3", "the count was 4", ""},
		{"another workload's pod", func(s *scene) {
			s.follows(3000, 13_000)
			other := s.pod(4000, "d")
			other.Ready, other.Labels = true, nil
		}, "agrees 3", "", ""},
		{"a failure on the way in", func(s *scene) { s.follows(3000, 13_000); s.refuse(13_100) }, "disagrees 3", "1 request", ""},
		{"never out", func(s *scene) {
			s.add(&lines.Autoscaler{Head: after(500), Desired: 1, Readings: []string{"queue 40/50"}, Able: "ReadyForNewScale", Limited: "DesiredWithinRange"})
		}, "disagrees 0", "did not reach 3 in 10 s: the autoscaler read queue 40/50, and wanted 1", ""},
		{"no metrics", func(s *scene) { s.add(&lines.Autoscaler{Head: after(500), Active: "FailedGetResourceMetric"}) },
			"disagrees 0", "no reading (FailedGetResourceMetric)", ""},
	})
}

func TestARunnerIsToldHowLongToKeepALoad(t *testing.T) {
	claim := cell.Count{Step: 1, Reaches: 3, Band: band(0, 4), Stays: &cell.Range{Min: 3, Max: 3}, For: 5}
	s := newScene(&cell.Prediction{Kind: cell.Scales, Counts: []cell.Count{claim}})
	scaled(s)
	if followed, decided := judge.NewSearch(history.New(s.Header, s.Run)).Followed(1); followed != after(4000).T+judge.Noise || decided != followed {
		t.Errorf("with no new pod it waits until %v and %v, want the band's end", followed, decided)
	}
	s.follows(3000, 13_000)
	if followed, decided := judge.NewSearch(history.New(s.Header, s.Run)).Followed(1); followed != after(3000).T || decided != after(8000).T {
		t.Errorf("it waits until %v and %v, want the count and its stay", followed, decided)
	}
}

func TestALoadThatScaledNothingTestsNoClaimAboutRequests(t *testing.T) {
	s := newScene(&cell.Prediction{Kind: cell.None})
	scaled(s)
	if void := judge.Assess(history.New(s.Header, s.Run)).Void; !strings.Contains(void, "never changed") {
		t.Errorf("void: %q", void)
	}
	if s.follows(3000, 13_000); !judge.Assess(history.New(s.Header, s.Run)).Counted() {
		t.Error("a run that scaled does not count")
	}
}

func TestKeys(t *testing.T) {
	cache := func(s *scene) {
		s.Cell.Spec.Clients.Protocol = cell.Memcached
		for _, result := range []lines.CacheResult{lines.CacheHit, lines.CacheMiss, lines.CacheMiss, lines.CacheStored} {
			s.call(100, "n1", lines.OK, 0).Cache = result
		}
	}
	loses := func(keys int) func(*scene) {
		return func(s *scene) {
			s.add(&lines.Keys{Head: after(19_000), Total: 300, Lost: keys, Held: map[string]int{"b": 300 - keys}})
		}
	}
	p := cell.Prediction{Kind: cell.Keys, Lost: &cell.Range{Min: 73, Max: 127}, Failures: &cell.Prediction{Kind: cell.None}}
	checkExamplesIn(t, ourFormat, p, cache, []example{
		{"a third, and misses are no failures", loses(100), "agrees 100", "", `"hits":1,"misses":2,"keys":300,"lost":100,"held":{"b":200}`},
		{"too many", loses(128), "disagrees 128", "lost 128 of its 300 keys", ""},
		{"too few", loses(72), "disagrees 72", "not 73 to 127 keys", ""},
	})
}
