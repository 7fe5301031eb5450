package lines

var proxyKinds = []Line{&Arrival{}}

// Arrival is a connect or a request from a proxy, as it reached a pod's node. It
// is seen even after the pod has gone. A pod gets one of each sort a millisecond at most.
type Arrival struct {
	Head
	Pod  string `json:"pod"`
	From string `json:"from"` // the proxy's ip:port
	// Connect marks the start of a connection. Any other arrival carried data.
	Connect bool `json:"connect,omitempty"`
}

// Kind implements Line.
func (*Arrival) Kind() string { return "arrival" }
