package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var throttledPod = cause{
	name:     "throttled-pod",
	summary:  "the pod was starved of CPU, and traffic was still routed to it",
	symptoms: silent,
	fits:     func(f *failure) bool { return f.suffered(faults.OpThrottle) != nil },
	evidence: func(f *failure) string {
		throttle, fault := f.suffered(faults.OpThrottle), f.header.Cell.Spec.Fault
		return clauses(fmt.Sprintf("%s had %s of CPU in every %s, %s", f.pod.Name, fault.CPUQuota, fault.CPUPeriod, lasted(throttle)), f.removal(throttle.From))
	},
	fix: func(f *failure) []Remedy {
		return []Remedy{f.remedy(Elsewhere, "raise or remove the CPU limit. Failing that, "+f.readinessFix()[0].Words)}
	},
}
