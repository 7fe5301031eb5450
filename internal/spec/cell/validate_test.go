package cell_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

func TestEveryFaultHasAValidDefaultCell(t *testing.T) {
	for _, kind := range faults.Kinds() {
		c := cell.ForFault(faults.Spec{Kind: kind.Name})
		if err := c.Validate(); err != nil {
			t.Errorf("%s: %v", kind.Name, err)
		}
		subject := faults.Subject{Kind: "Deployment", BuiltIn: true, Replicas: c.Spec.Server.Replicas,
			Dependency: c.Spec.Server.Redis != nil, Kept: c.Spec.Clients.Kept() > 0}
		if _, err := faults.NewPlan(c.Spec.Fault, subject); err != nil {
			t.Errorf("%s: %v", kind.Name, err)
		}
	}
}

func TestValidateNamesEveryMistake(t *testing.T) {
	tests := map[string]struct {
		spoil func(*cell.Spec)
		paths []string
	}{
		"several at once": {func(s *cell.Spec) {
			s.Server.Replicas, s.Server.Grace, s.Clients.Rate, s.Runs = 0, 1500*cell.Millisecond, math.NaN(), 0
		}, []string{"spec.server.replicas", "spec.server.grace", "spec.clients.rate", "spec.runs"}},
		"settings of another fault": {func(s *cell.Spec) { s.Fault.Duration, s.Fault.CPUQuota = cell.Second, cell.Second },
			[]string{"spec.fault.duration", "spec.fault.cpuQuota"}},
		"unknown party":  {func(s *cell.Spec) { s.Fault = faults.Spec{Kind: "rst", Of: "moon"} }, []string{"spec.fault.of"}},
		"no dependency":  {func(s *cell.Spec) { s.Fault.Kind = "rst" }, []string{"spec.server.redis"}},
		"nothing kept":   {func(s *cell.Spec) { s.Fault.Kind = "idle" }, []string{"spec.clients.connections"}},
		"two subjects":   {func(s *cell.Spec) { s.Workload = &cell.Workload{Ref: "deploy/shop"} }, []string{"spec.server"}},
		"header smuggle": {func(s *cell.Spec) { s.Clients.Headers = []string{"A: b\r\nC: d"} }, []string{"spec.clients.headers"}},
		"prediction": {func(s *cell.Spec) {
			s.Expect = &cell.Prediction{Kind: cell.Leaves, Certain: true, Failures: &cell.Prediction{
				Kind: cell.Window, Start: &cell.Edge{From: "dawn", Band: cell.Band{Lo: 2, Hi: 1}}}}
		}, []string{"spec.expect.certain", "spec.expect.band", "spec.expect.failures.start.from", "spec.expect.failures.start.band"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			c := cell.ForFault(faults.Spec{Kind: "pod-deletion"})
			test.spoil(&c.Spec)
			var mistakes cell.Mistakes
			errors.As(c.Validate(), &mistakes)
			var paths []string
			for _, mistake := range mistakes {
				paths = append(paths, mistake.Path)
			}
			if !slices.Equal(paths, test.paths) {
				t.Errorf("mistakes at %v, want %v:\n%v", paths, test.paths, mistakes)
			}
		})
	}
}
