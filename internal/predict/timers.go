package predict

import (
	"math"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// refusedProbes is how long the kubelet takes to act on a probe that fails at once.
func refusedProbes(p cell.Probe) band {
	period, threshold := secondsOf(p.Period), seconds(p.Threshold)
	return band{(threshold - 1) * period, threshold * period}
}

// hangingProbes is the same for a probe that gets no answer. Probes never
// overlap, so a timeout above the period sets their pace.
func hangingProbes(p cell.Probe) band {
	period, timeout := secondsOf(p.Period), secondsOf(p.Timeout)
	first := seconds(p.Threshold-1)*max(period, timeout) + timeout
	return band{first, first + period}
}

// polls is the time until the server's nth check from now has begun.
func polls(h cell.Health, n int) band {
	interval, jitter := secondsOf(h.Interval), seconds(h.Jitter)
	return band{seconds(n-1) * interval * (1 - jitter), seconds(n) * interval * (1 + jitter)}
}

// refusalLatch is how long the readiness latch takes to trip on a check that fails at once.
func refusalLatch(h cell.Health) band { return polls(h, h.UnreadyAfter) }

// silenceLatch is the same for a check that waits out a timeout.
func silenceLatch(h cell.Health, command cell.Duration) band {
	return refusalLatch(h).plus(upTo(secondsOf(min(command, h.Timeout))))
}

// recovery is how long the readiness latch takes to clear once the check passes.
func recovery(h cell.Health) band { return polls(h, h.ReadyAfter) }

// deadLatch is how long the liveness latch takes to trip.
func deadLatch(h cell.Health) band { return exactly(secondsOf(h.DeadAfter)).plus(polls(h, 1)) }

// The kubelet gives a process this long after SIGTERM even when the hook used up the grace.
const minimumGrace seconds = 2

// signalDelay is the time from a pod's deletion to its SIGTERM.
func signalDelay(server cell.Server) seconds { return secondsOf(min(server.PreStop, server.Grace)) }

// hold is the time from SIGTERM until the server stops listening, or is killed.
func (s scene) hold() seconds {
	left := max(secondsOf(s.server.Grace)-signalDelay(*s.server), minimumGrace)
	return min(secondsOf(s.server.Shutdown.Hold), left)
}

// Linux's retransmission timer on a network with no delay.
const (
	leastRTO seconds = 0.2
	// mostRTO adds a round trip, rounded up to a tick at HZ 100.
	mostRTO seconds = 0.21
	// longestRTO is TCP_RTO_MAX.
	longestRTO seconds = 120
	// wheelSlack is how much later than asked the kernel's timer wheel may fire.
	wheelSlack = 1.0 / 8
)

// retransmission is when a TCP connection that has been silent for the given
// time next sends, counted from the start of the silence. A tail loss probe may
// come first and put off the whole series.
func retransmission(silence seconds) band {
	earliest, latest := seconds(0), mostRTO
	first := seconds(math.Inf(1))
	for doubling := seconds(1); ; doubling *= 2 {
		earliest += min(leastRTO*doubling, longestRTO)
		latest += min(mostRTO*doubling, longestRTO) * (1 + wheelSlack)
		if latest >= silence {
			first = min(first, max(earliest, silence))
		}
		if earliest > silence {
			return band{first, latest}
		}
	}
}

// grpc-go's default connection backoff.
const (
	grpcBaseDelay      seconds = 1
	grpcMultiplier             = 1.6
	grpcJitter                 = 0.2
	grpcMaxDelay       seconds = 120
	grpcConnectTimeout seconds = 20
)

// grpcBackoff is the wait after a channel's failed connect number k, from 0.
// The first has no jitter, and the jitter of the others does not compound.
func grpcBackoff(k int) band {
	if k == 0 {
		return exactly(grpcBaseDelay)
	}
	wait := min(grpcBaseDelay*seconds(math.Pow(grpcMultiplier, float64(k))), grpcMaxDelay)
	return band{wait * (1 - grpcJitter), wait * (1 + grpcJitter)}
}

// grpcLastBackoff is the longest wait that a channel can begin while its connects fail for the given time.
func grpcLastBackoff(failing seconds) seconds {
	k := 0
	for elapsed := grpcBackoff(0).lo; elapsed < failing; elapsed += grpcBackoff(k).lo {
		k++
	}
	return grpcBackoff(k).hi
}
