package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// symptom is a set of ways in which a failure can look to its client.
type symptom uint8

const (
	refused  symptom = 1 << iota // the connect was turned away
	broken                       // the connection was closed or reset before the whole answer
	silent                       // nothing came in time, or the address led nowhere
	answered                     // a whole answer came, with a bad status

	unanswered = refused | broken | silent
	anySymptom = unanswered | answered
)

// failure is a failed request, or a call that was made for one, with what the record shows about its way.
type failure struct {
	*scene
	*lines.Request
	// origin is the client's request. Behind the first hop, Request tells of the call in the same terms.
	origin *lines.Request
	// exchange and call are nil on the first hop.
	exchange *history.Exchange
	call     history.Call
	// unsent says that the caller made no call, and spared that the call is an earlier one, after which it made none.
	unsent, spared bool
	// snug says that the call took all the time of the one that it was made for.
	snug    bool
	symptom symptom
	// began is the request's start, or that of an earlier dial whose fate it shares.
	// Its pod was picked by connected.
	began, connected, end float64
	// kept says that it used a connection that was already open, and dialed that it had to open one.
	// If the record does not tell which, both are set.
	kept, dialed bool
	// unconnected says that its handshake never finished.
	unconnected bool
	// from picked the pod: the client's node, its sidecar or its own pool.
	from *history.Router
	// pod is nil if the record does not show which one took the request. inferred says that it was found by elimination.
	pod      *pod
	inferred bool
	// chosen is when the node picked the pod for it, or never if no line shows that.
	chosen float64
	// inherited is an earlier connection from the same port, if this one made no conntrack entry of its own.
	inherited *sighting
	// logged is the line of the client's sidecar about it, if there is one.
	logged *lines.Access
}

func (f *failure) is(s symptom) bool { return f.symptom&s != 0 }

// trace fills in a failure from its request.
func (s *scene) trace(f *failure, r *lines.Request, known *connections) {
	*f = failure{scene: s, Request: r, origin: r, symptom: s.symptomOf(r), began: r.T, end: r.T + r.Duration, from: s.router(r.Node), chosen: never}
	f.unconnected = r.Outcome == lines.Refused || r.Outcome == lines.Unreachable && !r.Reused || strings.HasPrefix(r.Error, "connect: ")
	clients := &s.header.Cell.Spec.Clients
	// A record may not tell of reuse, and neither a request that is still open nor one that never left its queue has it.
	untold := s.header.Policy.BareRequests || r.Outcome == lines.StillOpen || strings.HasPrefix(r.Error, "queue: ")
	f.kept, f.dialed = r.Reused || untold && !f.unconnected && clients.Kept() > 0, !r.Reused
	if f.connected = f.end; r.Connect > 0 {
		f.connected = r.T + r.Connect
	}

	before, during := known.around(f)
	if during != nil && during.chosen {
		f.chosen = during.t
	}
	switch {
	case f.kept && (r.Reused || !happened(f.chosen)):
		if seen := cmp.Or(before, during); seen != nil {
			f.pod, f.dialed = seen.pod, false
		}
	case s.direct(): // its own line says where it went, if it went anywhere
	case clients.Protocol == cell.GRPC && before != nil && !happened(f.chosen):
		// A channel dials by itself, and its calls wait for that dial or fail as it did.
		f.pod, f.began = before.pod, before.t-skew
		if f.Connect == 0 && f.is(refused) {
			f.connected, f.end = before.t, before.t
		}
	case during != nil:
		if f.pod, f.kept = during.pod, false; !during.chosen {
			f.inherited = before
		}
	default:
		f.inherited = before
	}
	if r.Backend != "" {
		f.pod = cmp.Or(s.named(r.Backend, r.T), f.pod)
	}
	if r.To != "" {
		f.pod = s.at(r.To, r.T)
	}
	if s.accessLog != nil {
		f.readAccessLog()
	}
	if s.opaque() {
		f.traceProxy()
	} else if f.pod != nil && f.pod.Workload != s.Workload {
		f.scene = s.sceneOf(nil, s.Service, f.pod)
	}
	// A stream is cut by whichever pod on its way stops.
	if p := f.streamCutter(); p != nil && p.Workload != f.Workload {
		f.scene, f.pod = s.sceneOfWorkload(p.Workload), p
	}
}

