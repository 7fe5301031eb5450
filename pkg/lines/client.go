package lines

var clientKinds = []Line{&Request{}, &Socket{}, &Client{}, &Held{}}

// Outcome is how a request ended. Besides the constants there are "503",
// "status-N" for any other HTTP status that is not accepted, "grpc-Code"
// for a gRPC status that the server sent, and "close-N" for a WebSocket's error.
type Outcome string

// The outcomes that name no status. Anything but OK is a failure.
const (
	OK          Outcome = "ok"
	Refused     Outcome = "refused"
	Reset       Outcome = "reset"
	Timeout     Outcome = "timeout"
	Unreachable Outcome = "unreachable"
	Truncated   Outcome = "truncated"  // the answer began, and its body was cut short
	WrongBody   Outcome = "wrong-body" // the status was good, and the body lacked the text that it must contain
	StillOpen   Outcome = "open"       // no answer by the end of the run
	Denied      Outcome = "denied"
	Error       Outcome = "error"
)

// Request is one call by a client. T is its start; it is written when it ends.
type Request struct {
	Head
	Duration  float64 `json:"d"`
	Outcome   Outcome `json:"o"`
	Client    string  `json:"p"`
	Node      string  `json:"n"`
	Backend   string  `json:"b,omitempty"`    // the pod that answered, if it named itself
	LocalPort int     `json:"lp,omitempty"`   // known for failed connects too
	Error     string  `json:"e,omitempty"`    // never text from the server
	Resent    int     `json:"r,omitempty"`    // times that the request was sent again
	Reused    bool    `json:"u,omitempty"`    // it went over a connection that was already open
	Connect   float64 `json:"c,omitempty"`    // from T until the connect succeeded or failed
	Late      float64 `json:"late,omitempty"` // how long after its due time it started
	// To is the ip:port of the pod that the client picked, if it picks for itself. Of a
	// write to several, it is the first that failed, or else the first.
	To    string      `json:"to,omitempty"`
	Cache CacheResult `json:"cache,omitempty"`
	// Name says which request it was, if the clients send those of a file.
	Name string `json:"q,omitempty"`
}

// Socket is a kept connection opening ("connect") or ending ("close").
type Socket struct {
	Head
	What         string `json:"what"`
	Client       string `json:"p"`
	Node         string `json:"n"`
	LocalPort    int    `json:"lp,omitempty"`
	LocalAddress string `json:"la,omitempty"`
	Error        string `json:"err,omitempty"`
}

// Client is a change in a client's conduct: "start", "pause", "resume",
// "reconnect", "placed" or "session-check".
type Client struct {
	Head
	What      string `json:"what"`
	Client    string `json:"p"`
	Node      string `json:"n"`
	LocalPort int    `json:"lp,omitempty"`
	Why       string `json:"why,omitempty"`
}

// HeldResult is the fate of a request that was held open across a stop signal.
type HeldResult string

// The fates of a held request.
const (
	HeldFinished  HeldResult = "finished"
	HeldCut       HeldResult = "cut"
	HeldNotTested HeldResult = "not-tested"
)

// Held is a slow request sent straight to a dying pod. It does not count as a
// Request. T is its start.
type Held struct {
	Head
	Duration float64    `json:"d"`
	Pod      string     `json:"pod"`
	Result   HeldResult `json:"result"`
	Why      string     `json:"why,omitempty"`
}

// Kind implements Line.
func (*Request) Kind() string { return "req" }

// Kind implements Line.
func (*Socket) Kind() string { return "sock" }

// Kind implements Line.
func (*Client) Kind() string { return "client" }

// Kind implements Line.
func (*Held) Kind() string { return "held" }
