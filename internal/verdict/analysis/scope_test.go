package analysis

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

func TestAResultSaysWhatItsRunsLeftOut(t *testing.T) {
	for name, c := range map[string]struct {
		drain   *record.Drain
		outside []string
		status  int
		want    string
	}{
		"stayed":   {&record.Drain{Node: "w1", Stayed: []string{"redis-0"}}, nil, StatusOK, "stayed on the drained node: redis-0. A real drain"},
		"unplaced": {&record.Drain{Node: "w1", Unplaced: []string{"redis-0"}}, nil, StatusOK, "only after the uncordon: redis-0"},
		"blocked":  {&record.Drain{Node: "w1", Blocked: "pod redis-0 may not be evicted"}, nil, StatusFails, "node w1 is blocked, and kubectl drain would hang: pod redis-0"},
		"outside":  {nil, []string{"deploy/mailer"}, StatusOK, "also changed deploy/mailer"},
	} {
		g := newGated()
		g.last().Drain, g.last().Outside = c.drain, c.outside
		r := g.result(t)
		if said := r.Verdict.Why + strings.Join(r.Warnings, "\n"); r.Status() != c.status || !strings.Contains(said, c.want) {
			t.Errorf("%s: status %d: %s", name, r.Status(), said)
		}
	}
}
