package predict

import (
	"cmp"
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// stall is a process that answers nothing while its kernel still accepts connections.
func stall(s scene) cell.Prediction {
	switch {
	case s.readiness == nil:
		return measured("Only an HTTP or gRPC readiness probe is sure to notice a stopped process, and the container has none.")
	case s.flaps():
		return measured("The law of a stall covers a single one.")
	}
	probe := *s.readiness
	detection := hangingProbes(probe)
	removal := detection.plus(s.lone)
	failures := s.stallFailures(removal)
	probes := fmt.Sprintf("%d probes, %s apart, must each time out after %s", probe.Threshold, secondsOf(probe.Period), secondsOf(probe.Timeout))
	if s.liveness != nil && hangingProbes(*s.liveness).lo < s.duration {
		// A stalled process acts on no stop signal, so readiness has until the SIGKILL.
		if killed := hangingProbes(*s.liveness).lo + s.grace; killed < min(detection.hi, s.duration) {
			return measured("The liveness probe can have the container killed after %s, before readiness is sure to act (%s).", killed, detection)
		}
		failures = nil // a restart has no bound
	}
	switch {
	case s.outlasts(removal):
		return within(cell.Leaves, removal, failures,
			"%s (%s), and the change takes %s to reach the rules, so the stalled pod leaves the Service after %s.", probes, detection, s.lone, removal)
	case failures == nil:
		return measured("%s (%s), and the change takes %s to reach the rules. A stall of %s is not sure to outlast that.", probes, detection, s.lone, s.duration)
	case s.duration < detection.lo:
		return stays(*failures, "%s (%s), and the stall lasts only %s, so the pod stays in the Service.", probes, detection, s.duration)
	}
	failures.Why = fmt.Sprintf("A stall of %s may or may not last until the pod has left the rules (%s). %s", s.duration, removal, failures.Why)
	return *failures
}

// stallFailures says which requests a stall costs, or nil for a user's workload, whose recovery is its own.
func (s scene) stallFailures(removal band) *cell.Prediction {
	if s.server == nil || s.replicas == 1 || s.clients.Protocol == cell.TCP {
		return nil
	}
	// A request that begins within its timeout of the end is answered, once the queue before it has been.
	over := band{s.duration - s.timeout, s.duration}
	end := band{over.lo, min(over.lo+s.backlog(), over.hi)}
	why := fmt.Sprintf("A session on the pod stays there, so its requests time out unless begun within %s of the stall's end, less %s to work off the backlog.", s.timeout, end.hi-end.lo)
	if s.fresh() {
		end = band{min(removal.lo, over.lo), min(removal.hi, over.hi)}
		why = fmt.Sprintf("Requests routed to the pod time out until it leaves the rules or answers again, by %s.", end.hi)
	} else if escape, how, ok := s.escape(); ok {
		end = upTo(min(escape, removal.hi+s.turn(), over.hi))
		if s.clients.SessionCheck != nil {
			end.hi = min(escape, removal.hi+s.sessionCheck(), over.hi)
		}
		why = fmt.Sprintf("%s Failures end by %s.", how, end.hi)
	}
	p := window(upTo(s.turn()).after(cell.FromFault), end.after(cell.FromFault), "%s", why)
	p.Certain = over.lo > lastFailureSlack && s.targetInUse()
	if s.fresh() {
		p.Outcomes = []lines.Outcome{lines.Timeout}
	}
	return &p
}

// backlogCost is the most that the built-in server is assumed to spend on each
// HTTP/2 request that piled up in its socket, those already given up included.
const backlogCost seconds = 0.0002

// backlog is how long the server needs after a stall to reach the requests that are still awaited.
func (s scene) backlog() seconds {
	sessions := cmp.Or(s.clients.OnTarget, s.connections())
	return seconds(sessions) * s.duration / s.turn() * backlogCost
}

func throttle(scene) cell.Prediction {
	return measured("What a CPU quota costs depends on how much CPU the server needs.")
}
