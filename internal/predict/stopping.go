package predict

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// stopping is the race between a deleted pod's listener and each node's rules.
func stopping(s scene) cell.Prediction {
	rules := s.lone
	if s.deletesSeveral() {
		rules = s.crowded
	}
	listens, how := s.listensFor()
	var p cell.Prediction
	switch {
	case s.replicas == 1 && !s.does.Rolls():
		p = window(upTo(0).after(cell.FromIntake), nil,
			"The only replica stops listening after %s, and requests fail until its replacement is ready.", how)
	case listens >= rules.hi+s.timeToLetGo():
		if s.keepsUntilClosed() {
			p = window(upTo(0).after(cell.FromIntake), upTo(drainPause).after(cell.FromIntake),
				"The pod listens for %s, but nothing tells its kept connections to leave, so closing them, within %s, can cut a request.", how, drainPause)
			break
		}
		return none("The pod listens for %s after its deletion, and every node stops routing to it within %s, so no request fails.", how, rules.hi)
	case s.clients.Protocol == cell.GRPC:
		p = grpcRedial(rules, how)
	default:
		end := rules
		if s.keptHTTP1() {
			end.hi = max(end.hi, listens+drainPause)
		}
		p = window(upTo(rules.hi).after(cell.FromIntake), end.after(cell.FromDeletion),
			"The pod listens for only %s after its deletion, and a node may route to it for %s, so requests in between can fail.", how, rules.hi)
	}
	p.Each = !s.does.DeletesTarget()
	p.Propagation = rules.rounded()
	return p
}

// deletesSeveral reports whether other endpoint changes come close before a deletion.
func (s scene) deletesSeveral() bool {
	switch {
	case s.does.Rolls(), s.does.Autoscales():
		return true
	case s.does.ScalesIn():
		return s.fault.To > 0 && s.replicas-s.fault.To > 1
	case s.does.Drains():
		return s.replicas > max(1, s.Nodes-1)
	}
	return false
}

// listensFor returns how long a deleted pod goes on listening, and the sum in words.
func (s scene) listensFor() (seconds, string) {
	hook, hold := signalDelay(*s.server), s.hold()
	return hook + hold, fmt.Sprintf("%s (preStop %s + hold %s)", hook+hold, hook, hold)
}

// drainPause is the longest that the server waits, after its listener, to close idle connections.
const drainPause seconds = 0.25

// keptHTTP1 reports whether the clients keep connections that carry one request at a time.
func (s scene) keptHTTP1() bool { return !s.fresh() && !s.multiplexed() }

// timeToLetGo is how long after the rules change a kept connection still needs to be told to leave.
func (s scene) timeToLetGo() seconds {
	if s.keptHTTP1() {
		return s.turn()
	}
	return 0
}

// keepsUntilClosed reports whether kept connections are still on the pod when its listener closes.
func (s scene) keepsUntilClosed() bool {
	return s.keptHTTP1() && (!s.server.LameDuck || s.hold() < s.turn())
}

// grpcRedial follows a channel that gets GOAWAY while the rules still name the pod.
func grpcRedial(rules band, listens string) cell.Prediction {
	backoff := grpcLastBackoff(rules.hi)
	end := band{grpcBaseDelay, rules.hi + backoff}
	hang := ""
	if rules.hi > grpcBaseDelay {
		end.hi += grpcConnectTimeout
		hang = fmt.Sprintf(", or first hang for %s if a second redial finds the pod gone", grpcConnectTimeout)
	}
	return window(upTo(rules.hi).after(cell.FromIntake), end.after(cell.FromDeletion),
		"The pod sends GOAWAY after %s, and a node may route to it for %s. If the redial is refused, calls fail for a backoff of up to %s%s.",
		listens, rules.hi, backoff, hang)
}

// pausedProxy is a deletion while one node's kube-proxy is frozen.
func pausedProxy(s scene) cell.Prediction {
	stale := s.duration - secondsOf(s.fault.Lead)
	listens, how := s.listensFor()
	// If its periodic sync fell due meanwhile, kube-proxy syncs before it has read the change, and then again.
	rules := s.crowded
	switch {
	case !s.fresh() || s.replicas == 1:
		return measured("The law of a frozen kube-proxy covers fresh connections to several replicas.")
	case listens >= stale+rules.hi:
		return none("The pod listens for %s, which outlasts the %s that kube-proxy stays frozen and the %s that it may then take, so no request fails.", how, stale, rules.hi)
	}
	p := window(upTo(stale+rules.hi).after(cell.FromIntake), rules.after(cell.FromResume),
		"The pod listens for only %s, and the frozen node routes to it for %s more than the usual %s, so that node's requests fail until it syncs.", how, stale, rules)
	p.PausedOnly = listens >= s.lone.hi
	p.Certain = listens+lastFailureSlack < stale && s.surelyHits(1)
	return p
}

func crash(scene) cell.Prediction {
	return measured("The kubelet learns of a dead container when it next lists them, and promises no bound for that.")
}

// livenessRestart is the race between readiness and the kubelet's restart. A
// restart deletes no pod, so only the readiness probe takes it out of the Service.
func livenessRestart(s scene) cell.Prediction {
	listens, _ := s.listensFor()
	removal := refusedProbes(*s.readiness).plus(s.lone)
	closes := refusedProbes(*s.liveness).lo + listens
	dead := deadLatch(s.server.Health)
	coupled := s.server.Health.DeadImpliesUnready
	switch {
	case s.replicas == 1 || !s.fresh() && s.clients.Protocol != cell.GRPC:
		return measured("The law of a liveness restart covers fresh connections and gRPC channels to several replicas.")
	case coupled && !s.fresh():
		return window(dead.after(cell.FromFault), nil,
			"A channel stays on its pod, whose calls fail once its liveness latch trips after %s, until the restart moves it.", dead)
	case coupled && removal.hi <= closes:
		p := none("Failed liveness fails readiness too, which removes the pod within %s, and its listener stays open for at least %s, so requests get 503 and nothing worse.", removal.hi, closes)
		p.Outcomes = []lines.Outcome{lines.Refused, lines.Reset, lines.Timeout, lines.Unreachable, lines.Truncated, lines.StillOpen, lines.Error}
		return p
	case coupled:
		return window(dead.after(cell.FromFault), nil,
			"Readiness takes up to %s to remove the pod, and its listener may close after %s, so requests get 503 and may then be refused until it is back.", removal.hi, closes)
	case removal.hi <= s.hold():
		return none("The pod fails readiness at SIGTERM and listens for %s more, and it is removed within %s, so no request fails.", s.hold(), removal.hi)
	}
	p := window(upTo(removal.hi).after(cell.FromIntake), nil,
		"The pod is still ready at SIGTERM and listens for %s more, but removing it takes %s, so requests fail from when its listener closes until it is back.", s.hold(), removal)
	p.Certain = s.fresh() && s.hold()+lastFailureSlack < removal.lo && s.targetInUse()
	return p
}
