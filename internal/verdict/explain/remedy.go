package explain

// Remedy is one change that a cause or a risk calls for. It has been checked against the workload's settings and the record.
type Remedy struct {
	Kind      RemedyKind `json:"kind"`
	Namespace string     `json:"namespace,omitempty"`
	// Workload is what to change, such as deploy/api, and Container the one meant, if the change is to one.
	Workload  string `json:"workload,omitempty"`
	Container string `json:"container,omitempty"`
	// Seconds is the length of the sleep, the grace period or the wait that the kind names.
	Seconds int `json:"seconds,omitempty"`
	// Grace is the terminationGracePeriodSeconds that a hook needs, if the present one is too short.
	Grace   int    `json:"grace,omitempty"`
	Signal  string `json:"signal,omitempty"`
	Port    int    `json:"port,omitempty"`
	Service string `json:"service,omitempty"`
	// Words tell the change to a person, as a clause that can follow "Fix: ".
	Words string `json:"words"`
}

// RemedyKind is a sort of change. All but InApp and Elsewhere are changes to manifests.
type RemedyKind string

// The kinds of Remedy, with the fields that each uses.
const (
	Sleep          RemedyKind = "sleep"           // Container sleeps for Seconds in all in its preStop hook; Grace
	SleepFirst     RemedyKind = "sleep-first"     // Container's hook sleeps for Seconds before it does anything else; Grace
	GracefulStop   RemedyKind = "graceful-stop"   // after its sleep, Container's hook sends Signal to the server and waits for its exit
	LongerGrace    RemedyKind = "grace"           // terminationGracePeriodSeconds becomes Seconds
	ReadinessProbe RemedyKind = "readiness-probe" // Container's readiness probe makes a request on Port; a store's only connects
	StartupProbe   RemedyKind = "startup-probe"   // Container gets a startup probe that allows Seconds
	MinReady       RemedyKind = "min-ready"       // minReadySeconds becomes Seconds
	Surge          RemedyKind = "surge"           // a rolling update with maxSurge: 1 and maxUnavailable: 0
	Replicas       RemedyKind = "replicas"        // two replicas; never for a store
	Spread         RemedyKind = "spread"          // the replicas are spread over nodes
	Budget         RemedyKind = "budget"          // a PodDisruptionBudget with maxUnavailable: 1
	NativeSidecar  RemedyKind = "native-sidecar"  // Container becomes an init container with restartPolicy: Always
	ReadyOnly      RemedyKind = "ready-only"      // Service loses publishNotReadyAddresses
	InApp          RemedyKind = "app"             // the app's code or own settings must change
	Elsewhere      RemedyKind = "other"           // the cluster, the mesh, the clients, or a setting with no one right value
)
