package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var silentNode = cause{
	name:     "silent-node",
	summary:  "a node went silent, and traffic was still routed to its pod",
	symptoms: silent,
	fits:     func(f *failure) bool { return f.nodeLost() != nil },
	evidence: func(f *failure) string {
		lost, noticed := f.nodeLost(), ""
		if notReady := f.run.Node(f.pod.Node).NotReady.During(lost.From, lost.To); notReady != nil && notReady != lost {
			noticed = "Kubernetes marked the node not ready after " + length(notReady.From-lost.From)
		}
		return clauses(fmt.Sprintf("%s, the node of %s, was cut off %s", f.pod.Node, f.pod.Name, lasted(lost)), noticed, f.removal(lost.From))
	},
	fix: inCaller("give clients a short connect timeout, a deadline, and a retry on a new connection. No probe helps, since the kubelet is lost too: " +
		"the pod leaves only after the controller manager's node-monitor-grace-period"),
}

// nodeLost returns the time in which the pod's node could not be reached, if the request met it.
func (f *failure) nodeLost() *span {
	if f.pod.Node == f.Node {
		return nil
	}
	if cut := f.harmed(harm{Op: faults.OpIsolate, Node: f.pod.Node}); cut != nil {
		return cut
	}
	return f.run.Node(f.pod.Node).NotReady.During(f.began, f.end)
}
