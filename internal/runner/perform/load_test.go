package perform

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestALoadIsEvidentWithinATenthOfWhatWasAsked(t *testing.T) {
	// One pod runs throughout and one from halfway, after a second that is not weighed.
	usages := func(first, second float64) []*lines.Usage {
		all := []*lines.Usage{{Head: lines.Head{T: 0}, Duration: 1000, Millicores: 9000}}
		for at := 1000.0; at <= 4000; at += 1000 {
			all = append(all, &lines.Usage{Head: lines.Head{T: at}, Duration: 1000, Millicores: first, Mebibytes: first})
			if at > 2000 {
				all = append(all, &lines.Usage{Head: lines.Head{T: at}, Duration: 1000, Millicores: second, Mebibytes: second})
			}
		}
		return all
	}
	for _, c := range []struct {
		asked         faults.Load
		first, second float64
		missing       bool
		want          string
	}{
		{faults.Load{CPU: 500}, 400, 200, false, "used 500m of CPU"},
		{faults.Load{CPU: 500}, 451, 0, false, "451m"},
		{faults.Load{CPU: 500}, 449, 0, true, "short of CPU"},
		{faults.Load{CPU: 500}, 500, 104, true, "lower the rate"},
		{faults.Load{Memory: 500}, 600, 0, false, "600Mi"},
		{faults.Load{Memory: 500}, 400, 0, true, "400Mi"},
		{faults.Load{Rate: 500}, 40, 0, false, "rate=500"},
	} {
		if got := weighLoad(c.asked, usages(c.first, c.second), 0, 4000); got.missing != c.missing || !strings.Contains(got.detail, c.want) {
			t.Errorf("%s: got %+v, want %q", c.asked, got, c.want)
		}
	}
}

func TestAnAutoscalerHasSettledOnceNothingButTheLoadCanMoveIt(t *testing.T) {
	const valid = "ValidMetricFound"
	for hpa, want := range map[*lines.Autoscaler]string{
		nil:                                     "has not looked",
		{Active: "FailedGetResourceMetric"}:     "no reading",
		{Active: valid, Current: 3, Desired: 1}: "from 3 to 1",
		{Active: valid, Current: 3, Desired: 3, Able: "ScaleDownStabilized"}: "window",
		{Active: valid, Current: 1, Desired: 1, Able: "ScaleDownStabilized"}: "",
		{Active: valid, Current: 2, Desired: 2, Able: "ReadyForNewScale"}:    "",
	} {
		if got := unsettled(hpa, 1); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%+v: got %q, want %q", hpa, got, want)
		}
	}
}
