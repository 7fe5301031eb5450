package runner

import (
	"github.com/kubectl-lab/kubectl-lab/internal/wait"

	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// membership is an experiment's place in a mesh. The zero value is outside any.
type membership struct {
	perform.Mesh
	revision string
	// tuned says that ztunnel has the cell's settings.
	tuned bool
}

// chooseMesh decides how the lab's pods join a mesh, before any is made. The clients of a user's
// workload go where its pods are. The built-in server joins only if the cell or its fault asks.
func (e *Experiment) chooseMesh(ctx context.Context) error {
	spec, istio := e.cell.Spec, e.session.istio
	if err := fitsDataplaneAndMesh(spec, e.session.about.Dataplane, istio); err != nil || istio == nil {
		return err
	}
	e.mesh.Ztunnel, e.mesh.revision = istio.Ztunnel, istio.Revision
	if e.builtIn() {
		if e.mesh.Mode = spec.Cluster.Mesh; spec.Fault.Needs().Mesh {
			e.mesh.Mode = cmp.Or(spec.Cluster.Mesh, istio.Mode())
		}
	} else {
		pods, err := e.workload.Pods(ctx, e.session.cluster.Client)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil }); i >= 0 {
			e.mesh.Mode, e.mesh.revision = mesh.ModeOf(&pods[i]), cmp.Or(mesh.RevisionOf(&pods[i]), istio.Revision)
		}
	}
	if err := fitsMode(spec, e.mesh.Mode); err != nil {
		return err
	}
	if e.mesh.Mode != "" {
		e.report("the clients join the Istio mesh in " + e.mesh.Mode + " mode")
	}
	return e.readyZtunnel(ctx)
}

func fitsDataplaneAndMesh(spec cell.Spec, dataplane string, istio *mesh.Installation) error {
	switch needed := spec.MeshNeeded(); {
	case dataplane == kind.Cilium && spec.Fault.Of == string(faults.KubeProxy):
		return unsupported{errors.New("Cilium routes this cluster's Services, so freezing kube-proxy would hold up no rule: use a cluster whose dataplane is iptables, nftables or ipvs")} //nolint:staticcheck // a name
	case needed != "" && !istio.Offers(needed):
		return unsupported{fmt.Errorf(`the cell needs Istio in %s mode, which the cluster lacks: create one with "kubectl lab up --name istio --mesh %[1]s"`, needed)}
	}
	return nil
}

// fitsMode checks the cell against the way in which its pods are in the mesh.
func fitsMode(spec cell.Spec, mode string) error {
	want := spec.Cluster.Mesh
	if spec.Fault.Kind == "certificate-expiry" {
		want = mesh.Ambient // a sidecar's certificates are not ztunnel's
	}
	switch {
	case want != "" && want != mode:
		return unsupported{fmt.Errorf("the cell needs pods that are in the mesh in %s mode, and these are %s", want, inWords(mode))}
	case mode != "" && spec.Clients.Direct():
		return unsupported{errors.New("these pods are in a mesh, whose proxies would pick the pods in the clients' place: leave out --route and --dns")}
	case mode == "" && spec.Fault.Needs().Mesh:
		return unsupported{fmt.Errorf("%s does nothing to pods outside the mesh: label their namespace to join it, and restart them", spec.Fault.Kind)}
	}
	return nil
}

func inWords(mode string) string {
	if mode == "" {
		return "outside it"
	}
	return "in " + mode + " mode"
}

var ztunnelEnvPath = undo.Path{"spec", "template", "spec", "containers", undo.Named(mesh.ProxyContainer), "env"}

func (m membership) ztunnelObject() undo.Object {
	return undo.Object{Kind: undo.DaemonSet, Namespace: m.Ztunnel.Namespace, Name: m.Ztunnel.Name}
}

func (e *Experiment) usesZtunnel() bool {
	return e.mesh.Ztunnel != nil && (e.mesh.Mode == mesh.Ambient || e.cell.Spec.Fault.Needs().Ztunnel)
}

