package timeline

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// eventsIn keeps the events of the lanes whose titles begin so.
func eventsIn(t *Timeline, titles ...string) []string {
	return slices.DeleteFunc(eventsOf(t), func(event string) bool {
		_, rest, _ := strings.Cut(event, " ")
		return !slices.ContainsFunc(titles, func(title string) bool { return strings.HasPrefix(rest, title) })
	})
}

func TestTheLanesOfALoadTellEachChangeOnce(t *testing.T) {
	header, run := sampletest.Header("shop"), sampletest.Run(0, 0)
	header.Cell.Spec.Fault.Kind = "autoscale"
	after := func(ms float64) lines.Head { return lines.Head{T: *run.Acts.Fault + ms} }
	wants := func(ms float64, desired int, reading string) lines.Line {
		return &lines.Autoscaler{Head: after(ms), Current: 1, Desired: desired, Readings: []string{reading}, Able: "able", Limited: "limited"}
	}
	run.Lines = []lines.Line{
		&lines.Load{Head: after(0), Step: 1, Millicores: 500}, &lines.Load{Head: after(900), Step: 2},
		wants(100, 1, "cpu 40%/50%"), wants(200, 1, "cpu 40%/50%"), wants(300, 2, "cpu 90%/50%"),
		&lines.Pod{Head: after(400), Name: "shop-new", Ready: true, Labels: header.Subject.Selector},
	}
	if diff := cmp.Diff([]string{
		"0 load: step 1: cpu=500m",
		"100 autoscaler: cpu 40%/50%; has 1 and wants 1 (able, limited)",
		"300 autoscaler: cpu 90%/50%; has 1 and wants 2 (able, limited)",
		"400 ready replicas: 1 replica ready",
		"900 load: step 2: no load",
	}, eventsIn(New(history.New(header, run)), "load", "autoscaler", "ready")); diff != "" {
		t.Error(diff)
	}
}

func TestTheCacheLaneFollowsTheShareOfMisses(t *testing.T) {
	header, run := sampletest.Header("shop"), sampletest.Run(0, 0)
	header.Cell.Spec.Clients.Protocol = cell.Memcached
	run.Start, run.Requests = *run.Acts.Fault, nil
	for second, misses := range []int{0, 30, 35, 0} {
		for i := range 100 {
			read := lines.Request{Head: lines.Head{T: run.Start + float64(1000*second+10*i)}, Outcome: lines.OK, Cache: lines.CacheHit}
			if i >= 100-misses {
				read.Cache = lines.CacheMiss
			}
			run.Requests = append(run.Requests, read)
		}
	}
	if diff := cmp.Diff([]string{"1700 cache misses: 30% of the reads miss", "3000 cache misses: 0% of the reads miss"}, eventsIn(New(history.New(header, run)), "cache")); diff != "" {
		t.Error(diff)
	}
}
