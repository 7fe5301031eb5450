package predict

import (
	"fmt"
	"math"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// A backend is picked only when a connection opens, so removing an endpoint
// never moves a kept connection. These laws say what does.

// badPicks is the most times in a row that any of the clients' connections,
// redialled, lands on the same bad replica.
func (s scene) badPicks() int {
	if s.Dataplane == "ipvs" && s.clients.OnTarget == 0 {
		// Each node picks in rotation, so each round leaves one share, and the last connection gets one bad pick at most.
		picks := 1
		for left := s.clients.Kept(); left > 1; left = (left + s.replicas - 1) / s.replicas {
			picks++
		}
		return picks
	}
	return int(math.Ceil(math.Log(float64(s.connections())/negligible)/math.Log(float64(s.replicas)))) - 1
}

// sessionCheck is the longest that the check takes to give up on a silent session:
// a turn until a stream waits, the silence before the PING, and the wait for its answer.
func (s scene) sessionCheck() seconds {
	check := s.clients.SessionCheck
	return min(secondsOf(check.Idle)+secondsOf(check.Timeout), s.timeout) + s.turn()
}

// escape is how long the clients take to leave a silent replica that is still
// routed to. It is not ok for clients that never do.
func (s scene) escape() (limit seconds, how string, ok bool) {
	if s.replicas < 2 {
		return 0, "", false
	}
	switch picks := s.badPicks(); {
	case s.keptHTTP1():
		how = fmt.Sprintf("Each connection on the pod loses a request and picks again, up to %d times in a row, one turn of %s apart", picks, s.turn())
		if s.picksAtRandom() {
			lost := s.wrongPicks()
			how += fmt.Sprintf(": %d to %d requests in most runs", lost.least, lost.most)
		}
		return seconds(picks) * s.turn(), how + ".", true
	case s.clients.SessionCheck != nil:
		limit = seconds(picks+1) * s.sessionCheck()
		return limit, fmt.Sprintf("The check gives up on a silent session within %s and picks again, up to %d times in a row.", s.sessionCheck(), picks), true
	}
	return 0, "", false
}

// blackhole drops packets in silence.
func blackhole(s scene) cell.Prediction {
	switch {
	case s.does.HitsDependency():
		return dependencyDown(s, silent)
	case s.fault.Quiet && s.multiplexed() && s.clients.Kept() == 1 && !s.flaps():
		return survives("The paused clients send nothing, not even keepalives, so their sessions outlive a black hole of %s unaware.", s.duration)
	case s.fault.Quiet || s.fault.Retries > 0 || s.clients.Protocol == cell.TCP && !s.fresh():
		return measured("No law says when these connections notice a black hole.")
	}
	failures := s.cutOff(s.does.On == faults.Target)
	return stays(failures, "The kubelet's probes still reach the pod, so it stays in the Service. %s", failures.Why)
}

// cutOff says which requests fail while the target, or every replica, is silent and still routed to.
func (s scene) cutOff(targetOnly bool) cell.Prediction {
	start := upTo(s.turn()).after(cell.FromFault)
	escape, how, escapes := s.escape()
	var p cell.Prediction
	switch {
	case s.fresh():
		p = window(start, band{-s.timeout, 0}.after(cell.FromHeal), "Connections to it time out until the heal, %s after the fault.", s.duration)
	case escapes && targetOnly && escape < s.shortest():
		p = window(start, upTo(escape).after(cell.FromFault), "%s Failures end by %s.", how, escape)
	case s.keptHTTP1() || s.clients.SessionCheck != nil:
		end := band{-s.timeout - s.turn(), 0}
		if targetOnly {
			end.lo = -s.longest() // a lucky pick ends it at once
		}
		p = window(start, end.after(cell.FromHeal), "The clients redial, and fail until the heal, %s after the fault.", s.duration)
	default:
		resend := band{retransmission(s.shortest()).lo, retransmission(s.longest()).hi}
		end := band{resend.lo - s.timeout, resend.hi + s.turn()}
		p = window(start, end.after(cell.FromFault),
			"A session on it is stuck until TCP first resends after the heal, %s after the fault.", resend)
	}
	p.Certain = s.shortest() > s.timeout+lastFailureSlack && (s.targetInUse() || !targetOnly && s.turn() <= lastFailureSlack)
	p.Flaps = s.flaps()
	return p
}

// reset answers packets with a TCP reset.
func reset(s scene) cell.Prediction {
	if s.does.HitsDependency() {
		return dependencyDown(s, refusing)
	}
	end, why := upTo(s.turn()), "Connections to a pod that resets fail until the heal."
	if s.clients.Protocol == cell.GRPC {
		end.hi += grpcLastBackoff(s.longest())
		why = fmt.Sprintf("Calls fail until the heal, and then for the backoff that is running: up to %s.", end.hi)
	}
	p := window(upTo(s.turn()).after(cell.FromFault), end.after(cell.FromHeal), "%s", why)
	p.Flaps = s.flaps()
	return p
}

// idle leaves kept connections silent.
func idle(s scene) cell.Prediction {
	limit, middlebox := secondsOf(s.server.IdleTimeout), secondsOf(s.fault.Middlebox)
	closes := s.clients.Protocol == cell.HTTP1 && limit > 0 && limit < s.duration+s.turn()
	switch {
	case s.fresh():
		return none("The clients keep no connection, so a silence of %s costs nothing.", s.duration)
	case s.fault.Close:
		return none("The clients close their own connections, so a silence of %s costs nothing.", s.duration)
	case middlebox > 0 && middlebox < s.duration && (!closes || middlebox < limit):
		return window(upTo(s.turn()).after(cell.FromHeal), nil,
			"The middlebox forgets a flow after %s, so after a silence of %s the kept connections are dead and nobody has been told.", middlebox, s.duration)
	case s.clients.Kept() > 1 || closes && limit > s.duration || s.flaps():
		return none("Each connection either outlives a silence of %s or is seen to close, so no request fails.", s.duration)
	}
	if closes {
		failures := none("No request fails.")
		b := band{limit - s.turn(), limit}
		return ends(cell.FromFault, b, &failures, "The server closes a connection that has been idle for %s, so each ends %s into the silence.", limit, b)
	}
	return survives("Nothing closes a connection within a silence of %s, so each is used again afterwards.", s.duration)
}

// survives claims that no kept connection ends, and no request fails.
func survives(why string, args ...any) cell.Prediction {
	failures := none("No request fails.")
	return cell.Prediction{Kind: cell.Ends, From: cell.FromFault, Failures: &failures, Why: fmt.Sprintf(why, args...)}
}
