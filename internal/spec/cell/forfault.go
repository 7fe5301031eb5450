package cell

import "github.com/kubectl-lab/kubectl-lab/pkg/faults"

// ForFault returns the cell that `kubectl lab fault` runs against the built-in
// server: New's, changed where the fault would otherwise show nothing or take
// more than two minutes. A cell file always starts from New.
func ForFault(fault faults.Spec) Cell {
	c := New(fault.Kind)
	c.Spec.Fault = fault
	server, clients := c.Spec.Server, &c.Spec.Clients

	needs, does := fault.Needs(), c.Spec.Traits()
	c.Spec.Cluster.Workers = needs.Workers
	if needs.Kept {
		clients.Connections = 1
	}
	if needs.Dependency {
		redis := DefaultRedis()
		server.Redis = &redis
		c.Spec.Runs = 5 // each run also waits for the Service to fill again
	}
	// Latency is about a slow server, which quick checks would take for a broken one.
	if (needs.Dependency || needs.BuiltIn) && does.Harm != faults.OpDelay {
		server.quicken()
	}

	switch {
	case does.ScalesIn():
		server.Replicas = max(3, fault.To+1)
	case does.Autoscales():
		// At rest one replica must stay well under its target, even on a slow machine.
		server.Replicas, clients.Rate, c.Spec.Runs = 1, 20, 2
	case does.Harm == faults.OpDelay:
		clients.Connections = 8
	case does.Harm == faults.OpFailLiveness:
		server.Health.DeadAfter = 0
		server.Liveness = Probe{Period: Second, Threshold: 3, Timeout: Second}
		c.Spec.Runs = 4
	case does.Restarts(), does.RemovesDependency():
		c.Spec.Runs = 4 // each run waits for new pods
	case does.RunsCommand():
		c.Spec.Runs = 1 // most commands change nothing the second time
	case does.Denies():
		c.Spec.Runs = 4 // each run waits out istiod's longest delay
	case needs.Ztunnel:
		clients.Protocol, c.Spec.Runs = H2C, 2
	case does.LosesNode():
		c.Spec.Runs = 2
	}
	return c
}

// quicken shortens the timers that take a sick replica out of the Service, from about 25 s to under 4 s.
func (s *Server) quicken() {
	s.Health.Interval, s.Health.Timeout, s.Health.UnreadyAfter = 500*Millisecond, 400*Millisecond, 2
	s.Readiness.Period, s.Readiness.Threshold = Second, 2
}
