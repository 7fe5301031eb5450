package faults

// Spec asks for a fault. Each kind reads only some of the settings, and a zero
// value stands for that kind's default.
type Spec struct {
	Kind string `json:"kind"`
	// Duration is how long the fault lasts.
	Duration Duration `json:"duration,omitempty"`
	// Flaps repeats a fault that heals, within one run.
	Flaps []Flap `json:"flaps,omitempty"`
	// Of says what the fault hits: "dependency", "replicas", "target" or "kube-proxy".
	Of string `json:"of,omitempty"`
	// Lead is how long kube-proxy has been frozen when the pod is deleted.
	Lead Duration `json:"lead,omitempty"`
	// Delay is the latency to add.
	Delay Duration `json:"delay,omitempty"`
	// CPUQuota is the CPU time that a throttled container gets in each CPUPeriod.
	CPUQuota  Duration `json:"cpuQuota,omitempty"`
	CPUPeriod Duration `json:"cpuPeriod,omitempty"`
	// Quiet pauses the clients during a black hole.
	Quiet bool `json:"quiet,omitempty"`
	// Retries sets the clients' tcp_retries2 for the run.
	Retries int `json:"retries,omitempty"`
	// Middlebox forgets a flow that has been silent for this long.
	Middlebox Duration `json:"middlebox,omitempty"`
	// Serves lets a pod that reports it cannot serve answer requests all the same.
	Serves bool `json:"serves,omitempty"`
	// To is the replica count after a scale-in.
	To int `json:"to,omitempty"`
	// BusyProxy makes kube-proxy sync just before the fault, so that the fault's
	// own change has to wait out minSyncPeriod.
	BusyProxy bool `json:"busyProxy,omitempty"`
	// WholeNode makes a drain evict every pod that kubectl drain would, and not only the replicas.
	WholeNode bool `json:"wholeNode,omitempty"`
	// Node is the worker to drain. Without it, the runs take the workers in turn.
	Node string `json:"node,omitempty"`
	// Close makes idle clients close their connections, which leaves a mesh's tunnels unused.
	Close bool `json:"close,omitempty"`
	// Account is the service account that a policy denies, if not the clients' own.
	Account string `json:"account,omitempty"`
	// Deadline is how long a deleted ztunnel serves its open connections.
	Deadline Duration `json:"deadline,omitempty"`
	// Lifetime is how long ztunnel's certificates are valid.
	Lifetime Duration `json:"lifetime,omitempty"`

	// Loads is the schedule of an autoscale fault. After its last step the load is dropped.
	Loads []Load `json:"loads,omitempty"`
	// MaxReplicas, Resource and Utilization set up the autoscaler that the lab adds.
	MaxReplicas int    `json:"maxReplicas,omitempty"`
	Resource    string `json:"resource,omitempty"`
	Utilization int    `json:"utilization,omitempty"`
	// Stabilization is the autoscaler's window before a scale-in.
	Stabilization Duration `json:"stabilization,omitempty"`
}

// Flap is one repeat of a fault.
type Flap struct {
	Rest     Duration `json:"rest"`
	Duration Duration `json:"duration"`
}
