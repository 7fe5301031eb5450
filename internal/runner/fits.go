package runner

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// Plan returns the plan of a cell's fault. The workload is nil for the built-in server.
func Plan(c cell.Cell, w *workload.Workload) (faults.Plan, error) {
	// The runner itself spreads or places the kept connections.
	subject := faults.Subject{Kept: c.Spec.Clients.Kept() > 0}
	if server := c.Spec.Server; c.Spec.Workload == nil {
		subject.Kind, subject.Replicas = string(kindOf(*server)), server.Replicas
		subject.BuiltIn, subject.Dependency = true, server.Redis != nil
	} else {
		subject.Kind, subject.Replicas, subject.Dependency = string(w.Kind), w.Replicas, c.Spec.Workload.Dependency != ""
	}
	return faults.NewPlan(c.Spec.Fault, subject)
}

// CheckMetrics says so if a cell needs a metrics API that the cluster lacks. It only reads.
func CheckMetrics(ctx context.Context, cluster *kube.Cluster, c cell.Cell) error {
	if !c.Spec.Fault.Needs().Metrics {
		return nil
	}
	if err := kind.CheckMetrics(ctx, cluster.Client); err != nil {
		at, _ := kind.Locate(&cluster.Nodes[0]) // Connect has seen that it is kind's
		return unsupported{fmt.Errorf(`%s needs a metrics API, and %w: run "kubectl lab up --name %s --metrics-server"`, c.Spec.Fault.Kind, err, at.Cluster)}
	}
	return nil
}

// unsupported gives an error the meaning of ErrUnsupported, and leaves its words.
type unsupported struct{ error }

func (u unsupported) Is(target error) bool { return target == ErrUnsupported }
func (u unsupported) Unwrap() error        { return u.error }

// fits checks what a cell asks of its cluster.
func fits(want cell.Cluster, have record.Cluster, nodes []corev1.Node) error {
	workers := 0
	for i := range nodes {
		if !kube.IsControlPlane(&nodes[i]) {
			workers++
		}
	}
	needs := func(what, has, flag string) error {
		return unsupported{fmt.Errorf(`the cell needs %s and the cluster has %s: create one with "kubectl lab up %s"`, what, has, flag)}
	}
	switch {
	case have.Dataplane == "":
		return unsupported{errors.New(`the nodes have no Service rules that the lab can read: it needs kube-proxy or Cilium, as "kubectl lab up" sets it up`)}
	case want.Dataplane != "" && want.Dataplane != have.Dataplane:
		return needs("the dataplane "+want.Dataplane, have.Dataplane, "--dataplane "+want.Dataplane)
	case want.Workers > workers:
		return needs(words.Plural(want.Workers, "worker node"), fmt.Sprint(workers), fmt.Sprintf("--workers %d", want.Workers))
	case want.MinSyncPeriod != 0 && want.MinSyncPeriod != have.MinSyncPeriod:
		return needs("a minSyncPeriod of "+want.MinSyncPeriod.String(), have.MinSyncPeriod.String(), "--min-sync-period "+want.MinSyncPeriod.String())
	}
	return nil
}

func fitsDataplaneAndMesh(spec cell.Spec, dataplane string, istio *mesh.Installation) error {
	switch needed := spec.MeshNeeded(); {
	case dataplane == kind.Cilium && spec.Traits().On == faults.KubeProxy:
		return unsupported{errors.New("Cilium routes this cluster's Services, so freezing kube-proxy would hold up no rule: use a cluster whose dataplane is iptables, nftables or ipvs")} //nolint:staticcheck // a name
	case needed != "" && !istio.Offers(needed):
		return unsupported{fmt.Errorf(`the cell needs Istio in %s mode, which the cluster lacks: create one with "kubectl lab up --name istio --mesh %[1]s"`, needed)}
	}
	return nil
}

// fitsMode checks the cell against the way in which its pods are in the mesh.
func fitsMode(spec cell.Spec, mode string) error {
	want := spec.Cluster.Mesh
	if spec.Traits().Does(faults.OpCheckCertificates) {
		want = mesh.Ambient // a sidecar's certificates are not ztunnel's
	}
	switch {
	case want != "" && mode == "":
		return unsupported{fmt.Errorf("the cell needs pods that are in the mesh in %s mode, and these are outside it", want)}
	case want != "" && want != mode:
		return unsupported{fmt.Errorf("the cell needs pods that are in the mesh in %s mode, and these are in %s mode", want, mode)}
	case mode != "" && spec.Clients.Direct():
		return unsupported{errors.New("these pods are in a mesh, whose proxies would pick the pods in the clients' place: leave out --route and --dns")}
	case mode == "" && spec.Fault.Needs().Mesh:
		return unsupported{fmt.Errorf("%s does nothing to pods outside the mesh: label their namespace to join it, and restart them", spec.Fault.Kind)}
	}
	return nil
}
