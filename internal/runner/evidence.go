package runner

import (
	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

// trafficNeeds names the evidence that the clients' way to the pods adds to the fault's own.
func (e *Experiment) trafficNeeds() []string {
	switch {
	case e.streams() && e.graceful():
		return []string{streamEnded}
	case e.route != nil && !e.streams(): // a quiet stream sends nothing
		return []string{proxyReached}
	}
	return nil
}

// concludeTraffic adds the lines that take several sources to tell, once a run has been observed.
func (e *Experiment) concludeTraffic(closing record.Closing) {
	run := e.feed.soFar(closing)
	for _, need := range e.trafficNeeds() {
		if need == streamEnded {
			e.feed.emit(streamEvidence(run))
		} else {
			e.feed.emit(proxyEvidence(run))
		}
	}
	for _, failure := range killedStreams(run, e.session.about.Missing["signals"] == "") {
		e.feed.emit(failure)
	}
}
