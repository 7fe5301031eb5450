package lines

var hopKinds = []Line{&Call{}, &Hangup{}, &Routes{}, &Queue{}}

// Link is a connection, as the pod that opened it sees it.
type Link struct {
	From string `json:"from"` // the caller's ip:port
	To   string `json:"to"`   // the ip:port that it dialled: a Service's, a pod's or any other
	// Backend is the ip:port to which the node sent it, if that is not To.
	Backend string `json:"b,omitempty"`
	// Within is the UID of the pod, if the connection never leaves it.
	Within string `json:"in,omitempty"`
	// Age is how long the connection had been open at T, or at least known, if it is Found.
	Age float64 `json:"age,omitempty"`
	// Found says that it was opened before the agent looked.
	Found bool `json:"found,omitempty"`
	// Idle is how long it had carried no data at T.
	Idle float64 `json:"idle,omitempty"`
}

// The outcomes that only a Call has. It may also be OK, Refused, Unreachable, Reset or StillOpen.
const (
	Closed    Outcome = "closed"    // the callee closed the connection and did not answer
	Abandoned Outcome = "abandoned" // the caller gave up before any answer
	Connected Outcome = "connected" // the handshake succeeded, and neither side sent anything
)

// Call is a pod's attempt to get an answer: from its connect, or from its first bytes on a
// kept connection, until the first bytes come back. It is read from packet headers, so OK says
// that the callee answered, and not what. T is its start; it is written when it ends.
// One that takes a second is also written then, as StillOpen.
type Call struct {
	Head
	Link
	Duration float64 `json:"d"`
	Outcome  Outcome `json:"o"`
	Reused   bool    `json:"u,omitempty"` // it went over a connection that was already open
	// Taken says that the callee's kernel had acknowledged all that the caller sent. OK implies it.
	Taken bool `json:"taken,omitempty"`
	// Last is how long after T the caller last sent new bytes, if that is a millisecond or more.
	Last float64 `json:"last,omitempty"`
	// More counts further calls on the connection, which are folded into this line since each
	// began within a millisecond of the answer before. All were OK, and Duration spans them.
	More int `json:"more,omitempty"`
	// Lookup marks a query to port 53 over UDP.
	Lookup bool `json:"dns,omitempty"`
}

// Hangup is the first FIN or reset of a connection that had been established.
type Hangup struct {
	Head
	Link
	ByCallee bool `json:"callee,omitempty"`
	Reset    bool `json:"reset,omitempty"`
}

// Routes is a change in one node's backends of a Service of the system, other than the one that Rules tells of.
type Routes struct {
	Rules
	Service string `json:"svc"` // its cluster ip:port
}

// Queue is a change in the number of connections that wait for a pod's listener to accept them.
type Queue struct {
	Head
	Pod     string `json:"pod"`
	UID     string `json:"uid,omitempty"`
	Port    int    `json:"port"`
	Waiting int    `json:"waiting"`
	Limit   int    `json:"limit"`
}

// Kind implements Line.
func (*Call) Kind() string { return "call" }

// Kind implements Line.
func (*Hangup) Kind() string { return "hangup" }

// Kind implements Line.
func (*Routes) Kind() string { return "routes" }

// Kind implements Line.
func (*Queue) Kind() string { return "kernel.queue" }
