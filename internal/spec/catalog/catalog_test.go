package catalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

func TestSelect(t *testing.T) {
	for pattern, want := range map[string]int{
		"endpoints": 36, "autoscale": 5, "direct": 4, "fleet": 20, "grpc": 21, "kept": 96, "gate": 9, "backlog": 4, "mesh": 16, "cilium": 28,
		"endpoints.*.nftables": 12, "kept.stall.h2c": 3, "kept.stall.h2c.ipvs": 1, "grpc.scale-in": 3,
	} {
		if cells, err := Select(pattern); len(cells) != want {
			t.Errorf("%s: got %d cells and %v, want %d", pattern, len(cells), err, want)
		}
	}
	for pattern, want := range map[string]string{"kept.stal": "did you mean kept.stall?", "[": "catalog` lists them"} {
		if _, err := Select(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}

func TestTheCatalogCoversEveryFaultAndPredictionKind(t *testing.T) {
	cells, err := Select("*")
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, c := range cells {
		p := predict.Derive(c, predict.Facts{})
		seen[c.Spec.Fault.Kind], seen[string(p.Kind)] = true, true
		if strings.Contains(p.Why, "if the outage") || c.Spec.Fault.Kind == "cannot-serve" && p.Kind != cell.Leaves {
			t.Errorf("the fault of %s is too short for its claim: %s", c.Metadata.Name, p.Why)
		}
		unbounded := c.Spec.Calibrates || slices.Contains([]string{"crash", "oom-kill", "cpu-throttle"}, c.Spec.Fault.Kind)
		if p.Kind == cell.Measured && !unbounded {
			t.Errorf("%s tests no claim: %s", c.Metadata.Name, p.Why)
		}
	}
	for _, kind := range faults.Kinds() {
		if !seen[kind.Name] {
			t.Errorf("no cell has the fault %s", kind.Name)
		}
	}
	for _, kind := range cell.PredictionKinds {
		// Keys need a cache of the user's own: examples/cache has those cells.
		if !seen[string(kind)] && kind != cell.Keys {
			t.Errorf("no cell predicts %s", kind)
		}
	}
}
