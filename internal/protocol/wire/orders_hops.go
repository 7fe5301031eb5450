package wire

import "net/netip"

// The orders by which an agent follows the hops of a system.
var (
	// FollowHops replaces what the agent follows, and emits the routes of new Services
	// before it returns. It ends with the next Observe, or when observing does.
	FollowHops = Method[Hops, None]{"follow-hops"}
	// FlushCalls returns once every call that had begun has a line.
	FlushCalls = Method[None, None]{"flush-calls"}
)

// Hops is one node's part in observing a system.
type Hops struct {
	Callers Callers `json:"callers"`
	// Services are the cluster addresses whose routes to follow, besides the observed one.
	Services []netip.AddrPort `json:"services,omitempty"`
	// Within has one container of each pod whose calls to itself count.
	Within []Container `json:"within,omitempty"`
}

// Callers says whose calls to report. That is every pod not named here, so that a new one is seen from its first packet.
type Callers struct {
	Ignore []netip.Addr `json:"ignore,omitempty"`
	// Node is the node's own address, if a pod on the host's network calls from it. Only its calls to the
	// PodNetworks of other nodes count: those to its own pods cannot be told from the kubelet's probes.
	Node        netip.Addr     `json:"node,omitzero"`
	PodNetworks []netip.Prefix `json:"podNetworks,omitempty"`
}
