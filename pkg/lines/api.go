package lines

var apiKinds = []Line{&Pod{}, &Slice{}, &Event{}, &Node{}, &WatchFailure{}}

// Pod is a change to a pod, stamped when the watcher received it.
type Pod struct {
	Head
	Type       string            `json:"type"` // ADDED, MODIFIED or DELETED
	Namespace  string            `json:"ns,omitempty"`
	Name       string            `json:"name"`
	UID        string            `json:"uid,omitempty"` // a StatefulSet reuses names
	Deleting   bool              `json:"del"`
	Ready      bool              `json:"ready"`
	Labels     map[string]string `json:"labels,omitempty"`
	Node       string            `json:"node,omitempty"`
	IP         string            `json:"ip,omitempty"`
	Phase      string            `json:"phase,omitempty"`
	Containers []Container       `json:"cs,omitempty"`
	// Owner is the workload that made it, such as deploy/api or job/migrate, or else pod/NAME.
	Owner string `json:"owner,omitempty"`
}

// Container is the status of one container, native sidecars included.
type Container struct {
	Name     string `json:"n"`
	Ready    bool   `json:"r"`
	Restarts int    `json:"rc"`
	ID       string `json:"id,omitempty"`
	State    string `json:"state,omitempty"` // waiting, running or terminated
	// Reason and ExitCode are those of the current state, or else of the last exit.
	Reason   string `json:"reason,omitempty"`
	ExitCode *int   `json:"code,omitempty"`
}

// Killed reports whether SIGKILL has ended the container. The kubelet gives the
// same code, with another reason, to one that it has lost track of.
func (c Container) Killed() bool {
	return c.State == "terminated" && c.Reason == "Error" && c.ExitCode != nil && *c.ExitCode == 128+9
}

// Slice is all the endpoints of a Service, merged over its EndpointSlices.
type Slice struct {
	Head
	Namespace string     `json:"ns,omitempty"`
	Service   string     `json:"svc"`
	Endpoints []Endpoint `json:"eps"`
}

// Endpoint is one address of a Service.
type Endpoint struct {
	IP          string `json:"ip"`
	Port        int    `json:"port,omitempty"`
	Ready       bool   `json:"r"`
	Serving     bool   `json:"s"`
	Terminating bool   `json:"x"`
	Pod         string `json:"pod,omitempty"`
	Node        string `json:"node,omitempty"`
}

// Event is a Kubernetes event about a pod. Its message is left out, since it
// can quote a hook's command or a probe's answer.
type Event struct {
	Head
	Namespace string `json:"ns,omitempty"`
	Object    string `json:"obj"`
	Reason    string `json:"reason"`
	Container string `json:"container,omitempty"`
	Probe     string `json:"probe,omitempty"` // readiness, liveness or startup, if the event is about one
}

// Node is a change in a node's readiness or cordon.
type Node struct {
	Head
	Name     string `json:"name"`
	Ready    bool   `json:"ready"`
	Cordoned bool   `json:"cordoned,omitempty"`
}

// WatchFailure says that a watch broke. Changes until it resumes are stamped late.
type WatchFailure struct {
	Head
	Resource string `json:"path"`
	Why      string `json:"why"`
}

// Kind implements Line.
func (*Pod) Kind() string { return "pod" }

// Kind implements Line.
func (*Slice) Kind() string { return "slice" }

// Kind implements Line.
func (*Event) Kind() string { return "event" }

// Kind implements Line.
func (*Node) Kind() string { return "node" }

// Kind implements Line.
func (*WatchFailure) Kind() string { return "watch-fail" }
