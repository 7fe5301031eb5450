package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var stalledPod = cause{
	name:    "stalled-pod",
	summary: "the pod was stalled and silent, and traffic was still routed to it",
	// A proxy in the pod can answer for a container that is stalled.
	symptoms: silent | answered,
	fits:     func(f *failure) bool { return f.suffered(faults.OpStall) != nil },
	evidence: func(f *failure) string {
		stall := f.suffered(faults.OpStall)
		return clauses(fmt.Sprintf("%s was stalled %s", f.pod.Name, lasted(stall)), f.removal(stall.From))
	},
	fix: (*failure).readinessFix,
}
