package inject

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// BenchmarkDropInEightPods measures how nearly at one instant the pods change,
// against the whole order, over which they would spread if rules acted as they were added.
func BenchmarkDropInEightPods(b *testing.B) {
	r := newRig(b)
	fault := wire.NodeFault{Op: wire.OpDrop, Peers: []string{"10.99.200.2"}, For: 20 * cell.Millisecond}
	for i := range 8 {
		fault.Containers = append(fault.Containers, r.pod(fmt.Sprint(i)).app)
	}
	var orders, commits, lateness []float64
	for b.Loop() {
		ordered := clock.Now()
		applied := r.inject(fault)
		r.awaitWhole()
		orders, commits = append(orders, applied.End-ordered), append(commits, applied.End-applied.Start)
		lateness = append(lateness, r.undo(wire.OpDrop).Span.End-applied.Start-clock.Millis(fault.For.Std()))
	}
	median := func(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
	b.ReportMetric(median(orders), "order-ms")
	b.ReportMetric(median(commits), "commit-ms")
	b.ReportMetric(median(commits)/median(orders), "commit/order")
	b.ReportMetric(median(lateness), "undo-late-ms")
}
