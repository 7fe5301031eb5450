package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var connectionsReset = cause{
	name:     "reset-by-network",
	summary:  "the network reset the connections to a pod that was still routed",
	symptoms: refused | broken,
	fits:     func(f *failure) bool { return f.suffered(faults.OpReset) != nil },
	evidence: func(f *failure) string {
		resets := f.suffered(faults.OpReset)
		return clauses(fmt.Sprintf("the clients' packets to %s were answered with resets %s", f.pod.Name, lasted(resets)), f.removal(resets.From))
	},
	fix: inCaller("retry on a new connection. That is safe for any request whose connect failed, and otherwise for idempotent ones"),
}
