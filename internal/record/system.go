package record

import "slices"

// System is what the requests reached from the entry, as the control showed it.
type System struct {
	// Entry is the Service that the clients dial, as NAMESPACE/NAME.
	Entry string `json:"entry"`
	// Requests counts those of the control, against which a hop's calls can be weighed.
	Requests int `json:"requests"`
	// Workloads has the nearest to the entry first. It always has the header's
	// subject and the cluster's DNS, even if no hop leads to them.
	Workloads []Subject `json:"workloads"`
	Services  []Service `json:"services"`
	Hops      []Hop     `json:"hops"`
}

// Service is one port of a Service of the system.
type Service struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// ClusterIP is empty if it is headless.
	ClusterIP string `json:"clusterIP,omitempty"`
	Port      int    `json:"port"`
	// Local says that its internalTrafficPolicy keeps a connection on the caller's node.
	Local bool `json:"local,omitempty"`
	// PublishesUnready says that it lists pods that are not ready as ready.
	PublishesUnready bool `json:"publishesUnready,omitempty"`
	// DNS marks the cluster's DNS.
	DNS bool `json:"dns,omitempty"`
}

// Party is one end of a hop. The zero Party is the lab's clients.
type Party struct {
	Namespace string `json:"namespace,omitempty"`
	Workload  string `json:"workload,omitempty"` // such as deploy/api
	// Container is set on the callee of a hop within a pod, if one declares the port.
	Container string `json:"container,omitempty"`
	// Address is set instead of the others on a callee that is no pod.
	Address string `json:"address,omitempty"`
}

// Hop is one caller and one callee.
type Hop struct {
	From Party `json:"from"`
	To   Party `json:"to"`
	// Port is the callee's own.
	Port int `json:"port"`
	// Service, as NAMESPACE/NAME, is the one whose cluster IP the caller dialled. If it dialled the
	// pods themselves, Direct is set, and Service is one that lists them, headless if there is such.
	Service string `json:"service,omitempty"`
	Direct  bool   `json:"direct,omitempty"`
	// Within marks a hop between the processes of one pod.
	Within bool `json:"within,omitempty"`
	DNS    bool `json:"dns,omitempty"`
	// Calls counts those of the control, and Reused the ones among them that went over a kept connection.
	Calls  int `json:"calls"`
	Reused int `json:"reused,omitempty"`
}

// Reached names the workloads to which hops lead, nearest first. The cluster's DNS is left out.
// A name that comes again in another namespace has that added.
func (s *System) Reached() (refs []string) {
	seen := map[Owned]bool{}
	for _, hop := range s.Hops {
		to, ref := Owned{Namespace: hop.To.Namespace, Workload: hop.To.Workload}, hop.To.Workload
		if ref == "" || hop.DNS || seen[to] {
			continue
		}
		if seen[to] = true; slices.Contains(refs, ref) {
			ref += " in " + to.Namespace
		}
		refs = append(refs, ref)
	}
	return refs
}
