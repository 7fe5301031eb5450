package predict

import (
	"fmt"
	"math"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// cannotServe is one replica whose readiness check fails, and with it every
// request, unless the alarm is false.
func cannotServe(s scene) cell.Prediction {
	if s.replicas == 1 || !s.clients.Protocol.Traits().PlainHTTP {
		return measured("The law of a failing replica covers HTTP clients of several replicas.")
	}
	health := s.server.Health
	latch, probes := refusalLatch(health), refusedProbes(*s.readiness)
	removal := latch.plus(probes, s.lone)
	back := recovery(health).plus(upTo(s.turn()))
	sure := s.outlasts(removal) && s.restsFor(back.hi+secondsOf(s.readiness.Period)+s.crowded.hi)

	start := upTo(s.turn())
	if s.fault.Serves {
		start = latch.plus(start) // the server refuses only once it believes its check
	}
	var p cell.Prediction
	switch {
	case !sure || !s.fresh() && !s.server.LameDuck:
		p = window(start.after(cell.FromFault), back.after(cell.FromHeal),
			"Requests on the pod can fail until its latch clears, %s after the heal.", back)
		if sure {
			p.Why = "With lame duck off, kept connections stay on the pod. " + p.Why
		}
	case s.fresh():
		p = window(start.after(cell.FromFault), removal.after(cell.FromFault), "Requests routed to it fail until it leaves the rules, by %s.", removal.hi)
	default:
		end := band{latch.lo, removal.hi + s.turn()}
		p = window(start.after(cell.FromFault), end.after(cell.FromFault),
			"Once its latch trips it tells each connection to leave, so failures end %s after the fault.", end)
	}
	if !s.fresh() && s.picksAtRandom() {
		on := s.onTarget()
		p.Why += fmt.Sprintf(" In most runs %d to %d of the %d connections are on it.", on.least, on.most, s.connections())
	}
	p.Certain, p.Flaps = sure && s.targetInUse(), s.flaps()
	if !sure || s.flaps() {
		return p
	}
	return within(cell.Leaves, removal, &p,
		"The latch trips after %s, the kubelet takes %s and the rules %s, so the pod leaves the Service after %s. %s", latch, probes, s.lone, removal, p.Why)
}

// outage is how a dependency fails.
type outage int

const (
	refusing outage = iota // commands fail at once
	silent                 // commands time out
)

// redisReconnect bounds the time from a heal until the server's commands work
// again: a dial that was under way, and the pause before go-redis tries another.
const redisReconnect seconds = 2

func freeze(s scene) cell.Prediction {
	if s.does.On == faults.KubeProxy {
		return pausedProxy(s)
	}
	return dependencyDown(s, silent)
}

// dependencyGone is a silent dependency that comes back as a new pod, which takes no fixed time.
func dependencyGone(s scene) cell.Prediction {
	p := dependencyDown(s, silent)
	for _, claim := range []*cell.Prediction{&p, p.Failures} {
		if claim != nil && claim.Kind == cell.Window {
			claim.End = nil
			claim.Why = "Requests fail until a new Redis has started, which takes no fixed time."
		}
	}
	return p
}

// dependencyDown is an outage that every replica sees at once.
func dependencyDown(s scene, how outage) cell.Prediction {
	redis, health := s.server.Redis, s.server.Health
	if redis == nil || !s.clients.Protocol.Traits().PlainHTTP {
		return measured("The law of a failed dependency covers HTTP clients of a server with Redis.")
	}
	latch := refusalLatch(health)
	start, reconnect := upTo(s.turn()), band{-s.timeout, redisReconnect}
	if how == silent {
		latch = silenceLatch(health, redis.Timeout)
	}
	failures := func(end band, why string) cell.Prediction {
		p := window(start.after(cell.FromFault), end.after(cell.FromHeal), "Every request fails until %s, at most %s after the heal.", why, end.hi)
		p.Certain = s.shortest() > s.timeout+lastFailureSlack && s.turn() <= lastFailureSlack
		p.Flaps = s.flaps()
		return p
	}
	if !redis.Gates {
		return stays(failures(reconnect, "the server has reconnected"), "Readiness ignores Redis, so every replica stays in the Service through the outage of %s.", s.duration)
	}
	recovered := reconnect.plus(upTo(recovery(health).hi + s.turn()))
	if health.SharedGate && !health.UnreadyImpliesDead {
		return stays(failures(recovered, "the latches have cleared"), "The shared gate hides Redis from the kubelet, so every replica stays in the Service through the outage of %s.", s.duration)
	}
	if health.UnreadyImpliesDead {
		return s.restartCascade(latch)
	}

	probes := refusedProbes(*s.readiness)
	// The replicas turn unready close together, so the last change may wait for kube-proxy.
	removal := latch.plus(probes, s.crowded)
	routed := recovered.plus(upTo(secondsOf(s.readiness.Period) + s.crowded.hi))
	outage := failures(routed, "a replica is ready and routed to again")
	if !s.outlasts(removal) || !s.restsFor(routed.hi) {
		outage.Why = fmt.Sprintf("The Service empties after %s, if the outage of %s lasts that long. %s", removal, s.duration, outage.Why)
		return outage
	}
	p := within(cell.Removal, removal, &outage,
		"Each replica's latch trips after %s, the kubelet takes %s and the rules %s, so the Service is empty after %s.", latch, probes, s.crowded, removal)
	p.Flaps = s.flaps()
	return p
}

// restartCascade is an outage of a dependency that reaches the liveness probe.
func (s scene) restartCascade(latch band) cell.Prediction {
	probes, hook := refusedProbes(*s.liveness), signalDelay(*s.server)
	signal := latch.plus(probes, exactly(hook))
	if s.flaps() || s.duration < latch.hi+probes.hi {
		return measured("Unreadiness fails liveness, which restarts a replica after %s, and the outage of %s is not sure to last that long.", signal, s.duration)
	}
	return within(cell.Restarts, signal, nil,
		"Unreadiness fails liveness: the latch trips after %s, the kubelet takes %s and preStop %s, so every replica gets SIGTERM after %s.", latch, probes, hook, signal)
}

// blockedRollout is a rolling update while the dependency is down.
func blockedRollout(s scene) cell.Prediction {
	if s.server.Redis == nil || !s.server.Redis.Gates || s.server.Health.SharedGate {
		return measured("Readiness does not wait for Redis, so nothing holds the rollout back.")
	}
	return cell.Prediction{Kind: cell.Stalls,
		Why: fmt.Sprintf("A new pod is not ready until it reaches Redis, so for the %s that Redis is down the rollout waits and keeps the old pods.", s.duration)}
}

// redisHandshake is how many of Redis's replies a request on a new connection waits for:
// the SYN-ACK, the answer to HELLO, and its own.
const redisHandshake = 3

// slowDependency delays each of the dependency's replies.
func slowDependency(s scene) cell.Prediction {
	redis, delay := s.server.Redis, secondsOf(s.fault.Delay)
	if redis == nil || !s.does.HitsDependency() {
		return measured("The law of latency covers a slow Redis behind the built-in server.")
	}
	budget := min(s.timeout, secondsOf(redis.Timeout))
	if redis.Gates {
		budget = min(budget, secondsOf(s.server.Health.Timeout))
	}
	switch slowest := redisHandshake * delay; {
	case delay >= secondsOf(redis.Timeout):
		return dependencyDown(s, silent)
	case slowest < budget && s.keptHTTP1() && delay > s.turn():
		p := s.queues(delay)
		return stays(p, "The health check still passes, so every replica stays in the Service. %s", p.Why)
	case slowest < budget && (!s.keptHTTP1() || slowest <= s.turn()):
		return stays(none("No request fails."),
			"A request waits for at most %d replies of %s each, and %s is within every timeout (%s), so it is slow and does not fail.", redisHandshake, delay, slowest, budget)
	default:
		return measured("A request waits %s to %s for Redis, and whether that is too slow depends on how often it needs a new connection.", delay.number(), slowest)
	}
}

// queues is a kept HTTP/1.1 connection whose requests come faster than they are answered.
func (s scene) queues(delay seconds) cell.Prediction {
	// Each request waits longer than the one before by the service time less a turn.
	firstLate := func(service seconds) seconds {
		return seconds(math.Floor(float64((s.timeout-service)/(service-s.turn())))+1) * s.turn()
	}
	start := band{firstLate(redisHandshake * delay), firstLate(delay) + s.turn()}
	p := window(start.after(cell.FromFault), band{-s.timeout - s.turn(), 0}.after(cell.FromHeal),
		"An answer takes %s and each connection gets a request every %s, so they queue, and those begun from %s after the fault until the heal time out.", delay, s.turn(), start)
	p.Certain, p.Flaps = s.shortest() > start.hi+s.timeout+lastFailureSlack, s.flaps()
	return p
}
