package lines

var streamKinds = []Line{&Stream{}}

// StreamEnding is how a stream ended.
type StreamEnding string

// The endings of a stream.
const (
	// StreamClosed is an end that the server chose: the status OK, a close frame or the end of the body.
	StreamClosed StreamEnding = "closed"
	// StreamAnnounced is clean unless its pod was killed, which a client cannot tell: a close after GOAWAY, for one.
	StreamAnnounced StreamEnding = "announced"
	// StreamCut is any other end. It also gives a failed Request.
	StreamCut StreamEnding = "cut"
)

// Stream is a client's stream opening or, if it has an Ending, ending.
type Stream struct {
	Head
	Client    string       `json:"p"`
	Node      string       `json:"n"`
	LocalPort int          `json:"lp,omitempty"`
	Ending    StreamEnding `json:"ending,omitempty"`
	How       string       `json:"how,omitempty"` // such as "close 1001"; never text from the server
	// Gap is the time since the end of the stream that this one replaces.
	Gap float64 `json:"gap,omitempty"`
}

// Kind implements Line.
func (*Stream) Kind() string { return "stream" }

// Failure returns the failed request that stands for the end of this stream. Its Error begins with "stream: ".
func (s *Stream) Failure(outcome Outcome, why string) *Request {
	return &Request{Head: Head{T: s.T}, Outcome: outcome, Error: "stream: " + why, Client: s.Client, Node: s.Node, LocalPort: s.LocalPort, Reused: true}
}
