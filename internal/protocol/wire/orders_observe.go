package wire

// The orders by which an agent observes its node.
var (
	// Describe reports on the node. It changes nothing.
	Describe = Method[None, NodeInfo]{"describe"}
	// Observe follows one Service in place of any other, and emits the node's
	// current rules before it returns. Observing ends when the plugin has been
	// silent for minutes, or with an empty Service.
	Observe = Method[Service, None]{"observe"}
	// Track replaces the set of this node's containers that the kernel sources follow.
	Track = Method[[]Container, None]{"track"}
	// FlushHandshakes deletes the unanswered SYN_SENT conntrack entries of Services, and counts them.
	FlushHandshakes = Method[None, int]{"flush-handshakes"}
)

// NodeInfo is what an agent knows of its node.
type NodeInfo struct {
	// Clock is equal on nodes that share CLOCK_MONOTONIC: the boot and the time namespace's offset.
	Clock   string `json:"clock"`
	CPUs    int    `json:"cpus"`
	Cgroups int    `json:"cgroups"`
	// Dataplane is iptables, nftables, ipvs or cilium, or empty if none has written rules.
	Dataplane string `json:"dataplane"`
	// Missing maps each source that this kernel cannot give to the reason.
	Missing map[string]string `json:"missing,omitempty"`
}

// Service is the frontend whose backends an agent follows.
type Service struct {
	ClusterIP string `json:"clusterIP"`
	Port      int    `json:"port"`
	// Bypassed says that the clients dial the pods, so that there are no rules to follow.
	Bypassed bool `json:"bypassed,omitempty"`
	// Metered asks for the CPU and the memory of the tracked containers.
	Metered bool `json:"metered,omitempty"`
}
