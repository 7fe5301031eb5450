// Package record is the model of a record, a Header and its Runs, and our format of it.
// Package recordfile opens a record of any format.
package record

import (
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/servers"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// The formats that can be read. Only Format is written.
const (
	Format           = "kubectl-lab.record/1"
	ReferenceFormat1 = "systems.kind-cell-record/1"
	ReferenceFormat2 = "systems.kind-cell-record/2"
)

// Header says what was measured, and on what.
type Header struct {
	Format  string    `json:"format"`
	Tool    string    `json:"tool"` // the version of kubectl lab
	At      time.Time `json:"at"`
	Cell    cell.Cell `json:"cell"`
	Cluster Cluster   `json:"cluster"`
	Subject Subject   `json:"subject"`
	// System is nil for the built-in server, and in records from before it was observed.
	System *System `json:"system,omitempty"`
	// Check is nil unless the record is one of those of a "kubectl lab check".
	Check *Check `json:"check,omitempty"`
	// Calibration says where the prediction's propagation band came from.
	Calibration string `json:"calibration,omitempty"`
	Policy      Policy `json:"-"`
	// LeftOut names the settings of another format that have no counterpart in Cell.
	LeftOut []string `json:"-"`
	// Mix is nil unless the clients sent the requests of a file.
	Mix *Mix `json:"mix,omitempty"`
}

// Policy says where the lab that wrote a record observed or judged otherwise than ours. Ours is the zero value.
type Policy struct {
	// RawArithmetic lets floating-point residue decide a value that meets a limit, and rounds a half upwards.
	RawArithmetic bool
	// Lenient makes thin evidence, and too few runs, a warning where we would void.
	Lenient bool
	// ChangesOnly says that runs begin with no snapshot, so a source with no line has merely not changed.
	ChangesOnly bool
	// BareRequests says that a request tells neither whether it reused a connection nor, in our words, how it failed.
	BareRequests bool
	// Sessions is how many of a client's last requests show its connections, with zero for all. Nil leaves that to the cell.
	Sessions *int
	// UpperMedian reports failed requests by the upper of two middle runs.
	UpperMedian bool
}

// Cluster describes the cluster and its host.
type Cluster struct {
	Context       string        `json:"context"`
	Kubernetes    string        `json:"kubernetes"`
	Dataplane     string        `json:"dataplane"`
	MinSyncPeriod cell.Duration `json:"minSyncPeriod"`
	Mesh          string        `json:"mesh,omitempty"`
	Architecture  string        `json:"architecture"`
	CPUs          int           `json:"cpus"`
	Cgroups       int           `json:"cgroups,omitempty"` // version 1 or 2
	Nodes         []Node        `json:"nodes"`
	LabImage      string        `json:"labImage,omitempty"`
	// DNSCache is how long the cluster's DNS may repeat an answer about a Service, or nil if that is not known.
	DNSCache *cell.Duration `json:"dnsCache,omitempty"`
	// SharedBy is how many clusters like this one shared the runs, if the record says.
	SharedBy int `json:"-"`
	// Missing maps each kernel source that could not be used to the reason.
	Missing map[string]string `json:"missing,omitempty"`
}

// Node describes one node.
type Node struct {
	Name    string `json:"name"`
	Kubelet string `json:"kubelet"`
	Kernel  string `json:"kernel"`
	Runtime string `json:"runtime"`
	OS      string `json:"os"`
}

// Subject is the workload under test, as the lab found it.
type Subject struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"` // such as deploy/shop
	// Selector picks the workload's pods by their labels.
	Selector  map[string]string `json:"selector"`
	Service   string            `json:"service"`
	ClusterIP string            `json:"clusterIP"`
	Port      int               `json:"port"`
	Replicas  int               `json:"replicas"`
	Grace     cell.Duration     `json:"grace"`
	// Container is the one of Containers that serves Port.
	Container  string      `json:"container"`
	Containers []Container `json:"containers"`
	// Bypassed names the Ingresses and HTTPRoutes of Service, if the clients took none.
	Bypassed []string `json:"bypassed,omitempty"`
	// Streams says that the clients kept streams, so that each request is a check that one is open.
	Streams bool `json:"streams,omitempty"`
	// Unheld says that its port takes no request that the lab can hold open, as a database's does not.
	Unheld bool `json:"unheld,omitempty"`
	// MinReady is the controller's minReadySeconds.
	MinReady cell.Duration `json:"minReady,omitempty"`
	// Autoscaler is nil unless the fault is autoscale.
	Autoscaler *cell.Autoscaler `json:"autoscaler,omitempty"`
	// Spread says that its pods have a topology spread or an anti-affinity.
	Spread bool `json:"spread,omitempty"`
	// Stateful is a clause that says why more replicas or a surge would be no simple fix, or is empty.
	Stateful string `json:"stateful,omitempty"`
	// Findings are lint's, from when the cell began.
	Findings []Finding `json:"findings,omitempty"`
}

