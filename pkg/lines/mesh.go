package lines

var meshKinds = []Line{&Hosts{}, &ListenerUpdates{}, &ZtunnelPod{}, &TunnelState{}}

// Hosts is a change in the healthy hosts of a client's sidecar.
type Hosts struct {
	Rules
	Pod string `json:"pod,omitempty"`
}

// ListenerUpdates counts the listener updates of a server's sidecar.
type ListenerUpdates struct {
	Head
	Pod   string   `json:"pod"`
	Node  string   `json:"node,omitempty"`
	Prev  *float64 `json:"prev"`
	Count float64  `json:"mod"`
}

// ZtunnelPod is a change to a pod of the ambient mesh's node proxy.
type ZtunnelPod struct {
	Head
	Name     string `json:"name,omitempty"`
	Node     string `json:"node,omitempty"`
	Deleting bool   `json:"del"`
}

// TunnelState is a TCP state change of a mesh tunnel, in the kernel's numbering.
type TunnelState struct {
	Head
	Source      string `json:"src"`
	Destination string `json:"dst"`
	Old         int    `json:"old"`
	New         int    `json:"new"`
}

// Kind implements Line.
func (*Hosts) Kind() string { return "eds" }

// Kind implements Line.
func (*ListenerUpdates) Kind() string { return "lds" }

// Kind implements Line.
func (*ZtunnelPod) Kind() string { return "ztunnel-pod" }

// Kind implements Line.
func (*TunnelState) Kind() string { return "kernel.state" }
