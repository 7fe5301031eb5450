package predict

import (
	"cmp"
	"math"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Mesh is how a cell's pods are in a mesh. Where a field is zero, the cell and then Istio's defaults stand in.
type Mesh struct {
	Mode string
	// Deadline is how long a deleted ztunnel serves its open connections, and Grace when it is killed.
	Deadline, Grace cell.Duration
}

// The timers of Istio 1.31.
const (
	// istiod sends a change once no other has come for debounce, or after mostDebounce.
	debounce     seconds = 0.1
	mostDebounce seconds = 10
	// ztunnel sends a PING pingEvery after each answer, and gives a tunnel up after pingTimeout.
	pingEvery   seconds = 10
	pingTimeout seconds = 20
	// tunnelConnectTimeout bounds ztunnel's connect, and tunnelUnused is how long its pool keeps a tunnel that nothing asks for.
	tunnelConnectTimeout seconds = 10
	tunnelUnused         seconds = 300
	// usualDeadline and usualGrace are those of ztunnel's chart.
	usualDeadline = 25 * cell.Second
	usualGrace    = 30 * cell.Second
	// signalLag is assumed for the kubelet to act on a deletion, and for ztunnel to close its sockets.
	signalLag seconds = 0.5
)

func (m Mesh) complete(spec cell.Spec) Mesh {
	return Mesh{
		Mode:     cmp.Or(m.Mode, spec.Cluster.Mesh, spec.MeshNeeded()),
		Deadline: cmp.Or(spec.Fault.Deadline, m.Deadline, usualDeadline), Grace: cmp.Or(m.Grace, usualGrace),
	}
}

func unmodelled(s scene) cell.Prediction {
	return measured("No law covers this %s for these clients in Istio's %s mode, whose proxies route, pool and retry by their own rules.", s.fault.Kind, s.Mesh.Mode)
}

// sidecarPropagation is the time from a pod's deletion until each client's sidecar drops it.
func sidecarPropagation() band { return upTo(debounce + assumedSync) }

func sidecarStopping(s scene) cell.Prediction {
	hosts := sidecarPropagation()
	listens, how := s.listensFor()
	switch {
	case s.replicas == 1 || s.clients.Protocol == cell.TCP || s.deletesSeveral():
		return unmodelled(s)
	case listens >= hosts.hi:
		return none("The pod listens for %s after its deletion, and every sidecar drops it within %s, so no request fails.", how, hosts.hi)
	}
	p := window(hosts.after(cell.FromDeletion), hosts.after(cell.FromDeletion),
		"The pod listens for only %s, and a sidecar may route to it for %s. Envoy retries most requests elsewhere, and any that fails began in that time.", how, hosts.hi)
	p.Each, p.Propagation = !s.does.DeletesTarget(), hosts.rounded()
	return p
}

func denial(s scene) cell.Prediction {
	if account := s.fault.Account; account != "" && account != "default" {
		return none("The policy denies the account %q, which no client has, so no request fails.", account)
	}
	policy := band{debounce, mostDebounce}
	// A request that is under way, and the next, lie between the proxy's update and the clients' seeing it.
	seen := policy.plus(upTo(assumedSync + s.turn()))
	end := seen
	if s.Mesh.Mode == "ambient" && s.clients.Protocol == cell.GRPC {
		end.hi += grpcLastBackoff(s.longest() + policy.hi)
	}
	p := window(seen.after(cell.FromFault), end.after(cell.FromHeal),
		"istiod holds a change back for %s, so requests are refused from that long after the policy is made until that long after it is deleted.", policy)
	p.Certain, p.Flaps = s.shortest() > seen.hi && s.turn() <= lastFailureSlack, s.flaps()
	if s.Mesh.Mode == "sidecar" { // ztunnel closes the connection, which has many outcomes
		p.Propagation = policy.rounded()
		// A user's port may be plain TCP to the mesh.
		if outcome := map[cell.Protocol]lines.Outcome{cell.HTTP1: "status-403", cell.H2C: "status-403", cell.GRPC: lines.Denied}[s.clients.Protocol]; outcome != "" && s.server != nil {
			p.Outcomes = []lines.Outcome{outcome}
		}
	}
	return p
}

func besideZtunnel(scene) cell.Prediction {
	return none("Pods with sidecars send nothing through ztunnel, so its restart fails no request.")
}

// oneSession reports whether each client has the one lasting connection whose end the judge can follow.
func (s scene) oneSession() bool {
	return s.multiplexed() && s.clients.Kept() == 1 && s.clients.SessionCheck == nil && !s.flaps()
}

func ends(from cell.Ref, b band, failures *cell.Prediction, why string, args ...any) cell.Prediction {
	p := within(cell.Ends, b, failures, why, args...)
	p.From = from
	return p
}

func ztunnelRestart(s scene) cell.Prediction {
	if !s.oneSession() {
		return unmodelled(s)
	}
	deadline, grace := secondsOf(s.Mesh.Deadline), secondsOf(s.Mesh.Grace)
	b := exactly(min(deadline, grace)).plus(upTo(signalLag))
	return ends(cell.FromRestart, b, nil, "A deleted ztunnel cuts its connections after %s and is killed after %s, so each ends %s after the deletion.", deadline, grace, b)
}

func certificateExpiry(s scene) cell.Prediction {
	if !s.oneSession() {
		return unmodelled(s)
	}
	return survives("A certificate is checked only at the handshake, so a busy tunnel outlives its lifetime of %s.", secondsOf(s.fault.Lifetime))
}

func tunnelReset(s scene) cell.Prediction {
	if s.does.HitsDependency() {
		return unmodelled(s)
	}
	return reset(s)
}

func tunnelBlackhole(s scene) cell.Prediction {
	b := band{pingTimeout, pingEvery + pingTimeout}
	why := "ztunnel sends a PING every %s and waits %s for the answer, so each connection ends %s into the black hole."
	if s.fault.Retries > 0 && s.fault.Quiet {
		// The PING is the first segment to go unanswered, and the kernel may give up on it sooner.
		givesUp := retransmission(leastRTO*seconds(math.Pow(2, float64(min(s.fault.Retries, 9)+1))-1) + 0.001).plus(upTo(pingEvery))
		b = band{min(b.lo, givesUp.lo), min(b.hi, givesUp.hi)}
		why = "ztunnel sends a PING every %s, and either it gives up after %s or TCP does first, so each connection ends %s into the black hole."
	}
	switch {
	case s.does.On != faults.Replicas || !s.oneSession() || s.duration <= b.hi || s.fault.Retries > 0 && !s.fault.Quiet:
		return unmodelled(s)
	case s.fault.Quiet:
		return ends(cell.FromFault, b, nil, why, pingEvery, pingTimeout, b)
	}
	// A connect resends its SYN after 1, 3 and 7 s, so a heal waits longest from the last to the next connect.
	redial := max(4, tunnelConnectTimeout-7+grpcBackoff(int((s.duration-b.lo)/tunnelConnectTimeout)).hi)
	failures := window(upTo(s.turn()).after(cell.FromFault), band{-s.timeout, redial}.after(cell.FromHeal),
		"Requests fail until the first SYN after the heal, up to %s later.", redial)
	failures.Certain = s.turn() <= lastFailureSlack
	return ends(cell.FromFault, b, &failures, why, pingEvery, pingTimeout, b)
}

func tunnelIdle(s scene) cell.Prediction {
	middlebox := secondsOf(s.fault.Middlebox)
	forgotten := band{middlebox + pingTimeout - s.turn(), middlebox + pingEvery + pingTimeout + signalLag}
	unused := exactly(tunnelUnused).plus(upTo(s.turn() + signalLag))
	switch {
	case !s.oneSession():
	case s.fault.Close && s.duration > unused.hi:
		p := ends(cell.FromFault, unused, nil, "ztunnel keeps a tunnel for %s after the last connection that asked for it was opened.", tunnelUnused)
		p.Tunnel, p.Answer = true, p.Band // either end may be the first to close
		return p
	case s.fault.Close:
	case middlebox == 0 || middlebox > pingEvery+signalLag:
		return survives("ztunnel sends a PING every %s, so no tunnel is silent for longer, and each connection outlives %s without a request.", pingEvery, s.duration)
	case middlebox < pingEvery && s.duration > forgotten.hi:
		return ends(cell.FromFault, forgotten, nil, "The middlebox forgets a flow after %s, and ztunnel sends a PING only every %s. The first that is lost ends the connection %s later.",
			middlebox, pingEvery, pingTimeout)
	}
	return unmodelled(s)
}
