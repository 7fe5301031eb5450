package judge

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// balancedBySidecars reports whether a run of ours had a pod picked for each request, and not for each connection.
func (s *Search) balancedBySidecars() bool {
	return !s.header.Policy.Lenient && len(s.service.Sidecars) > 0
}

func inspectSidecars(s *Search) finding {
	for _, failure := range all[*lines.ProxyFailure](s) {
		readings := s.service.Sidecars[failure.Node]
		if failure.What == "hosts" && failure.T <= s.run.End && (len(readings) == 0 || readings[len(readings)-1].T < failure.T) {
			return finding{flaw: fmt.Sprintf("reading the sidecar of %s failed (%s), and no good reading followed", failure.Pod, failure.Why)}
		}
	}
	return finding{}
}
