package lines

import "strings"

var meshKinds = []Line{&Hosts{}, &ListenerUpdates{}, &ZtunnelPod{}, &TunnelState{}, &Access{}, &ProxyFailure{}}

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
	Ready    bool   `json:"ready,omitempty"`
}

// TunnelState is a TCP state change of a mesh tunnel, in the kernel's numbering.
type TunnelState struct {
	Head
	Source      string `json:"src"`
	Destination string `json:"dst"`
	Old         int    `json:"old"`
	New         int    `json:"new"`
}

// Access is a request that failed, or was retried, in a sidecar's access log. T is its start, to the millisecond.
type Access struct {
	Head
	Duration float64 `json:"d"`
	Pod      string  `json:"p"`
	// Inbound says that the pod is the server, and not the client.
	Inbound    bool `json:"in,omitempty"`
	Code       int  `json:"code"` // 0 if there was no HTTP answer
	GRPCStatus int  `json:"grpc,omitempty"`
	// Flags are Envoy's response flags, such as "UF,URX", and Details the first word of its response code details.
	Flags    string `json:"flags,omitempty"`
	Details  string `json:"details,omitempty"`
	Attempts int    `json:"tries,omitempty"` // 0 if the log's format has no count
	From     string `json:"from,omitempty"`  // the caller's ip:port
	Upstream string `json:"to,omitempty"`    // ip:port of the last attempt
}

// Denied reports whether an authorization policy refused the request.
func (a *Access) Denied() bool { return strings.HasPrefix(a.Details, "rbac_access_denied") }

// Failed reports whether the request ended badly, and was not merely retried.
func (a *Access) Failed() bool {
	return a.Flags != "" || a.Code >= 400 || a.GRPCStatus != 0 || a.Denied()
}

// ProxyFailure says that a sidecar's "hosts" or "listeners" could not be read.
type ProxyFailure struct {
	Head
	Pod  string `json:"pod"`
	Node string `json:"node"`
	What string `json:"what"`
	Why  string `json:"why"`
}

// Kind implements Line.
func (*Access) Kind() string { return "access" }

// Kind implements Line.
func (*ProxyFailure) Kind() string { return "proxy-fail" }

// Kind implements Line.
func (*Hosts) Kind() string { return "eds" }

// Kind implements Line.
func (*ListenerUpdates) Kind() string { return "lds" }

// Kind implements Line.
func (*ZtunnelPod) Kind() string { return "ztunnel-pod" }

// Kind implements Line.
func (*TunnelState) Kind() string { return "kernel.state" }
