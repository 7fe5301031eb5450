package reference

import (
	"cmp"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

type referenceRun struct {
	Env    count   `json:"env"`
	Index  int     `json:"index"`
	Warmup bool    `json:"warmup"`
	Start  float64 `json:"start"`
	End    float64 `json:"end"`
	Acts   struct {
		Fault  *float64       `json:"fault"`
		Heal   *float64       `json:"heal"`
		Resume *float64       `json:"resume"`
		Cycles []record.Cycle `json:"cycles,omitzero"`
	} `json:"acts"`
	Target   *referenceReplica  `json:"target"`
	Paused   *string            `json:"paused"`
	Replicas []referenceReplica `json:"replicas"`
	Void     *string            `json:"void"`
	Lines    []struct{}         `json:"lines"`
	Dropped  map[string]count   `json:"dropped"`
	Notes    []string           `json:"notes,omitzero"`
}

type referenceReplica struct {
	Pod     string `json:"pod"`
	Node    string `json:"node"`
	IP      string `json:"ip"`
	Version string `json:"version"`
}

func (r referenceReplica) convert() record.Replica {
	return record.Replica{Pod: r.Pod, Node: r.Node, IP: r.IP, Port: cell.ServerPort, Version: r.Version}
}

func (r *referenceRun) describe(run *record.Run) {
	run.Opening = record.Opening{Start: r.Start, Index: r.Index, Warmup: r.Warmup, Env: int(r.Env), Paused: orZero(r.Paused)}
	run.Closing = record.Closing{End: r.End, Acts: record.Acts(r.Acts), Void: r.Void, Notes: r.Notes}
	if r.Target != nil {
		run.Target = new(r.Target.convert())
	}
	for _, replica := range r.Replicas {
		run.Replicas = append(run.Replicas, replica.convert())
	}
}

// harms gives, by the reference's name for a fault, the act of ours that does its harm.
var harms = map[string]faults.Op{
	"crash": faults.OpKill, "liveness-restart": faults.OpFailLiveness,
	"app-stall": faults.OpStall, "cannot-serve": faults.OpFailRequests, "cpu-throttle": faults.OpThrottle,
	"freeze-process": faults.OpStop, "blackhole": faults.OpDrop, "rst": faults.OpReset, "latency": faults.OpDelay,
	"zone-loss": faults.OpIsolate, "rollout": faults.OpScale, "peer-gone-without-close": faults.OpScale,
}

// ImpliedActs returns the acts that we would have recorded in a run of the reference.
func ImpliedActs(fault faults.Spec, run *record.Run) (acts []lines.Line) {
	op, known := harms[fault.Kind]
	if fault.Middlebox > 0 {
		op, known = faults.OpForget, true
	}
	if !known || run.Acts.Fault == nil {
		return nil
	}
	var on []string
	for _, replica := range run.Replicas {
		if fault.Of == string(faults.Replicas) || op == faults.OpForget || run.Target != nil && run.Target.Pod == replica.Pod {
			on = append(on, replica.Pod)
		}
	}
	act := func(prefix string, at float64) {
		acts = append(acts, &lines.Act{Head: lines.Head{T: at}, Op: prefix + string(op), On: strings.Join(on, ","), Node: run.Paused})
	}
	for _, cycle := range run.Acts.Cycles {
		act("", cycle.Fault)
		act("undo-", cycle.Heal)
	}
	if run.Acts.Cycles == nil {
		act("", *run.Acts.Fault)
		if end := cmp.Or(run.Acts.Resume, run.Acts.Heal); end != nil && op != faults.OpForget {
			act("undo-", *end)
		}
	}
	return acts
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

type referenceManifest struct {
	Env      count `json:"env"`
	Scenario struct {
		Name          string `json:"name"`
		Kubernetes    string `json:"kubernetes"`
		PodSubnet     string `json:"podSubnet"`
		ServiceSubnet string `json:"serviceSubnet"`
		Workers       count  `json:"workers"`
		CNI           string `json:"cni" enum:"kindnet|cilium"`
		Dataplane     string `json:"dataplane,omitzero" enum:"iptables|ipvs|nftables|cilium"`
		KubeProxy     *struct {
			Mode          string   `json:"mode" enum:"iptables|ipvs|nftables"`
			MinSyncPeriod quantity `json:"minSyncPeriod"`
			SyncPeriod    quantity `json:"syncPeriod"`
		} `json:"kubeProxy"`
	} `json:"scenario"`
	Cluster struct {
		Kind      string `json:"kind"`
		NodeImage string `json:"nodeImage"`
		Server    string `json:"server"`
		Mode      string `json:"mode"`
		Docker    string `json:"docker"`
		Nodes     []struct {
			Name    string `json:"name"`
			Kubelet string `json:"kubelet"`
			Kernel  string `json:"kernel"`
			Runtime string `json:"runtime"`
			OS      string `json:"os"`
		} `json:"nodes"`
	} `json:"cluster"`
	Images map[string]string `json:"images"`
}

func (m *referenceManifest) describe(header *record.Header) {
	cluster := &header.Cluster
	cluster.Context, cluster.Kubernetes, cluster.LabImage = "kind-"+m.Scenario.Name, m.Cluster.Server, m.Images["lab"]
	if proxy := m.Scenario.KubeProxy; proxy != nil {
		cluster.MinSyncPeriod = proxy.MinSyncPeriod.duration()
	}
	for _, node := range m.Cluster.Nodes {
		cluster.Nodes = append(cluster.Nodes, record.Node{Name: node.Name, Kubelet: node.Kubelet, Kernel: node.Kernel, Runtime: node.Runtime, OS: node.OS})
	}
	header.Subject.Containers[0].Image = cluster.LabImage
}

type referenceLoad struct {
	T       float64  `json:"t"`
	Idle    float64  `json:"idle"`
	Top     []string `json:"top"`
	Foreign []string `json:"foreign"`
}

// referenceVerdict is the outline of a verdict. Its values are only ever compared with ours.
type referenceVerdict struct {
	Decision string `json:"decision" enum:"holds|fails|extend|measured|calibration|void"`
	Counted  count  `json:"counted"`
	Voided   count  `json:"voided"`
	Failed   count  `json:"failed"`
	Median   any    `json:"median"`
	Why      string `json:"why"`
	Checks   []struct {
		OK    bool     `json:"ok"`
		Why   string   `json:"why"`
		Value any      `json:"value"`
		Facts struct{} `json:"facts"`
		Tail  string   `json:"tail,omitzero"`
	} `json:"checks"`
}
