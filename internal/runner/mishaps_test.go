package runner

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

var seeds = flag.Uint64("seeds", 200, "how many seeds TestABrokenLabNeverGivesAFalseVerdict tries")

// mishaps are what can happen to a part of the lab.
var mishaps = []struct {
	name   string
	befall func(*part)
	// grave says that the lab may end with no verdict. After any other it must recover.
	grave bool
}{
	{"is deleted", (*part).deletePod, false},
	{"restarts", func(p *part) { p.restart(p.between(50*time.Millisecond, 12*time.Second)) }, false},
	{"stalls for a while", func(p *part) { p.stall(p.between(200*time.Millisecond, 20*time.Second)) }, false},
	{"stalls for good", func(p *part) { p.stall(time.Hour) }, false},
	{"is cut off", func(p *part) {
		for _, cut := range p.labd.cuts {
			cut()
		}
	}, false},
	{"loses lines", func(p *part) { p.mangleBatch(func([]byte) []byte { return nil }) }, false},
	{"repeats lines", func(p *part) { p.mangleBatch(func(batch []byte) []byte { return bytes.Repeat(batch, 2) }) }, false},
	{"answers but sees nothing", func(p *part) { p.labd.deaf = true }, true},
	{"finds the API server stalled", func(p *part) { p.apiStalledUntil = time.Now().Add(p.between(time.Second, 15*time.Second)) }, true},
}

// plotMishap has something befall a random part at a random instant, from the first traffic until about the end of an undisturbed cell.
func (s *sim) plotMishap(runs int) (story string, grave bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	role := []string{labparts.RoleWatcher, labparts.RoleAgent, labparts.RoleClient}[s.random.IntN(3)]
	node, mishap := simNodes[s.random.IntN(len(simNodes))], mishaps[s.random.IntN(len(mishaps))]
	if role == labparts.RoleWatcher {
		node = simNodes[0]
	}
	at := s.between(200*time.Millisecond, time.Duration(3+5*runs)*time.Second)
	s.after(at, func() {
		if p := s.partOn(role, node); p != nil && p.labd != nil {
			mishap.befall(p)
		}
	})
	return fmt.Sprintf("the %s on %s %s after %s", role, node, mishap.name, at), mishap.grave
}

var failedRequest = regexp.MustCompile(`"o":"(refused|503)"`)

// TestABrokenLabNeverGivesAFalseVerdict breaks the lab at a random instant, in runs whose truth is known.
func TestABrokenLabNeverGivesAFalseVerdict(t *testing.T) {
	conducts := []conduct{sound, lossy, sound, lossyOnce, neverReady, sound, staysBroken}
	counts := map[string]int{}
	tried := []uint64{1759, 6508} // a watcher that goes deaf while a pod stops
	for seed := range *seeds {
		tried = append(tried, seed)
	}
	for _, seed := range slices.Compact(slices.Sorted(slices.Values(tried))) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				truth := conducts[seed%uint64(len(conducts))]
				counts[fmt.Sprintf("%s: status %d:", truth, breakTheLab(t, seed, truth))]++
			})
		})
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Log(what, counts[what])
	}
}

func breakTheLab(t *testing.T, seed uint64, truth conduct) (status int) {
	s, c := newSim(t, seed, truth), shopCell([]string{"pod-deletion", "rolling-update"}[seed%2], 1+int(seed/2%2))
	c.Spec.Seed, c.Spec.Workload.ReadyTimeout = int64(seed+1), 10*cell.Second
	story, grave := s.plotMishap(c.Spec.Runs)
	if seed%5 == 0 { // the second may come while the lab recovers from the first
		second, alsoGrave := s.plotMishap(c.Spec.Runs + 2)
		story, grave = story+" and "+second, grave || alsoGrave
	}

	const hang = 3 * time.Minute
	ctx, cancel := context.WithTimeout(t.Context(), hang)
	defer cancel()
	result, err := s.run(ctx, c)
	status = statusOf(result, err)
	written, _ := os.ReadFile(s.record)
	// The record is judged again later, with no word of the command's error.
	gave := func(want int) bool { return status == want || result != nil && statusOf(result, nil) == want }

	var wrong string
	switch {
	case ctx.Err() != nil:
		wrong = "it hung"
	case gave(analysis.StatusOK) && (truth != sound && truth != lossyOnce || failedRequest.Match(written)):
		wrong = "a false pass"
	case gave(analysis.StatusFails) && truth == sound:
		wrong = "a false failure"
	case !grave && (truth == sound && status != analysis.StatusOK || truth == lossy && status != analysis.StatusFails):
		wrong = "the lab did not recover"
	case s.longestSilence() > 20*time.Second:
		wrong = fmt.Sprint("it was silent for ", s.longestSilence())
	default:
		return status
	}
	t.Errorf("%s: %s of a workload that is %s gave status %d (%v), when %s\n%s", wrong, c.Spec.Fault.Kind, truth, status, err, story, s.transcript())
	return status
}

func TestAWorkloadThatDoesNotRecoverFailsAndEndsTheCell(t *testing.T) {
	for _, c := range []struct {
		conduct      conduct
		kind         string
		readyTimeout cell.Duration
		what         string
		least, most  time.Duration
	}{
		{neverReady, "pod-deletion", 0, "pod shop-3 is not ready", 90 * time.Second, 2 * time.Minute},
		{neverReady, "rolling-update", 0, "pod shop-3 is not ready", 90 * time.Second, 130 * time.Second},
		{neverReady, "rolling-update", 20 * cell.Second, "pod shop-3 is not ready", 20 * time.Second, 70 * time.Second},
		{staysBroken, "pod-deletion", 0, "requests still fail (503)", time.Minute, 90 * time.Second},
		{staysBroken, "pod-deletion", 100 * cell.Second, "requests still fail (503)", 100 * time.Second, 135 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, asked := newSim(t, 1, c.conduct), shopCell(c.kind, 3)
			asked.Spec.Workload.ReadyTimeout, asked.Spec.Clients.Rate = c.readyTimeout, 2
			status := statusOf(s.run(t.Context(), asked))
			if took := time.Since(s.began); status != analysis.StatusFails || took < c.least || took > c.most || s.longestSilence() > 16*time.Second {
				t.Errorf("%+v: the status is %d after %s\n%s", c, status, took, s.transcript())
			}
			s.wantSaid("deploy/shop did not recover: "+c.what, "waiting up to ")
		})
	}
}
