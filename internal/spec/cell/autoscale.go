package cell

import (
	"cmp"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// What the built-in server requests under an autoscaler, and its limit when it is to run out of memory.
const (
	AutoscaledCPU    faults.Millicores = 200
	AutoscaledMemory faults.Mebibytes  = 128
	MemoryLimit      faults.Mebibytes  = 64
)

// Controllers are the kinds of controller that the built-in server can have. The first is the default.
var Controllers = []string{"Deployment", "ReplicaSet", "ReplicationController"}

// Autoscaler is the settings of a HorizontalPodAutoscaler.
type Autoscaler struct {
	// Own is the name of the workload's own autoscaler. It is empty for the lab's.
	Own string `json:"own,omitempty"`
	Min int    `json:"min"`
	Max int    `json:"max"`
	// Resource and Utilization are known only of the lab's.
	Resource    string `json:"resource,omitempty"`
	Utilization int    `json:"utilization,omitempty"`
	// Stabilization is the window before a scale-in.
	Stabilization Duration `json:"stabilization"`
	// Paced says that its behavior slows the scaling in other ways.
	Paced bool `json:"paced,omitempty"`
}

// NewAutoscaler returns the autoscaler that the lab puts on a workload with so many replicas.
func NewAutoscaler(fault faults.Spec, replicas int) Autoscaler {
	return Autoscaler{
		Min: replicas, Max: cmp.Or(fault.MaxReplicas, replicas+2),
		Resource: cmp.Or(fault.Resource, "cpu"), Utilization: cmp.Or(fault.Utilization, 50),
		Stabilization: cmp.Or(fault.Stabilization, 15*Second),
	}
}

// Target is what the autoscaler lets each replica of the built-in server use, in millicores or mebibytes.
func (a Autoscaler) Target() float64 {
	request := float64(AutoscaledCPU)
	if a.Resource == "memory" {
		request = float64(AutoscaledMemory)
	}
	return request * float64(a.Utilization) / 100
}

// Autoscales reports whether the fault puts the workload under load and an autoscaler.
func (s Spec) Autoscales() bool { return s.Traits().Autoscales() }

// Loads returns the schedule of an autoscale fault, with each step's duration.
func (s Spec) Loads() []faults.Load {
	fault, _ := faults.Complete(s.Fault) // Validate reports a bad one
	loads := append([]faults.Load{}, fault.Loads...)
	if len(loads) == 0 {
		loads = append(loads, s.usualLoad())
	}
	for i := range loads {
		loads[i].Duration = cmp.Or(loads[i].Duration, fault.Duration)
	}
	return loads
}

// usualLoad keeps even the most replicas well above their target. Below it, the
// autoscaler leaves out the pods that are new, and can scale in under load.
func (s Spec) usualLoad() faults.Load {
	if s.Server == nil {
		return faults.Load{Rate: min(10*s.Clients.Rate, mostRate)}
	}
	autoscaler := NewAutoscaler(s.Fault, s.Server.Replicas)
	total := autoscaler.Target() * float64(autoscaler.Max) * 5 / 3
	if autoscaler.Resource == "memory" {
		return faults.Load{Memory: faults.Mebibytes(min(total, 4096))}
	}
	return faults.Load{CPU: faults.Millicores(min(total, 32000))}
}
