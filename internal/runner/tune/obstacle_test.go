package tune

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func TestWhatLintKnowsEndsOrQualifiesTheTuning(t *testing.T) {
	for _, c := range []struct {
		rule, stateful, fault string
		replicas              int
		obstacle, note        string
	}{
		{"routes-to-unready", "", "pod-deletion", 2, "Problem. Fix.", ""},
		{"local-without-surge", "", "rolling-update", 2, "Problem. Fix.", ""},
		{"no-readiness-probe", "", "rolling-update", 2, "", "no sleep mends. Problem. Fix."},
		{"stops-while-routed", "", "rolling-update", 2, "", ""},
		{"single-replica", "it is a store", "pod-deletion", 1, "no simple fix: it is a store", ""},
	} {
		w := &workload.Workload{Controller: workload.Controller{Kind: workload.StatefulSet, Replicas: c.replicas}}
		w.Linted.Stateful, w.Linted.Findings = c.stateful, []record.Finding{{Rule: c.rule, Problem: "Problem.", Fix: "Fix."}}
		experiment := cell.New("tune")
		experiment.Spec.Fault.Kind = c.fault
		obstacle, notes := weigh(w, nil, experiment)
		for _, pair := range [][2]string{{obstacle, c.obstacle}, {strings.Join(notes, " "), c.note}} {
			if got, want := pair[0], pair[1]; !strings.Contains(got, want) || (got == "") != (want == "") || strings.Contains(got, "two or more") {
				t.Errorf("%s: got %q, want %q", c.rule, got, want)
			}
		}
	}
}
