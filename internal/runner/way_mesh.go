package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// throughMesh is the way on which a sidecar or ztunnel picks the pod.
type throughMesh struct{ throughService }

func newThroughMesh(s *stage) way {
	if clients := s.cell.Spec.Clients; s.mesh.Mode == mesh.Sidecar {
		s.course.sidecars, s.course.balanced = true, clients.Protocol != cell.TCP && !clients.TLS
	}
	return throughMesh{throughService{s}}
}

func (w throughMesh) follow(ctx context.Context) error {
	if !w.course.sidecars {
		return w.tap(ctx, wire.TapTunnels)
	}
	return keepTold(ctx, w.stage, wire.Tap, w.tapsOn)
}

// tapsOn lists the sidecars of a node's client and replicas.
func (w throughMesh) tapsOn(state *observed.State, node string) []wire.Tapping {
	// Any container's ID leads to the pod's network, and the name to the sidecar's log.
	own, service := w.clients[w.clients.index(node)].container(), w.workload.Service
	own.Name = mesh.ProxyContainer
	taps := []wire.Tapping{{Kind: wire.TapHosts, Container: own, Service: service.Name + "." + service.Namespace}, {Kind: wire.TapClientLog, Container: own}}
	for _, container := range w.containersOn(state, node) {
		if container.Name != mesh.ProxyContainer {
			continue
		}
		if taps = append(taps, wire.Tapping{Kind: wire.TapServerLog, Container: container}); w.traits.Denies() {
			taps = append(taps, wire.Tapping{Kind: wire.TapListeners, Container: container})
		}
	}
	return taps
}

// logLag is the second for which a sidecar holds its log back, and the agent's next look.
const logLag = 1200 * time.Millisecond

// conclude keeps the run open for the lines about its last requests.
func (w throughMesh) conclude(ctx context.Context, _ record.Closing) error {
	if !w.course.sidecars {
		return nil
	}
	return errors.Join(wait.For(ctx, logLag), w.session.flush(ctx))
}

// missingHosts checks that every client's sidecar has exactly the ready endpoints.
func (r rest) missingHosts(state *observed.State, ready []string) string {
	for _, c := range r.sidecars {
		hosts := state.Mesh.Hosts[c.node()]
		if hosts == nil {
			return fmt.Sprintf("the sidecar of the client on node %s has not been read%s", c.node(), state.Mesh.Trouble(c.pod.Name))
		}
		if !slices.Equal(hosts.Backends, slices.Sorted(slices.Values(ready))) {
			return fmt.Sprintf("the sidecar of the client on node %s routes to %v, and the ready endpoints are %v", c.node(), hosts.Backends, ready)
		}
	}
	return ""
}

// membership is an experiment's place in a mesh. The zero value is outside any.
type membership struct {
	perform.Mesh
	revision string
	// tuned says that ztunnel has the cell's settings.
	tuned bool
}

// chooseMesh decides how the lab's pods join a mesh, before any is made. The clients of a user's
// workload go where its pods are. The built-in server joins only if the cell or its fault asks.
func (s *stage) chooseMesh(ctx context.Context) error {
	spec, istio := s.cell.Spec, s.session.istio
	if err := fitsDataplaneAndMesh(spec, s.session.about.Dataplane, istio); err != nil || istio == nil {
		return err
	}
	s.mesh.Ztunnel, s.mesh.revision = istio.Ztunnel, istio.Revision
	if s.builtIn() {
		if s.mesh.Mode = spec.Cluster.Mesh; spec.Fault.Needs().Mesh {
			s.mesh.Mode = cmp.Or(spec.Cluster.Mesh, istio.Mode())
		}
	} else {
		pods, err := s.workload.Pods(ctx, s.session.cluster.Client)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil }); i >= 0 {
			s.mesh.Mode, s.mesh.revision = mesh.ModeOf(&pods[i]), cmp.Or(mesh.RevisionOf(&pods[i]), istio.Revision)
		}
	}
	if err := fitsMode(spec, s.mesh.Mode); err != nil {
		return err
	}
	return s.readyZtunnel(ctx)
}

var ztunnelEnvPath = undo.Path{"spec", "template", "spec", "containers", undo.Named(mesh.ProxyContainer), "env"}

func (m membership) ztunnelObject() undo.Object {
	return undo.Object{Kind: undo.DaemonSet, Namespace: m.Ztunnel.Namespace, Name: m.Ztunnel.Name}
}

func (s *stage) usesZtunnel() bool {
	return s.mesh.Ztunnel != nil && (s.mesh.Mode == mesh.Ambient || s.cell.Spec.Fault.Needs().Ztunnel)
}

// readyZtunnel gives ztunnel the fault's settings. That restarts it, so it cannot be a step of a run.
func (s *stage) readyZtunnel(ctx context.Context) error {
	if !s.usesZtunnel() {
		return nil
	}
	settle := func() error {
		settled, err := mesh.AwaitZtunnel(ctx, s.session.cluster.Client, s.mesh.Ztunnel, defaultReadyTimeout)
		if err == nil {
			s.mesh.Ztunnel = settled
		}
		return err
	}
	if err := settle(); err != nil {
		return err
	}
	name, value := mesh.DeadlineVariable, s.plan.Spec.Deadline
	if value == 0 {
		name, value = mesh.LifetimeVariable, s.plan.Spec.Lifetime
	}
	if value == 0 {
		return nil
	}
	s.report(fmt.Sprintf("restarting ztunnel with %s=%s", name, value))
	env := slices.DeleteFunc(slices.Clone(mesh.Env(s.mesh.Ztunnel)), func(variable corev1.EnvVar) bool { return variable.Name == name })
	env = append(env, corev1.EnvVar{Name: name, Value: value.Std().String()})
	s.mesh.tuned = true
	if err := s.session.claim.Set(ctx, s.mesh.ztunnelObject(), undo.Field{Path: ztunnelEnvPath, Value: env}); err != nil {
		return err
	}
	return settle()
}

func (m membership) restoreZtunnel(ctx context.Context, session *Session) error {
	if !m.tuned {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	_, err := session.claim.Undo(ctx, m.ztunnelObject(), ztunnelEnvPath)
	return err
}

// outside says so if a ready client has not joined the mesh. It would measure kube-proxy in its place.
func (m membership) outside(pod *corev1.Pod) string {
	if m.Mode == "" || mesh.ModeOf(pod) == m.Mode {
		return ""
	}
	return fmt.Sprintf("the client on node %s has not joined the mesh in %s mode: check that istiod, and for ambient istio-cni, run and watch every namespace", pod.Spec.NodeName, m.Mode)
}

func (m membership) facts() (facts predict.Mesh) {
	if facts.Mode = m.Mode; m.Ztunnel != nil {
		deadline, grace := mesh.Drain(m.Ztunnel)
		facts.Deadline, facts.Grace = cell.Duration(deadline), cell.Duration(grace)
	}
	return facts
}
