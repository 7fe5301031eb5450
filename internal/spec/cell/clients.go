package cell

// Clients configures the open-loop client on each node.
type Clients struct {
	Protocol Protocol `json:"protocol"`
	// Rate is requests a second for each client.
	Rate    float64  `json:"rate"`
	Timeout Duration `json:"timeout"`
	// Connections is how many each client keeps and uses in rotation. With zero,
	// http1 and tcp connect for each request, and the others keep one.
	Connections int `json:"connections"`
	// SessionCheck makes an h2c client PING a silent session and replace a dead one.
	SessionCheck *SessionCheck `json:"sessionCheck,omitempty"`
	// OnTarget places this many kept connections, over all clients, on the target pod.
	OnTarget int `json:"onTarget,omitempty"`

	// Requests is an .http, HAR or OpenAPI file, whose requests take the place of Method, Path and Body.
	Requests string `json:"requests,omitempty"`
	// IncludeRequests and ExcludeRequests choose among them, by name or by method.
	IncludeRequests []string `json:"includeRequests,omitempty"`
	ExcludeRequests []string `json:"excludeRequests,omitempty"`

	Method string `json:"method,omitempty"`
	Path   string `json:"path"`
	// Headers are "Name: value". In a record a digest stands in for them, for
	// Body and for the query of Path.
	Headers []string `json:"headers,omitempty"`
	Body    string   `json:"body,omitempty"`
	// BodyFile is a file that takes the place of Body.
	BodyFile string `json:"bodyFile,omitempty"`
	// Accept lists the good HTTP statuses, as "204" or "2xx". Empty means 2xx and 3xx.
	Accept []string `json:"accept,omitempty"`
	// TLS wraps each connection. The server's certificate is not verified.
	TLS bool `json:"tls,omitempty"`
	// SlowPath is a path that answers slowly, for the request that is held across a stop signal.
	SlowPath string `json:"slowPath,omitempty"`
	// GRPCMethod is a method to call in place of Path, and makes Body its request in JSON.
	GRPCMethod string `json:"grpcMethod,omitempty"`
	// Protoset is a file that describes it, for a server with no reflection.
	Protoset string `json:"protoset,omitempty"`

	// Route makes each client watch the endpoints, and pick a pod for each key by itself.
	Route *Rule `json:"route,omitempty"`
	// Keys is how many there are. Zero is the default of KeyCount.
	Keys int `json:"keys,omitempty"`
	// DNS makes a gRPC client resolve a headless Service, and call its pods in turn.
	DNS bool `json:"dns,omitempty"`
}

// SessionCheck sends a PING after Idle with a stream open and no frame, and
// closes the session when no answer comes within Timeout or a stream times out.
type SessionCheck struct {
	Idle    Duration `json:"idle"`
	Timeout Duration `json:"timeout"`
}

// Kept returns how many connections each client keeps open: to each pod, if it picks them for itself.
func (c Clients) Kept() int {
	if c.Connections == 0 && c.Protocol.Traits().Kept {
		return 1
	}
	return c.Connections
}

// DefaultClients returns the clients as they are with no settings. The timeout
// outlasts the first SYN retransmission, which comes just after one second.
func DefaultClients() Clients {
	return Clients{Protocol: HTTP1, Rate: 50, Timeout: 2 * Second, Path: "/"}
}

// DefaultSessionCheck returns the session check as it is with no settings.
func DefaultSessionCheck() SessionCheck {
	return SessionCheck{Idle: 500 * Millisecond, Timeout: 500 * Millisecond}
}
