package predict

import (
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// What the lab's own steps cost, as measured on kind.
const (
	setUp    seconds = 5 // deploy, and the first rest
	rest     seconds = 2
	podStart seconds = 2.5
	// leastObservation is how long a run goes on after its last act.
	leastObservation seconds = 1
	// usualReading is how long an autoscaler takes to act on a change of the load.
	usualReading seconds = 40
)

// Estimate returns about how long a cell takes on a running cluster.
func Estimate(c cell.Cell, facts Facts) time.Duration {
	s := newScene(c, facts)
	acts := secondsOf(s.does.Lasts())
	if s.does.Autoscales() {
		acts = usualReading + secondsOf(cell.NewAutoscaler(s.fault, s.replicas).Stabilization)
		for _, load := range c.Spec.Loads() {
			acts += usualReading + secondsOf(load.Duration)
		}
	}
	p := Derive(c, facts)
	run := rest + max(acts+max(leastObservation, s.settling()), s.lastEdge(&p, acts))
	total := setUp + seconds(c.Spec.Runs+c.Spec.Warmups)*run
	return total.rounded().Duration().Std().Round(time.Second)
}

// lastEdge is the time from the fault until the prediction's windows have closed.
func (s scene) lastEdge(p *cell.Prediction, heal seconds) seconds {
	if p == nil {
		return 0
	}
	last := s.lastEdge(p.Failures, heal)
	if p.End != nil {
		end := seconds(p.End.Band.Hi)
		if p.End.From == cell.FromHeal || p.End.From == cell.FromResume {
			end += heal
		}
		last = max(last, end)
	}
	return last
}

// settling is the usual time from the fault's last act until the workload is whole again.
func (s scene) settling() seconds {
	stop, restart := podStart, 4*podStart
	if s.server != nil {
		listens, _ := s.listensFor()
		stop = listens + 1
		restart = deadLatch(s.server.Health).hi + refusedProbes(*s.liveness).hi + stop + podStart
	}
	rollout := seconds(max(s.replicas, 1))*podStart + stop
	switch does := s.does; {
	case does.Harm == faults.OpDelete:
		return max(stop, podStart)
	case does.Harm == faults.OpStop:
		return stop - s.duration
	case does.ScalesIn(), does.Drains():
		return stop + podStart
	case does.Rolls():
		if s.server != nil {
			rollout += seconds(s.replicas) * secondsOf(s.server.MinReady)
		}
		return rollout
	case does.Kills():
		return podStart + rollout // a restarted container's pod is replaced
	case does.Restarts():
		return restart + rollout
	case does.Harm == faults.OpRestartZtunnel:
		return secondsOf(min(s.Mesh.Deadline, s.Mesh.Grace)) + podStart
	case does.LosesNode():
		return nodeReturn / 2
	}
	return 0
}
