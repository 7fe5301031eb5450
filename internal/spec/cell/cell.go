// Package cell describes one experiment as data: workload, clients, fault and prediction.
//
// A cell is always complete. Readers start from New and lay the user's values
// over it, so a zero such as a shutdown hold of 0s means what it says.
package cell

import (
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/traits"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// The type of a cell file.
const (
	APIVersion = "kubectl-lab/v1"
	Kind       = "Cell"
)

// Duration is a length of time that is written as "2s".
type Duration = faults.Duration

// Second and Millisecond are units for writing a Duration.
const (
	Second      = Duration(time.Second)
	Millisecond = Duration(time.Millisecond)
)

// Cell is one experiment.
type Cell struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       Spec     `json:"spec"`
}

// Metadata names a cell.
type Metadata struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// Spec has exactly one of Server and Workload.
type Spec struct {
	Cluster  Cluster     `json:"cluster,omitzero"`
	Server   *Server     `json:"server,omitempty"`
	Workload *Workload   `json:"workload,omitempty"`
	Clients  Clients     `json:"clients"`
	Fault    faults.Spec `json:"fault"`
	// Expect is nil when the prediction is to be derived from the laws.
	// In a record it is always there.
	Expect *Prediction `json:"expect,omitempty"`
	// Calibrates marks a cell that measures propagation and tests no claim.
	Calibrates bool `json:"calibrates,omitempty"`
	Runs       int  `json:"runs"`
	Warmups    int  `json:"warmups,omitempty"`
	// Seed fixes the random phase of each run's fault. Zero picks a new one.
	Seed int64 `json:"seed,omitempty"`
}

// Traits says what the cell's fault does.
func (s Spec) Traits() traits.Fault { return traits.Of(s.Fault) }

// Cluster is what a cell needs of its cluster. A zero value accepts anything.
type Cluster struct {
	Dataplane     string   `json:"dataplane,omitempty"` // iptables, nftables, ipvs or cilium
	Workers       int      `json:"workers,omitempty"`
	Mesh          string   `json:"mesh,omitempty"` // sidecar or ambient
	MinSyncPeriod Duration `json:"minSyncPeriod,omitempty"`
}

// Workload names the user's own workload.
type Workload struct {
	// Ref is TYPE/NAME: a controller, such as a Deployment, or a Service.
	// It may be empty if Via is set and the fault hits the whole system.
	Ref       string `json:"ref,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Manifests are files or folders to apply first.
	Manifests []string `json:"manifests,omitempty"`
	Service   string   `json:"service,omitempty"`
	Port      string   `json:"port,omitempty"` // the Service's port, by name or number
	Container string   `json:"container,omitempty"`
	// Via sends the clients through a proxy, named as ParseVia reads it.
	Via string `json:"via,omitempty"`
	// Dependency is the Service, as NAME or NAMESPACE/NAME, that a fault of the dependency hits.
	Dependency string `json:"dependency,omitempty"`
	// Warmup is how long traffic flows, uncounted, before the control.
	Warmup Duration `json:"warmup,omitempty"`
	// ReadyTimeout bounds each wait for the workload to be ready. Zero is five minutes.
	ReadyTimeout Duration `json:"readyTimeout,omitempty"`
}

// New returns a cell for the built-in server with every default, and no fault.
func New(name string) Cell {
	server := DefaultServer()
	return Cell{
		APIVersion: APIVersion,
		Kind:       Kind,
		Metadata:   Metadata{Name: name},
		Spec:       Spec{Server: &server, Clients: DefaultClients(), Runs: 6},
	}
}
