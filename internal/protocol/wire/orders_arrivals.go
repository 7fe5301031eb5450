package wire

// FollowArrivals makes an agent report what a proxy sends to some pods of its node, in place
// of any earlier ones. It ends with no pods, or when the plugin has gone.
var FollowArrivals = Method[ArrivalScope, None]{"follow-arrivals"}

// ArrivalScope says whose traffic to report.
type ArrivalScope struct {
	// Pods has each pod's name, by its ip:port.
	Pods map[string]string `json:"pods"`
	// Ignore has the IPs of the clients, whose held requests go straight to the pods.
	Ignore []string `json:"ignore"`
}