// readyZtunnel gives ztunnel the fault's settings. That restarts it, so it cannot be a step of a run.
func (e *Experiment) readyZtunnel(ctx context.Context) error {
	if !e.usesZtunnel() {
		return nil
	}
	settle := func() error {
		settled, err := mesh.AwaitZtunnel(ctx, e.session.cluster.Client, e.mesh.Ztunnel, defaultReadyTimeout)
		if err == nil {
			e.mesh.Ztunnel = settled
		}
		return err
	}
	if err := settle(); err != nil {
		return err
	}
	name, value := mesh.DeadlineVariable, e.plan.Spec.Deadline
	if value == 0 {
		name, value = mesh.LifetimeVariable, e.plan.Spec.Lifetime
	}
	if value == 0 {
		return nil
	}
	e.report(fmt.Sprintf("restarting ztunnel with %s=%s", name, value))
	env := slices.DeleteFunc(slices.Clone(mesh.Env(e.mesh.Ztunnel)), func(variable corev1.EnvVar) bool { return variable.Name == name })
	env = append(env, corev1.EnvVar{Name: name, Value: value.Std().String()})
	e.mesh.tuned = true
	if err := e.session.claim.Set(ctx, e.mesh.ztunnelObject(), undo.Field{Path: ztunnelEnvPath, Value: env}); err != nil {
		return err
	}
	return settle()
}

func (e *Experiment) restoreZtunnel(ctx context.Context) error {
	if !e.mesh.tuned {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	_, err := e.session.claim.Undo(ctx, e.mesh.ztunnelObject(), ztunnelEnvPath)
	return err
}

// ownNamespace returns the namespace of the clients and the built-in server.
func (e *Experiment) ownNamespace() *corev1.Namespace {
	namespace := labparts.NewNamespace(e.namespace)
	if e.mesh.Mode != "" {
		mesh.Enrol(namespace, e.mesh.Mode, e.mesh.revision)
	}
	return namespace
}

func (e *Experiment) logAccess(ctx context.Context) error {
	if e.mesh.Mode != mesh.Sidecar {
		return nil
	}
	return mesh.LogAccess(ctx, e.session.cluster.Client, e.namespace)
}

// declareProtocol spares a sidecar from guessing at what the built-in server speaks.
func (e *Experiment) declareProtocol(frontend *corev1.Service) *corev1.Service {
	if e.mesh.Mode != "" {
		names := map[cell.Protocol]string{cell.HTTP1: "http", cell.H2C: "http2", cell.GRPC: "grpc", cell.TCP: "tcp"}
		frontend.Spec.Ports[0].AppProtocol = new(names[e.cell.Spec.Clients.Protocol])
	}
	return frontend
}

// outsideMesh says so if a ready client has not joined the mesh. It would measure kube-proxy in its place.
func (e *Experiment) outsideMesh(pod *corev1.Pod) string {
	if e.mesh.Mode == "" || mesh.ModeOf(pod) == e.mesh.Mode {
		return ""
	}
	return fmt.Sprintf("the client on node %s has not joined the mesh in %s mode: check that istiod, and for ambient istio-cni, run and watch every namespace", pod.Spec.NodeName, e.mesh.Mode)
}

// balancesRequests reports whether a sidecar picks a pod for each request, so that no connection is on one.
func (e *Experiment) balancesRequests() bool {
	clients := e.cell.Spec.Clients
	return e.mesh.Mode == mesh.Sidecar && clients.Protocol != cell.TCP && !clients.TLS
}

func (m membership) facts() (facts predict.Mesh) {
	if facts.Mode = m.Mode; m.Ztunnel != nil {
		deadline, grace := mesh.Drain(m.Ztunnel)
		facts.Deadline, facts.Grace = cell.Duration(deadline), cell.Duration(grace)
	}
	return facts
}

// logLag is the second for which a sidecar holds its log back, and the agent's next look.
const logLag = 1200 * time.Millisecond

// awaitAccessLogs keeps the run open for the lines about its last requests.
func (e *Experiment) awaitAccessLogs(ctx context.Context) error {
	if e.mesh.Mode != mesh.Sidecar {
		return nil
	}
	return errors.Join(wait.For(ctx, logLag), e.session.flush(ctx))
}
