package judge

import (
	"strings"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// inspectEarlyEnd reads an agent's own word that a harm ended before its time. No step of the
// plan hears of that for a harm that outlasts the run, as the clients' tcp_retries2 does.
func inspectEarlyEnd(s *Search) finding {
	for _, line := range all[*lines.Evidence](s) {
		if harm, is := strings.CutSuffix(line.What, " lasted as ordered"); is && !line.Seen {
			return finding{flaw: "the fault (" + harm + ") ended early: " + line.Detail}
		}
	}
	return finding{}
}
