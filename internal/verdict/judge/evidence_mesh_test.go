package judge

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestASidecarThatWentUnreadVoidsTheRun(t *testing.T) {
	reading := func(stamp float64) lines.Line {
		return &lines.Hosts{Rules: lines.Rules{Head: lines.Head{T: stamp}, Node: "w1"}}
	}
	failure := func(what string) lines.Line {
		return &lines.ProxyFailure{Head: lines.Head{T: 20}, Pod: "client-0", Node: "w1", What: what, Why: "refused"}
	}
	for _, test := range []struct {
		lines []lines.Line
		void  bool
	}{
		{[]lines.Line{reading(10), failure("hosts")}, true},
		{[]lines.Line{reading(10), failure("hosts"), reading(30)}, false},
		{[]lines.Line{reading(10), failure("listeners")}, false},
	} {
		run := &record.Run{Closing: record.Closing{End: 100}, Lines: test.lines}
		if got := inspectSidecars(NewSearch(history.New(&record.Header{Cell: cell.New("mesh")}, run))).flaw; strings.Contains(got, "client-0 failed (refused)") != test.void {
			t.Errorf("got %q, want void: %t", got, test.void)
		}
	}
}
