package cell

import (
	"regexp"
	"slices"
	"strings"
)

// Rule says to which pods a key goes. It has exactly one of Sharded, Replicated
// and Service, or none for the pool of the workload's own Service. As a member
// of another rule, a pool stands for each of its pods.
type Rule struct {
	// Sharded picks one member by the key.
	Sharded []Rule `json:"sharded,omitzero"`
	// Replicated writes to every member, and reads from one.
	Replicated []Rule `json:"replicated,omitzero"`
	// Service is NAME or NAMESPACE/NAME. Its ready endpoints are the pool.
	Service string `json:"service,omitempty"`
	// Port is the Service's port, by name or number.
	Port string `json:"port,omitempty"`
}

// IsPool reports whether the rule is a leaf.
func (r *Rule) IsPool() bool { return r.Sharded == nil && r.Replicated == nil }

// Members returns those of a rule that is no pool.
func (r *Rule) Members() []Rule {
	if r.Replicated != nil {
		return r.Replicated
	}
	return r.Sharded
}

// Kind names a rule that is no pool: sharded or replicated.
func (r *Rule) Kind() string {
	if r.Replicated != nil {
		return "replicated"
	}
	return "sharded"
}

// Pools returns the rule's leaves, in order.
func (r *Rule) Pools() []*Rule {
	if r.IsPool() {
		return []*Rule{r}
	}
	var pools []*Rule
	for i := range r.Members() {
		pools = append(pools, r.Members()[i].Pools()...)
	}
	return pools
}

// Clone returns a copy that shares no member with r.
func (r *Rule) Clone() Rule {
	clone := *r
	clone.Sharded, clone.Replicated = slices.Clone(r.Sharded), slices.Clone(r.Replicated)
	for i, member := range clone.Members() {
		clone.Members()[i] = member.Clone()
	}
	return clone
}

// ServiceIn returns the namespace and the name of a pool's Service.
func (r *Rule) ServiceIn(usual string) (namespace, name string) {
	if namespace, name, qualified := strings.Cut(r.Service, "/"); qualified {
		return namespace, name
	}
	return usual, r.Service
}

// Direct reports whether the clients pick pods for themselves, so that kube-proxy plays no part.
func (c Clients) Direct() bool { return c.Route != nil || c.DNS }

// KeyCount is how many keys the requests take in turn.
func (c Clients) KeyCount() int {
	if c.Keys == 0 {
		return 300
	}
	return c.Keys
}

var (
	validService = regexp.MustCompile(`^([a-z0-9-]{1,63}/)?[a-z0-9-]{1,63}$`)
	validPort    = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)
)

// Validate returns nil, or every mistake in a rule that stands alone as Mistakes.
func (r *Rule) Validate() error {
	var found Mistakes
	r.validate(field{"route", &found}, map[string]bool{})
	if len(found) == 0 {
		return nil
	}
	return found
}

func (r *Rule) validate(f field, seen map[string]bool) {
	if r.IsPool() {
		r.validatePool(f, seen)
		return
	}
	if r.Sharded != nil && r.Replicated != nil || r.Service != "" || r.Port != "" {
		f.wrong("a rule is one of sharded, replicated and a service: make the others its members")
	}
	f = f.at(r.Kind())
	if len(r.Members()) == 0 {
		f.wrong("it has no member: add one, such as {service: cache}")
	}
	for i := range r.Members() {
		r.Members()[i].validate(f, seen)
	}
}

func (r *Rule) validatePool(f field, seen map[string]bool) {
	switch {
	case r.Service != "" && !validService.MatchString(r.Service):
		f.at("service").wrong("%q is not a Service's NAME or NAMESPACE/NAME", r.Service)
	case r.Service == "" && r.Port != "":
		f.at("port").wrong("name the service that has this port")
	case r.Port != "" && !validPort.MatchString(r.Port):
		f.at("port").wrong("%q is not a port's name or number", r.Port)
	case seen[r.Service]:
		f.at("service").wrong("the pool of %q is in the rule twice: give each pod one place", r.Service)
	}
	seen[r.Service] = true
}

func (s Spec) validateRouting(f field) {
	c := s.Clients
	f.at("keys").count(c.Keys, 0, 10000)
	if c.Keys != 0 && c.Route == nil && c.Protocol != Memcached {
		f.at("keys").wrong("only memcached clients, and those with a route, have keys")
	}
	if c.Protocol == Memcached && s.Workload == nil {
		f.at("protocol").wrong("the built-in server does not speak memcached: name your own workload")
	}
	if !c.Direct() {
		return
	}
	if c.DNS {
		f = f.at("dns")
	} else {
		f = f.at("route")
	}
	switch {
	case c.DNS && c.Route != nil:
		f.wrong("the clients find the pods by DNS or by a route, not both")
	case c.DNS && c.Protocol != GRPC:
		f.wrong("only gRPC clients resolve a headless Service: set the protocol to grpc")
	case c.DNS && c.Connections > 1:
		f.wrong("such a client has one channel, with a connection to each pod: leave connections out")
	case c.Protocol.IsStream():
		f.wrong("a stream has no key to route by: use http1, h2c, grpc, tcp or memcached")
	case c.OnTarget > 0:
		f.wrong("these clients connect to every pod, so none need be placed: leave onTarget out")
	case s.Workload != nil && s.Workload.Via != "":
		f.wrong("the clients dial the pods or a proxy, not both")
	case s.MeshNeeded() != "":
		f.wrong("in a mesh the proxies pick the pods: leave the mesh out")
	case c.DNS && s.Autoscales() && s.Server != nil:
		f.wrong("the built-in server takes its load through a cluster IP, and a headless Service has none: name your own workload")
	case c.Route != nil:
		c.Route.validate(f, map[string]bool{})
	}
}
