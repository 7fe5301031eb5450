package runner

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
)

// startTaps has the agents follow what chooses the pod, where that is not kube-proxy.
// Until life ends, it keeps them told of the replicas' sidecars.
func (e *Experiment) startTaps(ctx, life context.Context, running *sync.WaitGroup) error {
	if e.discovery != nil || e.mesh.Mode == "" && e.session.about.Dataplane != kind.Cilium {
		return nil
	}
	told := map[string][]wire.Tapping{}
	e.feed.view.Read(func(state *observed.State) {
		for _, c := range e.clients {
			told[c.node()] = e.tapsOn(c, state)
		}
	})
	if _, err := callEach(ctx, orderLimit, e.session.system.Agents, wire.Tap, func(node string) []wire.Tapping { return told[node] }); err != nil {
		return err
	}
	if e.mesh.Mode == mesh.Sidecar {
		for _, c := range e.clients {
			running.Go(func() { e.retap(life, c, told[c.node()]) })
		}
	}
	return nil
}

func (e *Experiment) retap(ctx context.Context, c client, told []wire.Tapping) {
	for e.feed.view.Await(ctx, func(state *observed.State) bool {
		before := told
		told = e.tapsOn(c, state)
		return !slices.Equal(told, before)
	}) == nil {
		// A replica that is not tapped has no lines, and a fault that needs them says so.
		_, _ = wire.Call(ctx, e.session.system.Agents[c.node()], wire.Tap, told)
	}
}

// tapsOn lists the taps of a client's node.
func (e *Experiment) tapsOn(c client, state *observed.State) []wire.Tapping {
	own := c.container()
	if e.mesh.Mode != mesh.Sidecar {
		switch {
		case e.session.about.Missing["listeners"] != "": // the same tracepoint; the record says why
			return nil
		case e.mesh.Mode == mesh.Ambient:
			return []wire.Tapping{{Kind: wire.TapTunnels, Container: own}}
		}
		return []wire.Tapping{{Kind: wire.TapConnects, Container: own}}
	}
	// Any container's ID leads to the pod's network, and the name to the sidecar's log.
	own.Name = mesh.ProxyContainer
	service := e.workload.Service
	taps := []wire.Tapping{{Kind: wire.TapHosts, Container: own, Service: service.Name + "." + service.Namespace}, {Kind: wire.TapClientLog, Container: own}}
	for _, pod := range livePods(state, e.workload) {
		for _, status := range pod.Containers {
			if pod.Node != c.node() || status.Name != mesh.ProxyContainer || status.ID == "" {
				continue
			}
			taps = append(taps, wire.Tapping{Kind: wire.TapServerLog, Container: containerOf(pod, status)})
			if e.plan.Spec.Kind == "authorization-policy" {
				taps = append(taps, wire.Tapping{Kind: wire.TapListeners, Container: containerOf(pod, status)})
			}
		}
	}
	return taps
}

func (e *Experiment) ztunnelScopes() []wire.Scope {
	if !e.usesZtunnel() {
		return nil
	}
	return []wire.Scope{{Namespace: e.mesh.Ztunnel.Namespace, Selector: e.mesh.Ztunnel.Spec.Selector.MatchLabels, Ztunnel: true}}
}

// missingHosts checks that every client's sidecar has exactly the ready endpoints.
func (r rest) missingHosts(state *observed.State, ready []string) string {
	for _, c := range r.sidecars {
		hosts := state.Mesh.Hosts[c.node()]
		if hosts == nil {
			return fmt.Sprintf("the sidecar of the client on node %s has not been read%s", c.node(), state.Mesh.Trouble(c.pod.Name))
		}
		if !slices.Equal(hosts.Backends, slices.Sorted(slices.Values(ready))) {
			return fmt.Sprintf("the sidecar of the client on node %s routes to %v, and the ready endpoints are %v", c.node(), hosts.Backends, ready)
		}
	}
	return ""
}
