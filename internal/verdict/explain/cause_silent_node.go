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
		if notReady := f.node(f.pod.node).notReady.during(lost.from, lost.to); notReady != nil && notReady != lost {
			noticed = "Kubernetes marked the node not ready after " + length(notReady.from-lost.from)
		}
		return clauses(fmt.Sprintf("%s, the node of %s, was cut off %s", f.pod.node, f.pod.name, lasted(lost)), noticed, f.removal(lost.from))
	},
	fix: always("give clients a short connect timeout, a deadline, and a retry on a new connection. No probe helps, since the kubelet is lost too: " +
		"the pod leaves only after the controller manager's node-monitor-grace-period"),
}

// nodeLost returns the time in which the pod's node could not be reached, if the request met it.
func (f *failure) nodeLost() *span {
	if f.pod.node == f.Node {
		return nil
	}
	if cut := f.harmed(harm{op: faults.OpIsolate, node: f.pod.node}); cut != nil {
		return cut
	}
	if n := f.nodes[f.pod.node]; n != nil {
		return n.notReady.during(f.began, f.end)
	}
	return nil
}
