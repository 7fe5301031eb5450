package judge

import (
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func staysKind() kind {
	return kind{check: checkStays, measure: failedRequests,
		claim: func(*cell.Prediction) string { return "every replica to stay in the Service" }}
}

func checkStays(t *trial, _ *cell.Prediction) error {
	fault := t.run.Acts.Fault
	if fault == nil {
		return missing(cell.FromFault)
	}
	for _, replica := range t.run.Replicas {
		if drop := upTo(t.SliceDrop(replica.IP, *fault), t.run.End); drop != nil {
			t.problem("pod %s left the Service %s after the fault", replica.Pod, t.since(fault, drop))
		}
	}
	refused := filter(t.failures, func(r *lines.Request) bool { return r.Outcome == lines.Refused && r.T >= *fault })
	if len(refused) > 0 {
		t.problem("the Service refused %s after the fault, as it does when a pod is gone", words.Plural(len(refused), "request"))
	}
	t.count(len(t.failures))
	return nil
}
