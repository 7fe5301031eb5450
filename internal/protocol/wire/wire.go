// Package wire is the protocol between the plugin and labd.
//
// Each labd serves a Unix socket inside its own container, and the plugin
// reaches it by running "labd attach" through pods/exec. So nothing listens on
// the network, and the API server authorises every order. Both directions carry
// JSON lines: orders one way, replies and batches of observations the other.
package wire

import (
	"encoding/json"
	"time"
)

// Protocol is the version that both ends must speak.
const Protocol = 1

// Paths inside the lab's containers.
const (
	// Binary is where labd lies in its image.
	Binary = "/labd"
	// Socket is where an agent, the watcher or a client takes orders.
	Socket = "/tmp/labd.sock"
	// NodeDir is a folder of the node, mounted at the same path in the agent and in
	// the built-in server. It outlives both.
	NodeDir = "/run/kubectl-lab"
)

// pingEvery is how often the plugin shows that it is still there.
const pingEvery = 500 * time.Millisecond

// Method is an order that takes A and answers R.
type Method[A, R any] struct{ name string }

func (m Method[A, R]) String() string { return m.name }

// None stands for no argument or no result.
type None struct{}

// Now reads the cluster's clock. Like every reply, its own comes after all the
// lines that the source had emitted, so it also serves to flush them.
var Now = Method[None, float64]{"now"}

var (
	hello = Method[greeting, Identity]{"hello"}
	// ping acknowledges the lines up to a sequence number.
	ping = Method[uint64, None]{"ping"}
)

// greeting opens a connection.
type greeting struct {
	Protocol int `json:"protocol"`
	// Follow asks for the lines: those after After if Epoch is the source's, else only new ones.
	Follow bool   `json:"follow"`
	Epoch  string `json:"epoch,omitempty"`
	After  uint64 `json:"after,omitempty"`
}

// Identity is a labd's answer to the greeting.
type Identity struct {
	// Epoch changes when labd restarts.
	Epoch string `json:"epoch"`
	// After is the sequence number after which this connection's lines begin.
	After uint64 `json:"after"`
}

// message is an order (Op), a reply (ID alone) or a batch (Lines).
type message struct {
	ID    uint64            `json:"id,omitempty"`
	Op    string            `json:"op,omitempty"`
	Body  json.RawMessage   `json:"body,omitempty"`
	Error string            `json:"error,omitempty"`
	Lines []json.RawMessage `json:"lines,omitempty"`
	// Last is the sequence number of the last line sent. A reply has it too, so that a loss shows with no later line.
	Last uint64 `json:"last,omitempty"`
}

// Container locates one container on a node. The agent has no access to the API,
// so the plugin tells it.
type Container struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	PodUID    string `json:"podUID"`
	IP        string `json:"ip"`
	Name      string `json:"name"`
	// ID is the runtime's, as a pod's status gives it: containerd://HEX.
	ID string `json:"id"`
}