// Container holds one container's image and shutdown settings.
type Container struct {
	Name   string `json:"name"`
	Image  string `json:"image"`
	Digest string `json:"digest,omitempty"`
	// Sidecar marks a native sidecar: an init container that keeps running.
	Sidecar bool `json:"sidecar,omitempty"`
	// PreStop is the type of the hook: sleep, exec or http. Its command may hold a secret.
	PreStop      string        `json:"preStop,omitempty"`
	PreStopSleep cell.Duration `json:"preStopSleep,omitempty"`
	Readiness    *cell.Probe   `json:"readinessProbe,omitempty"`
	Liveness     *cell.Probe   `json:"livenessProbe,omitempty"`
	// ReadinessBy is the type of the readiness probe: http, grpc, tcp or exec.
	ReadinessBy string `json:"readinessBy,omitempty"`
	// Startup says that it has a startup probe.
	Startup bool `json:"startupProbe,omitempty"`
	// PreStopSleepsFirst says that the hook sleeps before it does anything that could stop the server.
	PreStopSleepsFirst bool         `json:"preStopSleepsFirst,omitempty"`
	Server             servers.Name `json:"server,omitempty"`
}

// Run is one repetition of a cell.
type Run struct {
	Opening
	Closing
	// Requests and Lines are in file order. Lines has all that is not a request,
	// and begins with the snapshot, whose stamps lie before Start.
	Requests []lines.Request
	Lines    []lines.Line
	// Gaps are the breaks in the sources' numbering of their lines.
	Gaps []Gap
}

// Gap is a line that came with the number Got when Want was due.
type Gap struct {
	Source    string
	Want, Got uint64
}

// Progress is what the lab is doing, for a live view. The judge ignores it.
type Progress struct {
	Phase string `json:"phase"`
	// Run counts from 1 up to Runs. It is 0 outside the counted runs.
	Run  int `json:"run,omitempty"`
	Runs int `json:"runs,omitempty"`
	// Left estimates the time until the verdict. Zero is unknown.
	Left cell.Duration `json:"left,omitempty"`
}

// Opening is what is known when a run starts.
type Opening struct {
	Start  float64 `json:"start"`
	Index  int     `json:"index"`
	Warmup bool    `json:"warmup,omitempty"`
	// Env numbers the clusters of a record that has runs from several. The header describes the first.
	Env int `json:"env,omitempty"`
	// Services stand in for those of the header's System on a later cluster, which gave them other addresses.
	Services []Service `json:"services,omitempty"`
	// Target is nil when the fault hits the dependency or every replica.
	Target   *Replica  `json:"target,omitempty"`
	Replicas []Replica `json:"replicas"`
	Clients  []Replica `json:"clients,omitempty"`
	// Paused is the node whose kube-proxy is frozen, or that is lost.
	Paused string `json:"paused,omitempty"`
	// Needs lists the evidence lines without which the run is void.
	Needs []string `json:"needs,omitempty"`
}

// Closing is what is known when a run ends.
type Closing struct {
	End  float64 `json:"end"`
	Acts Acts    `json:"acts"`
	// Void is the lab's reason not to count the run. The judge may find others.
	Void  *string  `json:"void,omitempty"`
	Notes []string `json:"notes,omitempty"`
	// Unrecovered is nil if the workload came to rest after the fault.
	Unrecovered *Unrecovered `json:"unrecovered,omitempty"`
	// Drain is nil unless the fault drained a node.
	Drain *Drain `json:"drain,omitempty"`
	// Outside names the workloads that the user's command changed, and that no request reaches.
	Outside []string `json:"outside,omitempty"`
}

// Unrecovered says what was still wrong with the workload when the lab stopped waiting, and from which stamp on.
type Unrecovered struct {
	What  string  `json:"what"`
	Since float64 `json:"since"`
}

// Replica is a pod at the start of a run.
type Replica struct {
	Pod     string `json:"pod"`
	Node    string `json:"node"`
	IP      string `json:"ip"`
	Port    int    `json:"port,omitempty"` // where the Service reaches this pod
	Version string `json:"version,omitempty"`
}

// Acts stamps the first injecting act, the first undoing act, and the end of a kube-proxy pause.
type Acts struct {
	Fault  *float64 `json:"fault"`
	Heal   *float64 `json:"heal"`
	Resume *float64 `json:"resume"`
	// Cycles is nil unless the fault flaps. Then Fault is the first cycle's and Heal the last one's.
	Cycles []Cycle `json:"cycles,omitzero"`
}

// Cycle is one fault and its heal.
type Cycle struct {
	Fault float64 `json:"fault"`
	Heal  float64 `json:"heal"`
}

// Of returns the run's lines of type L, in file order.
func Of[L lines.Line](run *Run) []L {
	var found []L
	for _, line := range run.Lines {
		if typed, ok := line.(L); ok {
			found = append(found, typed)
		}
	}
	return found
}
