package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var cannotServe = cause{
	name:     "cannot-serve",
	summary:  "the pod answered with its own error because it could not serve, and traffic was still routed to it",
	symptoms: answered,
	fits:     func(f *failure) bool { return f.unableToServe() != nil },
	evidence: func(f *failure) string {
		unable := f.unableToServe()
		return clauses(fmt.Sprintf("a health check of %s failed %s, and %s", f.pod.Name, lasted(unable), f.fate()), f.removal(unable.From))
	},
	fix: (*failure).readinessFix,
}

// unableToServe returns the time in which the built-in server was made to fail a check, if the request met its effect.
func (f *failure) unableToServe() *span {
	for _, op := range [...]faults.Op{faults.OpFailRequests, faults.OpFailReadiness, faults.OpFailLiveness} {
		if unable := f.lingering(harm{Op: op, Pod: f.pod}); unable != nil {
			return unable
		}
	}
	return nil
}