func (s *scene) symptomOf(r *lines.Request) symptom {
	// A mesh's proxy takes the client's connection, and reports in its own way what became of the request.
	relayed := s.mesh() != "" && r.Backend == ""
	switch r.Outcome {
	case lines.OK, lines.Error:
		return 0
	case lines.Refused:
		return refused
	case lines.Truncated:
		return broken
	case lines.Reset:
		if relayed {
			return refused | broken
		}
		return broken
	case lines.Timeout, lines.StillOpen, lines.Unreachable:
		return silent
	case "503", "status-502", "status-504", "grpc-Unavailable":
		if relayed && s.mesh() == "sidecar" {
			return anySymptom
		}
	}
	if o := string(r.Outcome); o == "503" || r.Outcome == lines.Denied || r.Outcome == lines.WrongBody || strings.HasPrefix(o, "status-") || strings.HasPrefix(o, "grpc-") || strings.HasPrefix(o, "close-") {
		return answered
	}
	return 0
}

// candidates lists the pods that the request could have reached. The list is valid until the next call.
func (f *failure) candidates() []*pod {
	if f.opaque() {
		return f.forwardedTo()
	}
	if happened(f.chosen) || f.To != "" || f.unsent || f.hop != nil && !f.kept {
		return nil // it went to an address that is no pod's
	}
	found := f.suspects[:0]
	if f.inherited != nil && f.inherited.pod != nil && f.unconnected {
		found = append(found, f.inherited.pod)
	}
	if f.kept || f.from.Routes == nil {
		for _, p := range f.Pods {
			// A client sees at once that a process has closed its end.
			if p.Born <= f.began && (f.is(silent) || min(p.Exited(), p.Gone) >= f.began-watchLag) {
				found = append(found, p)
			}
		}
	} else {
		for _, r := range f.from.During(f.began, f.connected) {
			for _, p := range r.Pods {
				if !slices.Contains(found, p) {
					found = append(found, p)
				}
			}
		}
	}
	f.suspects = found
	return found
}

// routed reports whether the record shows the client's node sending new connections to the pod when this one was made.
func (f *failure) routed() bool {
	if happened(f.chosen) {
		return true
	}
	routed := f.pod.Routed[f.from]
	return f.dialed && routed != nil && routed.During(f.began, f.connected) != nil
}

// turnedAway reports whether no process took the request: its connect failed, at once or because the pod's address was gone.
func (f *failure) turnedAway() bool {
	return f.is(refused) || f.is(silent) && (f.unconnected || f.header.Policy.BareRequests && !f.kept)
}

// hungUp reports whether the process of a pod that was not being deleted ended the connection
// in good order, which no network fault does.
func (f *failure) hungUp() bool {
	return f.mesh() == "" && strings.HasSuffix(f.Error, "closed by the server") && (f.pod == nil || f.pod.Deleted > f.end+watchLag)
}

// harmed returns the time of a harm that overlaps the failure, or nil.
func (f *failure) harmed(h harm) *span { return f.run.Harmed(h).During(f.began, f.end) }

// suffered is harmed for the failure's own pod.
func (f *failure) suffered(op faults.Op) *span { return f.harmed(harm{Op: op, Pod: f.pod}) }

// lingering is harmed, and goes on until the pod next answers well: an app may take its time to notice a heal.
func (f *failure) lingering(h harm) *span {
	last := f.run.Harmed(h).Latest(f.end)
	if last == nil || last.To < f.began && f.answeredBetween(f.pod, last.To, f.began) {
		return nil
	}
	return last
}

func hadOutage(p *pod) bool { return len(p.Closed) > 0 && p.Closed[0].From != p.StoppedListening() }

// outage returns the time without a listener that a failure met, if no deletion brought it about.
func (f *failure) outage() *span {
	lag := float64(skew)
	// A killed process closes its sockets one by one, and on a busy host its listener may come well after a connection.
	if f.is(broken) && f.pod.App.Kills.Next(f.end-watchLag) <= f.end+skew {
		lag = watchLag
	}
	closed := f.pod.Closed.During(f.began, f.end+lag)
	if closed == nil || closed.From == f.pod.StoppedListening() {
		return nil
	}
	return closed
}
