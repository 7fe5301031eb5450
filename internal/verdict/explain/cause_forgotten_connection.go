package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var forgottenConnection = cause{
	name:     "forgotten-connection",
	summary:  "a middlebox had forgotten an idle connection, and dropped its packets",
	symptoms: silent,
	fits: func(f *failure) bool {
		middlebox := f.suffered(faults.OpForget)
		return f.kept && middlebox != nil && f.end >= middlebox.From+milliseconds(f.header.Cell.Spec.Fault.Middlebox)
	},
	evidence: func(f *failure) string {
		fault := f.header.Cell.Spec.Fault
		return fmt.Sprintf("%s on a kept connection to %s. The clients had been idle for %s, and the middlebox forgets a flow after %s",
			f.fate(), f.pod.Name, fault.Duration, fault.Middlebox)
	},
	fix: inCaller("send keepalives (TCP or PING) more often than the middlebox's idle timeout, or close idle connections before it"),
}
