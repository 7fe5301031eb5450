package wire

// Watch makes the watcher follow these scopes and the nodes, in place of
// whatever it followed. It emits their current state before it returns.
var Watch = Method[[]Scope, None]{"watch"}

// Scope is a set of pods and the Service in front of them, if it names one. Scopes may share pods.
type Scope struct {
	Namespace string            `json:"namespace"`
	Selector  map[string]string `json:"selector"`
	Service   string            `json:"service"`
	// PortName picks the Service's port. It is empty for an unnamed one.
	PortName string `json:"portName"`
	// Ztunnel says that the pods are an ambient mesh's node proxies, which have no Service.
	Ztunnel bool `json:"ztunnel,omitempty"`
	// Autoscaled, as KIND/NAME, is the controller whose autoscaler to follow.
	Autoscaled string `json:"autoscaled,omitempty"`
}

// Pool names the scope's Service as a resolved rule does.
func (s Scope) Pool() string { return s.Namespace + "/" + s.Service }
