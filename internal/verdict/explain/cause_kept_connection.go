package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var keptConnection = cause{
	name:     "kept-connection",
	summary:  "a kept connection stayed with a pod that had left the Service",
	symptoms: broken | silent | answered,
	fits: func(f *failure) bool {
		return f.kept && !f.routed() && f.left() <= f.began && f.pastServing()
	},
	evidence: func(f *failure) string {
		return clauses(fmt.Sprintf("%s on a connection that was still open to %s, %s", f.fate(), f.pod.Name, relative(f.began, f.left(), "that pod had left")), f.ending())
	},
	fix: func(f *failure) string {
		if f.header.Cell.Spec.Clients.Protocol == cell.Memcached && !f.direct() {
			return "memcached cannot ask a client to leave. Have the clients watch the endpoints, as --route does, and give the pod a preStop sleep"
		}
		if happened(f.pod.Deleted) && !f.ailing() {
			return `on the stop signal, keep serving for a moment and answer with "Connection: close" (HTTP/2 and gRPC: send GOAWAY), then finish what is in flight. ` +
				"A longer preStop sleep only postpones the loss"
		}
		return `readiness moves only new connections. Have a pod that is not ready answer with "Connection: close" or GOAWAY, ` +
			"and have clients drop a connection that has gone silent (a deadline, or PINGs on HTTP/2)"
	},
}

// left is when the pod left the Service, by the EndpointSlice, the client's node or its own stop signal. It is never if it has not.
func (f *failure) left() float64 {
	return min(f.pod.Unlisted(f.began), f.pod.DroppedBy(f.from, f.began), f.pod.Signalled())
}

// pastServing reports whether the record shows why a pod that has left the Service would fail the request.
func (f *failure) pastServing() bool {
	if f.is(answered) && f.failedAtRest(f.Outcome) {
		return false
	}
	return f.stopping() || f.sidecarGone() != nil || f.ailing()
}

// stopping reports whether the pod's deletion had reached its serving container when the request ended.
func (f *failure) stopping() bool {
	p := f.pod
	if since := min(p.Signalled(), p.StoppedListening(), p.Exited()-skew); happened(since) {
		return since <= f.end
	}
	// With no word from the kernel, it takes a connection that broke once the stop signal was due.
	return p.Gone <= f.end || f.symptom == broken && p.Deleted+milliseconds(f.serving().PreStopSleep)-skew <= f.end
}

// ailing reports whether a harm to the pod accounts for the symptom.
func (f *failure) ailing() bool {
	return f.is(answered) && f.unableToServe() != nil ||
		f.is(silent) && (f.suffered(faults.OpStall) != nil || f.suffered(faults.OpThrottle) != nil || f.nodeLost() != nil)
}
