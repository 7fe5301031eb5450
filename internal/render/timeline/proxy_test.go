package timeline_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestAProxysLastArrivalStandsForTheNodesRules(t *testing.T) {
	header, run := sampletest.Header("shop"), sampletest.Run(0, 3)
	header.Cell.Spec.Workload = &cell.Workload{Via: "ingress/shop"}
	for _, sinceDeletion := range []float64{-500, 300, 870} {
		run.Lines = append(run.Lines, &lines.Arrival{Head: lines.Head{T: *run.Acts.Fault + 2 + sinceDeletion}, Pod: "shop-old"})
	}
	got := strings.Join(timeline.Summary(history.New(header, run), 80), "\n")
	if !regexp.MustCompile(`rules of the proxy .* 870 ms`).MatchString(got) || strings.Contains(got, "rules worker") {
		t.Error(got)
	}
}
