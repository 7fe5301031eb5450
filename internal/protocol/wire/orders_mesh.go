package wire

// The orders by which an agent follows a mesh's proxies and the clients' sockets.
var (
	// Tap replaces the set of this node's taps. They also end when observing does.
	Tap = Method[[]Tapping, None]{"tap"}
	// AskZtunnel reads what the ztunnel in a container holds.
	AskZtunnel = Method[Container, Ztunnel]{"ask-ztunnel"}
)

// TunnelPort is where a pod of an ambient mesh takes its tunnels.
const TunnelPort = 15008

// TapKind is something that an agent can follow in a pod.
type TapKind string

// The kinds of tap.
const (
	TapHosts     TapKind = "hosts"      // a client sidecar's healthy hosts
	TapListeners TapKind = "listeners"  // a server sidecar's count of listener updates
	TapClientLog TapKind = "client-log" // a client sidecar's failed and retried requests
	TapServerLog TapKind = "server-log" // the requests to a server that failed in its sidecar
	TapTunnels   TapKind = "tunnels"    // the states of a client's connections to TunnelPort
	TapConnects  TapKind = "connects"   // the backends that were put into a client's sockets at connect
)

// Tapping is one tap on the pod of a container.
type Tapping struct {
	Kind      TapKind   `json:"kind"`
	Container Container `json:"container"`
	// Service is NAME.NAMESPACE of the observed Service, for TapHosts.
	Service string `json:"service,omitempty"`
}

// Ztunnel is a part of a ztunnel's state.
type Ztunnel struct {
	// Policies are NAMESPACE/NAME.
	Policies     []string      `json:"policies"`
	Certificates []Certificate `json:"certificates"`
}

// Certificate is the leaf that ztunnel holds for an identity.
type Certificate struct {
	Identity string `json:"identity"`
	Serial   string `json:"serial"`
	// Expires is a stamp.
	Expires float64 `json:"expires"`
}
