package lab

import (
	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

// trafficNeeds names the evidence that the clients' way to the pods adds to the fault's own.
func (e *Experiment) trafficNeeds() []string {
	if e.route != nil {
		return []string{proxyReached}
	}
	return nil
}

// emitTrafficEvidence follows the observation of a run.
func (e *Experiment) emitTrafficEvidence(closing record.Closing) {
	if e.route != nil {
		e.feed.emit(proxyEvidence(e.feed.soFar(closing)))
	}
}
