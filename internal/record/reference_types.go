package record

import "github.com/kubectl-lab/kubectl-lab/internal/spec/cell"

type referenceRun struct {
	Env    count   `json:"env"`
	Index  int     `json:"index"`
	Warmup bool    `json:"warmup"`
	Start  float64 `json:"start"`
	End    float64 `json:"end"`
	Acts   struct {
		Fault  *float64 `json:"fault"`
		Heal   *float64 `json:"heal"`
		Resume *float64 `json:"resume"`
		Cycles []Cycle  `json:"cycles,omitzero"`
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

func (r referenceReplica) convert() Replica {
	return Replica{Pod: r.Pod, Node: r.Node, IP: r.IP, Port: cell.ServerPort, Version: r.Version}
}

func (r *referenceRun) describe(run *Run) {
	run.Opening = Opening{Start: r.Start, Index: r.Index, Warmup: r.Warmup, Env: int(r.Env), Paused: orZero(r.Paused)}
	run.Closing = Closing{End: r.End, Acts: Acts(r.Acts), Void: r.Void, Notes: r.Notes}
	if r.Target != nil {
		run.Target = new(r.Target.convert())
	}
	for _, replica := range r.Replicas {
		run.Replicas = append(run.Replicas, replica.convert())
	}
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

func (m *referenceManifest) describe(header *Header) {
	cluster := &header.Cluster
	cluster.Context, cluster.Kubernetes, cluster.LabImage = "kind-"+m.Scenario.Name, m.Cluster.Server, m.Images["lab"]
	if proxy := m.Scenario.KubeProxy; proxy != nil {
		cluster.MinSyncPeriod = proxy.MinSyncPeriod.duration()
	}
	for _, node := range m.Cluster.Nodes {
		cluster.Nodes = append(cluster.Nodes, Node{Name: node.Name, Kubelet: node.Kubelet, Kernel: node.Kernel, Runtime: node.Runtime, OS: node.OS})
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
