package judgecmd

import (
	"math"
	"strings"
	"testing"

	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

func TestCompareShowsAChangeAndWhatElseDiffers(t *testing.T) {
	t.Chdir(t.TempDir())
	fixed := sample.Header("shop")
	fixed.Cell.Spec.Server.PreStop, fixed.Cell.Spec.Seed, fixed.Cluster.Dataplane = 2*cell.Second, 99, "nftables"
	write(t, "before", recordOf(t, sample.Header("shop"), 4, 5, 6, 8, 9, 10))
	write(t, "after", recordOf(t, fixed, 0, 0, 0, 0, 0, 0))

	o := labjudge(t, nil, "compare", "before", "after").gives(0,
		"before shop fails 6 42 of 2,400 before after shop holds 6 0 of 2,400 after",
		"failed requests 7 [4 to 10 (97%)] 0 [0 to 0 (97%)] -7 [-10 to -4 (96%)] hardly (p=0.002)",
		"time until the listener closed 0.009 s [0.009 to 0.009 s (97%)] 0.009 s [0.009 to 0.009 s (97%)] 0 s [0 to 0 s (96%)] yes (p=1.000)",
		"42 of 2,400 requests failed before, and none of 2,400 after. With 6 runs a side, that is very unlikely to be luck.", "WHAT ELSE DIFFERS BEFORE AFTER server.preStop 0s 2s cluster.dataplane iptables nftables")
	if strings.Contains(o.out, "seed") || strings.Contains(o.out, "rule out") {
		t.Errorf("it says too much:\n%s", o.out)
	}
	labjudge(t, nil, "compare", "-o", "markdown", "before", "after").gives(0, "| server.preStop | 0s | 2s |").isPlainMarkdown()

	var document struct {
		Metrics     []analysis.Metric
		Differences []analysis.Difference
	}
	labjudge(t, nil, "compare", "-o", "json", "after", "before").gives(0).decode(&document)
	// Two of the 924 ways to split twelve runs in half set them wholly apart.
	if m := document.Metrics[0]; !m.Detected || m.Shift.Value != 7 || math.Abs(m.P-2.0/924) > 1e-12 || len(document.Differences) != 2 {
		t.Errorf("%+v", document)
	}
}

func TestCompareSaysWhenItCannotTell(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, failures := range map[string][]int{"one": {4, 9, 5, 7}, "other": {6, 8, 3, 9}, "few": {20, 21, 22}, "fewer": {0, 0, 0}, "void": {-1}} {
		write(t, name, recordOf(t, sample.Header("shop"), failures...))
	}
	labjudge(t, nil, "compare", "one", "other").gives(0, "25 of 1,600 requests failed before, and 26 of 1,600 after. That may well be luck", "have the same settings")
	labjudge(t, nil, "compare", "few", "fewer").gives(0, "63 of 1,200 requests failed before, and none of 1,200 after. 3 runs a side cannot rule out luck. 4 a side can")
	labjudge(t, nil, "compare", "-o", "html", "few", "fewer").gives(0, `<p class="lead">63 of 1,200 requests failed before`, "Before: shop", "After: shop", "<svg")
	labjudge(t, nil, "compare", "one", "one").gives(0, "share 4 runs")
	labjudge(t, nil, "compare", "one", "void").gives(3, "nothing to compare")
	labjudge(t, nil, "compare", "one", ".").gives(2).complains("holds 5 records")
}
