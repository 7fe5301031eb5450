package history

import (
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// TunnelPort is where a pod of an ambient mesh takes the connections that carry its calls.
const TunnelPort = 15008

// exitLag, in milliseconds, is how long before the kernel reports an exit the process's connections may be reset.
const exitLag = 50

// refusalIn returns the call that a reset refused inside an ambient mesh's tunnel, or nil.
// On the wire the tunnel answers such a call like any other. But its far end dials the app from the
// caller's own address, so the callee's kernel names both pods.
func (h *History) refusalIn(reset *lines.Segment) *lines.Call {
	if reset.What != "reset-sent" || h.Header.System == nil || h.Header.Cluster.Mesh != "ambient" {
		return nil
	}
	link := lines.Link{From: reset.Remote, To: reset.Local}
	ip, port := SplitAddress(link.To)
	caller, callee := h.caller(&link, reset.T), h.At(ip, reset.T)
	if caller == nil || callee == nil || callee.Workload == nil || port != callee.Port {
		return nil
	}
	tunnelled := slices.ContainsFunc(h.Header.System.Hops, func(hop record.Hop) bool {
		return hop.Port == TunnelPort && caller.Workload.is(hop.From) && callee.Workload.is(hop.To)
	})
	closed := callee.Closed.During(reset.T, reset.T) != nil || callee.IsNew() && reset.T < callee.Listened
	// An exit also resets the connections that the app had accepted.
	if !tunnelled || !closed || callee.App.Exits.Next(reset.T) <= reset.T+exitLag {
		return nil
	}
	return &lines.Call{Head: reset.Head, Link: link, Outcome: lines.Refused}
}
