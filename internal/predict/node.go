package predict

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// The timers by which Kubernetes gives up on a node.
const (
	leaseRenewal  seconds = 10 * 1.04 // the kubelet's period, with its jitter
	monitorPeriod seconds = 5
	statusWrites  seconds = 0.25
	// nodeReturn bounds the time from a heal until the node is Ready: the kubelet's
	// HTTP/2 PING timeout, its backoff before it watches again, and a status sync.
	nodeReturn = 15 + 1.6 + 10 + statusWrites
)

// monitorGrace is the default node-monitor-grace-period, which Kubernetes 1.32 raised.
func (f Facts) monitorGrace() seconds {
	var minor int
	if _, err := fmt.Sscanf(f.Kubernetes, "v1.%d", &minor); err == nil && minor < 32 {
		return 40
	}
	return 50
}

// nodeLoss is a node that falls silent with its pods still in the Service.
func nodeLoss(s scene) cell.Prediction {
	grace := s.monitorGrace()
	noticed := band{grace - leaseRenewal, grace + monitorPeriod + statusWrites}
	removal := band{noticed.lo, noticed.hi + s.lone.hi}
	if s.flaps() || !s.outlasts(removal) {
		return measured("The pods of a silent node leave the Service after %s, and a loss of %s is not sure to last that long.", removal, s.duration)
	}
	var failures *cell.Prediction
	if s.server != nil && s.replicas > 1 && s.replicas < s.Nodes {
		p := s.cutOff(true)
		if s.fresh() {
			p.End, p.Why = removal.after(cell.FromFault), "Connections routed to it time out until then."
		}
		failures = &p
	}
	return within(cell.Leaves, removal, failures,
		"The controller waits %s from the node's last lease, up to %s old, and looks every %s, so the pod leaves the Service after %s.", grace, leaseRenewal, monitorPeriod, removal)
}
