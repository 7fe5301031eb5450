package diagram

import (
	"iter"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

const clients = "clients"

// hopsOf yields the caller and the callee of each hop that a header knows of.
func hopsOf(header *record.Header) iter.Seq2[string, string] {
	return func(yield func(from, to string) bool) {
		own, caller := header.Cell.Spec.Workload, clients
		if own.Via != "" && !yield(clients, own.Via) {
			return
		}
		if own.Via != "" {
			caller = own.Via
		}
		if yield(caller, header.Subject.Workload) && own.Dependency != "" {
			yield(header.Subject.Workload, "svc/"+own.Dependency)
		}
	}
}
