package judgecmd

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestRecordsThatOnceGotAWrongVerdict(t *testing.T) {
	for name, c := range map[string]struct {
		status      int
		says, never string
	}{
		"silent-clients":     {3, "early, which could hide failures", "HOLDS"},
		"run0-six-times":     {3, "it is a copy of run 1", "97%"},
		"cut-in-failing-run": {1, "71 failed in run 4", "HOLDS"},
		"outcome-status-503": {1, "4 failed in run 1", "HOLDS"},
		"hog-false-fail":     {3, "control plane was starved of CPU", "restart"},
		"starved-server":     {3, "clients were starved of CPU", "FAILS"},
	} {
		t.Run(name, func(t *testing.T) {
			path := "../../verdict/analysis/testdata/" + name + ".jsonl.zst"
			for _, line := range []string{"", "explain", "--gate"} {
				if o := labjudge(t, nil, append(strings.Fields(line), path)...).gives(c.status, c.says); strings.Contains(o.out, c.never) {
					t.Errorf("%q says %q:\n%s", line, c.never, o.out)
				}
			}
		})
	}
}

func TestAVoidRunWhoseLossWasPredictedLeavesTheVerdictToItsRepeat(t *testing.T) {
	labjudge(t, nil, "../../verdict/analysis/testdata/starved-stall.jsonl.zst").gives(0, "clients were starved of CPU")
}

func TestAWorkloadThatDoesNotRecoverFailsAndIsToldFirst(t *testing.T) {
	for name, change := range map[string]func(*record.Header, *record.Run){
		"no request failed": func(*record.Header, *record.Run) {},
		"no limit was set":  func(h *record.Header, _ *record.Run) { h.Cell.Spec.Expect.Kind = cell.Measured },
		"in a warm-up":      func(_ *record.Header, r *record.Run) { r.Warmup = true },
		"the lab gave up":   func(h *record.Header, _ *record.Run) { h.Cell.Spec.Runs = 11 },
		"by the first release's note": func(_ *record.Header, r *record.Run) {
			r.Unrecovered, r.Notes = nil, []string{"the workload did not come to rest within 5m0s: 1 of 2 replicas are ready"}
			r.Lines = r.Lines[:len(r.Lines)-1]
			for _, replica := range r.Replicas {
				r.Lines = append(r.Lines, &lines.Pod{Name: replica.Pod, Labels: map[string]string{"app": "shop"}, Ready: true})
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			header, run := sample.Header("shop"), sample.Run(1, 0)
			run.Unrecovered = &record.Unrecovered{What: "1 of 2 replicas are ready", Since: *run.Acts.Fault + 500}
			change(header, run)
			data := recordtest.Encode(t, record.Format, header, sample.Run(0, 0), run)
			for _, line := range []string{"-", "explain -", "-o markdown -"} {
				o := labjudge(t, data, strings.Fields(line)...).gives(1, "1 of 2 replicas are ready", "since")
				if first, _, _ := strings.Cut(o.out, "\n\n"); !strings.Contains(first, "did not recover") {
					t.Errorf("%q begins with %q", line, first)
				}
			}
			labjudge(t, data, "-o", "json", "-").gives(1, `"unrecovered": [ { "run":`)
		})
	}
}

func TestARepeatDoesNotWashOutAVoidRunsFailures(t *testing.T) {
	for name, c := range map[string]struct {
		spoil  func(*record.Header, *record.Run)
		status int
	}{
		"the fault left no evidence": {func(_ *record.Header, r *record.Run) { r.Needs = []string{"deleted"} }, 1},
		"the lab broke down":         {func(_ *record.Header, r *record.Run) { r.Void = new("the watcher was lost") }, 3},
		"they are within the limit":  {func(h *record.Header, r *record.Run) { r.Void, h.Cell.Spec.Expect.MaxFailures = new("lost"), 5 }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			header, void := sample.Header("shop"), sample.Run(0, 5)
			c.spoil(header, void)
			data := recordtest.Encode(t, record.Format, header, void, sample.Run(1, 0), sample.Run(2, 0))
			labjudge(t, data, "-").gives(c.status, "not counted had 5 failed requests")
		})
	}
}
