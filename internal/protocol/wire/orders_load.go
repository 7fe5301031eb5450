package wire

import (
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// The orders by which a client raises the load.
var (
	// Pace changes the rate of the traffic, and keeps its connections.
	Pace = Method[float64, None]{"pace"}
	// Consume spreads a load over the built-in server's replicas, in place of any other. An empty one ends that.
	Consume = Method[Consumption, None]{"consume"}
)

// Consumption is a total for the replicas behind an address to share.
type Consumption struct {
	Address string      `json:"address"` // ip:port
	Load    faults.Load `json:"load"`
}

// PortionPath is where the built-in server takes a Portion, on cell.LoadPort.
const PortionPath = "/consume"

// Portion is a small share of a load, which the replica that gets it consumes for a time.
type Portion struct {
	Millicores float64       `json:"millicores"`
	Bytes      int           `json:"bytes"`
	Metric     float64       `json:"metric"`
	For        cell.Duration `json:"for"`
}
