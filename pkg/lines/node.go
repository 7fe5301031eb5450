package lines

var nodeKinds = []Line{
	&Rules{}, &RulesFailure{}, &Connection{}, &Stale{}, &Stalled{}, &Signal{}, &Listener{}, &Exit{},
	&Segment{}, &Drops{}, &Pressure{},
}

// Rules is a change in the backends to which one node sends new connections.
type Rules struct {
	Head
	Node     string   `json:"node"`
	Backends []string `json:"b"` // sorted, as ip:port
	// The change happened after Prev and by T. For a commit event the two are
	// equal. Prev is nil on the first reading.
	Prev *float64 `json:"prev"`
}

// RulesFailure says that a node's rules could not be read.
type RulesFailure struct {
	Head
	Node string `json:"node"`
	Why  string `json:"why"`
}

// Connection names the backend that a node chose for a client's connection.
type Connection struct {
	Head
	Node    string `json:"node"`
	From    string `json:"from"` // the client's ip:port
	Backend string `json:"to"`   // ip:port
}

// Flow is a conntrack entry for the Service.
type Flow struct {
	Node      string `json:"node"`
	Client    string `json:"client"`
	Backend   string `json:"backend"`
	State     string `json:"state"`
	Unreplied bool   `json:"unreplied"`
}

// Stale is an entry that points at a backend which the node's rules no longer list.
type Stale struct {
	Head
	Flow
}

// Stalled is a handshake that has had no answer.
type Stalled struct {
	Head
	Flow
}

// Process names a process of a workload's container.
type Process struct {
	Pod       string `json:"pod"`
	Container string `json:"container,omitempty"`
}

// Signal is a signal sent to a container's first process.
type Signal struct {
	Head
	Process
	UID    string `json:"uid,omitempty"` // the pod's
	Signal string `json:"signal"`        // such as SIGTERM
	// Ignored says that the kernel discarded it, as it does when PID 1 has no handler.
	// It also marks a SIGTERM that the process raised again, to get the default action.
	Ignored bool `json:"ignored,omitempty"`
}

// Listener is a pod's TCP port getting its first listener or losing its last.
// Containers share their pod's ports, so it names none.
type Listener struct {
	Head
	Process
	UID  string `json:"uid,omitempty"` // the pod's
	Port int    `json:"port"`
	Open bool   `json:"open"`
	// Address is the IP on which it opened: 0.0.0.0 or :: for all. A port that
	// was open on loopback alone opens once more when it gets another address.
	Address string `json:"addr,omitempty"`
	// Found says that it was open before the agent started, and T is when the agent found it.
	Found bool `json:"found,omitempty"`
}

// Exit is the end of a container's first process.
type Exit struct {
	Head
	Process
	UID string `json:"uid,omitempty"` // the pod's
}

// Segment is a notable TCP segment of a workload's pod: "reset-sent",
// "reset-received" or "retransmit".
type Segment struct {
	Head
	What   string `json:"what"`
	Pod    string `json:"pod"`
	UID    string `json:"uid,omitempty"`
	Local  string `json:"local"`
	Remote string `json:"remote"`
}

// Drops lists the kernel's drop counters that grew, on a node or in one of its pods.
type Drops struct {
	Head
	Node  string            `json:"node"`
	Pod   string            `json:"pod,omitempty"`
	Grown map[string]uint64 `json:"grown"`
}

// Pressure is the host's CPU load since the line before, as shares from 0 to 1.
type Pressure struct {
	Head
	Idle    float64  `json:"idle"`
	Waiting *float64 `json:"waiting,omitempty"` // time in which a task waited for a CPU; nil without PSI
}

// Kind implements Line.
func (*Rules) Kind() string { return "rules" }

// Kind implements Line.
func (*RulesFailure) Kind() string { return "rules-fail" }

// Kind implements Line.
func (*Connection) Kind() string { return "conn" }

// Kind implements Line.
func (*Stale) Kind() string { return "stale" }

// Kind implements Line.
func (*Stalled) Kind() string { return "stalled" }

// Kind implements Line.
func (*Signal) Kind() string { return "kernel.signal" }

// Kind implements Line.
func (*Listener) Kind() string { return "kernel.listen" }

// Kind implements Line.
func (*Exit) Kind() string { return "kernel.exit" }

// Kind implements Line.
func (*Segment) Kind() string { return "kernel.tcp" }

// Kind implements Line.
func (*Drops) Kind() string { return "drops" }

// Kind implements Line.
func (*Pressure) Kind() string { return "pressure" }
