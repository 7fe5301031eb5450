package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var silentPod = cause{
	name:     "silent-pod",
	summary:  "the pod's packets were dropped, and traffic was still routed to it",
	symptoms: unanswered,
	// A mesh's proxy that gives up on the pod closes the client's connection.
	fits: func(f *failure) bool { return (f.is(silent) || f.mesh() != "") && f.suffered(faults.OpDrop) != nil },
	evidence: func(f *failure) string {
		dropped := f.suffered(faults.OpDrop)
		return clauses(fmt.Sprintf("the packets between the clients and %s were dropped %s", f.pod.Name, lasted(dropped)), f.removal(dropped.From))
	},
	fix: inCaller("the kubelet's probes take another path and still pass, so only the client can help: a short connect timeout, a deadline, " +
		"PINGs on HTTP/2, and a retry on a new connection"),
}
