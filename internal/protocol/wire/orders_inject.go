package wire

import "github.com/kubectl-lab/kubectl-lab/internal/spec/cell"

// The orders by which an agent harms its node, and makes it whole.
var (
	// Inject stores the undo of a fault on the node, and then applies the fault.
	Inject = Method[NodeFault, Span]{"inject"}
	// Undo ends the fault with this ID and reports its evidence. For a fault that
	// has already ended, it reports the end that it had.
	Undo = Method[string, Undone]{"undo"}
	// Leftovers lists the faults in force.
	Leftovers = Method[None, []NodeFault]{"leftovers"}
	// Abilities maps each NodeOp that cannot work on this node to the reason.
	Abilities = Method[None, map[NodeOp]string]{"abilities"}
)

// NodeOp is a kind of harm that an agent can do.
type NodeOp string

// What an agent can do. Each acts on NodeFault.Containers unless it says otherwise.
const (
	OpKill     NodeOp = "kill"     // SIGKILL; nothing to undo
	OpExhaust  NodeOp = "exhaust"  // fill its memory until the OOM killer ends it; nothing to undo
	OpStop     NodeOp = "stop"     // SIGSTOP of every process
	OpSeam     NodeOp = "seam"     // hold a seam of the built-in server
	OpThrottle NodeOp = "throttle" // a CPU quota
	OpDrop     NodeOp = "drop"     // drop the pod's packets from and to Peers
	OpReset    NodeOp = "reset"    // answer Peers' packets with a reset
	OpDelay    NodeOp = "delay"    // delay the pod's packets to Peers
	OpForget   NodeOp = "forget"   // drop a flow with Peers once it has been silent for Silence
	OpRetries  NodeOp = "retries"  // set the pod's tcp_retries2
	OpIsolate  NodeOp = "isolate"  // drop all of the node's traffic; takes no containers
)

// NodeFault is one fault on one node.
type NodeFault struct {
	ID         string      `json:"id"`
	Op         NodeOp      `json:"op"`
	Containers []Container `json:"containers,omitempty"`
	// At is the stamp at which to apply it, so that several nodes act together. Zero is at once.
	At float64 `json:"at,omitempty"`
	// For is how long it lasts: the agent undoes it then, on time, with no further order.
	// It also does when the plugin goes silent, except for OpIsolate, which causes that.
	For cell.Duration `json:"for"`

	Peers     []string      `json:"peers,omitempty"` // IP addresses; none means every peer
	Port      uint16        `json:"port,omitempty"`  // if set, rules touch only the pod's TCP port of this number
	Seam      Seam          `json:"seam,omitempty"`
	Delay     cell.Duration `json:"delay,omitempty"`
	Silence   cell.Duration `json:"silence,omitempty"`
	CPUQuota  cell.Duration `json:"cpuQuota,omitempty"`
	CPUPeriod cell.Duration `json:"cpuPeriod,omitempty"`
	Retries   int           `json:"retries,omitempty"`
}

// Span brackets an act between two stamps.
type Span struct {
	Start float64 `json:"start"`
	End   float64 `json:"end"`
}

// Undone is the end of a fault.
type Undone struct {
	Applied Span `json:"applied"`
	Span    Span `json:"span"`
	// Early says why it ended before its time or its order, if it did.
	Early string `json:"early,omitempty"`
	// Effective says that the kernel showed an effect, and Evidence says which, in words.
	Effective bool   `json:"effective"`
	Evidence  string `json:"evidence"`
}
