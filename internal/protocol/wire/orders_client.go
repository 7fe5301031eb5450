package wire

import (
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The orders of a client.
var (
	// Start begins the traffic, in place of any that was flowing.
	Start = Method[Traffic, None]{"start"}
	// Pause stops new requests and leaves kept connections open, until Resume.
	Pause  = Method[None, None]{"pause"}
	Resume = Method[None, None]{"resume"}
	// Reconnect replaces every kept connection, and fails no request for it.
	Reconnect = Method[None, None]{"reconnect"}
	// Place redials kept connection i until pod i of the list answers on it.
	Place = Method[[]string, None]{"place"}
	// Settle returns once every request that began up to a stamp has been emitted.
	Settle = Method[Cutoff, None]{"settle"}
	// Sample sends one request, which is not recorded, to show the user the answer.
	Sample = Method[Traffic, Answer]{"sample"}
	// Hold opens a slow request straight to a pod, and returns once it is in flight.
	Hold = Method[Holding, None]{"hold"}
	// Release lets the request held on a pod finish, and returns once its line is emitted.
	Release = Method[Releasing, None]{"release"}
)

// Traffic says what a client sends, and where.
type Traffic struct {
	Address string       `json:"address"` // ip:port
	Host    string       `json:"host"`    // for the Host header and SNI, unless a header sets it
	Clients cell.Clients `json:"clients"`
	// Mix, if there is one, takes the place of the clients' one request. Seed gives its order.
	Mix  []mix.Request `json:"mix,omitempty"`
	Seed int64         `json:"seed,omitempty"`
	// Body takes the place of the clients' own, and need not be text.
	Body []byte `json:"body,omitempty"`
	// BuiltIn says that the server is ours, and names its pod in each answer.
	BuiltIn bool `json:"builtIn"`
	// Phase, from 0 to 1, offsets this client's requests within its period.
	Phase float64 `json:"phase"`
	// GRPC stands for the path and the body, if the clients name a gRPC method.
	GRPC *GRPCCall `json:"grpc,omitempty"`
	// Behind is nil unless Address is a proxy's.
	Behind *Behind `json:"behind,omitempty"`
	// Discovery is nil unless the client picks pods for itself. Then Address is one pod's, for what is no traffic.
	Discovery *Discovery `json:"discovery,omitempty"`
}

// Discovery says where a client finds the pods.
type Discovery struct {
	// Pools has the Services to watch, or the one to resolve.
	Pools []Scope `json:"pools"`
	// Rule names each of them as NAMESPACE/NAME. It is nil with DNS.
	Rule *cell.Rule `json:"rule,omitempty"`
	// DNS is the host:port to resolve.
	DNS string `json:"dns,omitempty"`
}

// Behind says how to reach the pods without their proxy.
type Behind struct {
	Address  string        `json:"address"` // of their Service
	Protocol cell.Protocol `json:"protocol"`
	TLS      bool          `json:"tls,omitempty"`
}

// Direct returns the traffic as the pods take it.
func (t Traffic) Direct() Traffic {
	if b := t.Behind; b != nil {
		t.Address, t.Clients.Protocol, t.Clients.TLS, t.Behind = b.Address, b.Protocol, b.TLS, nil
	}
	return t
}

// Cutoff ends a run for a client. Requests that began up to Before and are still
// open after Patience are emitted with the outcome "open".
type Cutoff struct {
	Before   float64       `json:"before"`
	Patience cell.Duration `json:"patience"`
}

// Answer is the result of a Sample.
type Answer struct {
	Outcome lines.Outcome `json:"outcome"`
	Error   string        `json:"error,omitempty"`
	// Body is the start of the answer, without what it echoes of the request. It is for the terminal, never for a record.
	Body string `json:"body,omitempty"`
}

// Holding names the pod on which to hold a request.
type Holding struct {
	Pod     string `json:"pod"`
	Address string `json:"address"` // the pod's own ip:port
	// Workload names the pod's, unless that is the one under test. As, if it is set, replaces the client's own traffic.
	Workload string   `json:"workload,omitempty"`
	As       *Traffic `json:"as,omitempty"`
	// Relays says that the pod calls another workload that may stop too, whose failure it would pass on.
	Relays bool `json:"relays,omitempty"`
	// Intercepted says that a sidecar takes the pod's requests, and hands them on to the server.
	Intercepted bool `json:"intercepted,omitempty"`
}

// Releasing ends a hold. Signal is the stamp of the pod's stop signal, or nil if none was seen.
type Releasing struct {
	Pod    string   `json:"pod"`
	Signal *float64 `json:"signal"`
}
