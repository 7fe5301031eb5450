package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/servers"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var keptConnection = cause{
	name:     "kept-connection",
	summary:  "a kept connection stayed with a pod that had left the Service",
	symptoms: broken | silent | answered,
	fits: func(f *failure) bool {
		unheard := f.pod.App.Ignored && killedAtGrace.fits(f) // a server cannot say goodbye at a signal that it never gets
		return f.kept && !f.routed() && f.left() <= f.began && f.pastServing() && !f.stillPicked() && !unheard
	},
	evidence: func(f *failure) string {
		return clauses(fmt.Sprintf("%s on a connection that was still open to %s, %s", f.fate(), f.pod.Name, relative(f.began, f.left(), "that pod had left")), f.ending())
	},
	fix: func(f *failure) []Remedy {
		if f.hop == nil && f.header.Cell.Spec.Clients.Protocol == cell.Memcached && !f.direct() {
			return []Remedy{f.forCaller("memcached cannot ask a client to leave. Have the clients watch the endpoints, as --route does, and give the pod a preStop sleep")}
		}
		if f.hop != nil && f.isStore() {
			return []Remedy{f.forCaller("when a connection to " + f.Settings.Workload + " breaks, send the call again on a new one. No sleep helps, since a kept connection stays with its pod")}
		}
		if !happened(f.pod.Deleted) || f.ailing() {
			return []Remedy{f.remedy(InApp, `readiness moves only new connections. Have a pod that is not ready answer with "Connection: close" or GOAWAY, `+
				"and have callers drop a connection that has gone silent (a deadline, or PINGs on HTTP/2)")}
		}
		const goodbye = `on the stop signal, keep serving for a moment and answer with "Connection: close" (HTTP/2 and gRPC: send GOAWAY), then finish what is in flight`
		if f.hop == nil {
			return []Remedy{f.remedy(InApp, goodbye, "No preStop sleep helps", f.serving().Server.Kept())}
		}
		nginx := ""
		if f.sceneOfWorkload(f.hop.From).serving().Server == servers.Nginx {
			nginx = "For nginx: keepalive_time 1s in the upstream, or no keepalive"
		}
		return []Remedy{f.forCaller(fmt.Sprintf("it keeps connections to %s open, and uses them until a stopping pod exits, so no sleep helps by itself. "+
			"Close each connection at an age well below that pod's preStop sleep, or retry on a new one", f.Settings.Workload), nginx,
			"Or, in "+f.Settings.Workload+": "+goodbye)}
	},
}

// left is when the pod left the Service, by the EndpointSlice, the client's node or its own stop signal. It is never if it has not.
func (f *failure) left() float64 {
	return min(f.pod.Unlisted(f.began), f.pod.DroppedBy(f.from, f.began), f.pod.Signalled())
}

// pastServing reports whether the record shows why a pod that has left the Service would fail the request.
func (f *failure) pastServing() bool {
	if f.is(answered) && f.usual() {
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
