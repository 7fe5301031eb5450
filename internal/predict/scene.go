package predict

import (
	"math"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/traits"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// scene is a cell on a cluster, in the terms that the laws use.
type scene struct {
	Facts
	fault   faults.Spec
	does    traits.Fault
	clients cell.Clients
	// server is nil for a user's workload.
	server   *cell.Server
	replicas int
	// readiness is nil when there is no probe, or none that a stopped process is sure to fail.
	readiness, liveness *cell.Probe

	duration, timeout, grace seconds
	// lone is the propagation of the fault's only endpoint change, and crowded that of one among several.
	lone, crowded band
}

func newScene(c cell.Cell, facts Facts) scene {
	s := scene{
		Facts:   facts.complete(c.Spec.Cluster),
		does:    c.Spec.Traits(),
		clients: c.Spec.Clients,
		server:  c.Spec.Server,
		timeout: secondsOf(c.Spec.Clients.Timeout),
	}
	s.Mesh = facts.Mesh.complete(c.Spec)
	s.fault, _ = faults.Complete(c.Spec.Fault) // Validate reports a bad one
	s.duration = secondsOf(s.fault.Duration)
	s.lone, s.crowded = s.propagation()
	if s.fault.BusyProxy {
		s.lone = s.crowded
	}
	switch {
	case s.server != nil:
		s.replicas, s.readiness, s.liveness = s.server.Replicas, &s.server.Readiness, &s.server.Liveness
		s.grace = secondsOf(s.server.Grace)
	case s.Subject != nil:
		s.replicas, s.grace = s.Subject.Replicas, secondsOf(s.Subject.Grace)
		for _, container := range s.Subject.Containers {
			if container.Name != s.Subject.Container {
				continue
			}
			s.liveness = container.Liveness
			if container.ReadinessBy == "http" || container.ReadinessBy == "grpc" {
				s.readiness = container.Readiness
			}
		}
	}
	return s
}

// fresh reports whether each request opens a connection of its own.
func (s scene) fresh() bool { return s.clients.Kept() == 0 }

// multiplexed reports whether requests share an HTTP/2 session.
func (s scene) multiplexed() bool { return s.clients.Protocol.Traits().Multiplexed }

// turn is the time between two requests on one connection.
func (s scene) turn() seconds { return seconds(float64(max(1, s.clients.Kept())) / s.clients.Rate) }

// flaps reports whether the fault repeats within a run.
func (s scene) flaps() bool { return len(s.fault.Flaps) > 0 }

// shortest returns the least duration of any cycle of the fault, and longest the greatest.
func (s scene) shortest() seconds {
	least := s.duration
	for _, flap := range s.fault.Flaps {
		least = min(least, secondsOf(flap.Duration))
	}
	return least
}

func (s scene) longest() seconds {
	most := s.duration
	for _, flap := range s.fault.Flaps {
		most = max(most, secondsOf(flap.Duration))
	}
	return most
}

// outlasts reports whether every cycle of the fault lasts until a removal has reached the rules. It is not enough
// that the pod turns unready: if it is ready again before kube-proxy's next sync, the rules never change.
func (s scene) outlasts(removal band) bool { return s.shortest() >= removal.hi }

// restsFor reports whether every rest between two cycles lasts at least t.
func (s scene) restsFor(t seconds) bool {
	return !slices.ContainsFunc(s.fault.Flaps, func(flap faults.Flap) bool { return secondsOf(flap.Rest) < t })
}

const (
	// negligible is the chance below which the laws say that something does not happen.
	negligible = 0.001
	// lastFailureSlack is how early the judge lets the last failure of a certain window be.
	lastFailureSlack seconds = 0.35
)

// surelyHits reports whether so many of the clients, connecting afresh, are sure
// to pick one given replica in any stretch as short as the judge's slack.
func (s scene) surelyHits(clients int) bool {
	picks := math.Floor(s.clients.Rate*float64(lastFailureSlack)) * float64(clients)
	return math.Pow(1-1/float64(s.replicas), picks) <= negligible
}

// targetInUse reports whether the target is sure to have traffic when the fault begins.
func (s scene) targetInUse() bool {
	if s.fresh() {
		return s.surelyHits(s.Nodes)
	}
	allMiss := math.Pow(1-1/float64(s.replicas), float64(s.connections()))
	return s.turn() <= lastFailureSlack && (s.clients.OnTarget > 0 || allMiss <= negligible)
}
