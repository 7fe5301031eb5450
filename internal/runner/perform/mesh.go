package perform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// Mesh is how the workload and its clients are in a mesh.
type Mesh struct {
	// Mode is empty if they are not.
	Mode string
	// Ztunnel is nil unless the cluster has one.
	Ztunnel *appsv1.DaemonSet
}

// policyLimit is three times the longest that istiod holds a change back.
const policyLimit = 30 * time.Second

// meshRun is what the mesh's steps of one run pass to each other.
type meshRun struct {
	denying bool
	// updates are each replica's listener updates before the latest change of the policy.
	updates map[string]float64
	// certificates are those of the run's identities at the fault, by node.
	certificates map[string][]wire.Certificate
}

// portFor keeps rules against the clients to an ambient mesh's tunnels. Within
// the pod ztunnel speaks from the client's address too, over no network.
func (f *Fault) portFor(step faults.Step) uint16 {
	if f.scene.Mesh.Mode == mesh.Ambient && step.Peers == faults.Clients {
		return wire.TunnelPort
	}
	return 0
}

func (f *Fault) clientNamespace() string {
	for _, client := range f.scene.Clients {
		return client.Container.Namespace
	}
	return ""
}

func (r *Run) deny(ctx context.Context, step faults.Step) (outcome, error) {
	w := r.scene.Workload
	policy := undo.Object{Kind: undo.AuthorizationPolicy, Namespace: w.Namespace, Name: mesh.ObjectName}
	r.mesh.denying = !step.Undo
	if step.Undo {
		r.scene.View.Read(func(state *observed.State) { r.noteUpdates(state) })
		return r.stamped(ctx, w.Ref(), "", func() error {
			_, err := r.scene.Claim.Undo(ctx, policy)
			return err
		})
	}
	if err := errors.Join(r.await(ctx, r.noteUpdates), r.scene.Claim.Creating(ctx, policy)); err != nil {
		return outcome{}, err
	}
	denial := mesh.Denial{Namespace: w.Namespace, Selector: w.Selector, FromNamespace: r.clientNamespace(), FromAccount: cmp.Or(r.plan.Spec.Account, "default")}
	return r.stamped(ctx, w.Ref(), "", func() error { return denial.Create(ctx, r.scene.Client) })
}

// noteUpdates names a replica whose sidecar has not been read yet, if there is one.
func (r *Run) noteUpdates(state *observed.State) (unread string) {
	r.mesh.updates = map[string]float64{}
	if r.scene.Mesh.Mode != mesh.Sidecar {
		return ""
	}
	for _, pod := range r.replicas {
		if reading := state.Mesh.Updates[pod.Name]; reading != nil {
			r.mesh.updates[pod.Name] = reading.Count
		} else {
			unread = "the sidecar of " + pod.Name + " has not been read" + state.Mesh.Trouble(pod.Name)
		}
	}
	return unread
}

func (r *Run) awaitPolicy(ctx context.Context, _ faults.Step) (outcome, error) {
	bounded, cancel := context.WithTimeoutCause(ctx, policyLimit, fmt.Errorf("not within %s", policyLimit))
	defer cancel()
	await, detail := r.awaitListeners, "every replica's sidecar updated its listeners"
	if r.scene.Mesh.Mode == mesh.Ambient {
		await, detail = r.awaitZtunnelPolicy, "every ztunnel took the policy, and dropped it"
	}
	err := await(bounded)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return outcome{missing: true, detail: err.Error()}, nil
	}
	return outcome{detail: detail}, err
}

func (r *Run) awaitListeners(ctx context.Context) error {
	return r.await(ctx, func(state *observed.State) string {
		for pod, before := range r.mesh.updates {
			if now := state.Mesh.Updates[pod]; now == nil || now.Count <= before {
				return "the sidecar of " + pod + " has not updated its listeners"
			}
		}
		return ""
	})
}

func (r *Run) awaitZtunnelPolicy(ctx context.Context) error {
	policy := r.scene.Workload.Namespace + "/" + mesh.ObjectName
	for {
		states, err := r.askZtunnels(ctx)
		if err != nil {
			return err
		}
		behind := ""
		for node, state := range states {
			if slices.Contains(state.Policies, policy) != r.mesh.denying {
				behind = node
			}
		}
		if behind == "" {
			return nil
		}
		if err := wait.For(ctx, pollEvery); err != nil {
			return fmt.Errorf("%w: the ztunnel on %s has not taken the change", err, behind)
		}
	}
}

// askZtunnels returns the state of every node's ztunnel, by node.
func (r *Run) askZtunnels(ctx context.Context) (map[string]wire.Ztunnel, error) {
	pods, err := mesh.ZtunnelPods(ctx, r.scene.Client, r.scene.Mesh.Ztunnel)
	if err != nil {
		return nil, err
	}
	states := map[string]wire.Ztunnel{}
	for _, pod := range pods {
		node := pod.Spec.NodeName
		if pod.DeletionTimestamp != nil || len(pod.Status.ContainerStatuses) == 0 || r.scene.Agents[node] == nil {
			continue
		}
		status := pod.Status.ContainerStatuses[0]
		container := wire.Container{Namespace: pod.Namespace, Pod: pod.Name, PodUID: string(pod.UID), Name: status.Name, ID: status.ContainerID}
		if states[node], err = wire.Call(ctx, r.scene.Agents[node], wire.AskZtunnel, container); err != nil {
			return nil, fmt.Errorf("ask the ztunnel on %s: %w", node, err)
		}
	}
	if len(states) == 0 {
		return nil, errors.New("no ztunnel is running")
	}
	return states, nil
}

func (r *Run) restartZtunnel(ctx context.Context, _ faults.Step) (outcome, error) {
	ztunnel := r.scene.Mesh.Ztunnel
	pods, err := mesh.ZtunnelPods(ctx, r.scene.Client, ztunnel)
	if err != nil {
		return outcome{}, err
	}
	return r.stamped(ctx, "ds/"+ztunnel.Name, "", func() error {
		return eachAtOnce(pods, func(_ int, pod corev1.Pod) error {
			return r.scene.Client.CoreV1().Pods(ztunnel.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
		})
	})
}

func (r *Run) awaitZtunnel(ctx context.Context, _ faults.Step) (outcome, error) {
	// The step's own deadline is the same, and would not say what is missing.
	now, err := mesh.AwaitZtunnel(ctx, r.scene.Client, r.scene.Mesh.Ztunnel, r.scene.Patience-time.Second)
	if err != nil {
		return outcome{}, err
	}
	pods := now.Status.DesiredNumberScheduled
	return outcome{missing: pods == 0, detail: fmt.Sprintf("%d ztunnel pods were replaced", pods)}, nil
}

func (r *Run) readCertificates(ctx context.Context, _ faults.Step) (outcome, error) {
	return r.stamped(ctx, "ds/"+r.scene.Mesh.Ztunnel.Name, "", func() error {
		states, err := r.askZtunnels(ctx)
		r.mesh.certificates = map[string][]wire.Certificate{}
		for node, state := range states {
			r.mesh.certificates[node] = slices.DeleteFunc(state.Certificates, func(c wire.Certificate) bool {
				return !strings.Contains(c.Identity, "/ns/"+r.clientNamespace()+"/") && !strings.Contains(c.Identity, "/ns/"+r.scene.Workload.Namespace+"/")
			})
		}
		return err
	})
}

func (r *Run) checkCertificates(ctx context.Context, step faults.Step) (outcome, error) {
	before := r.mesh.certificates
	result, err := r.readCertificates(ctx, step)
	if err == nil {
		result.detail, result.missing = renewals(before, r.mesh.certificates, result.acts[0].T)
	}
	return result, err
}

// renewals tells whether every certificate had expired by a stamp, and has a successor that had not.
func renewals(before, after map[string][]wire.Certificate, now float64) (detail string, missing bool) {
	renewed := 0
	for node, certificates := range before {
		for _, old := range certificates {
			switch {
			case old.Expires > now:
				return fmt.Sprintf("the certificate of %s on %s is valid for %.0f s more", old.Identity, node, (old.Expires-now)/1000), true
			case !slices.ContainsFunc(after[node], func(c wire.Certificate) bool { return c.Identity == old.Identity && c.Expires > now }):
				return fmt.Sprintf("the certificate of %s on %s was not renewed", old.Identity, node), true
			}
			renewed++
		}
	}
	return fmt.Sprintf("%d certificates expired and were renewed", renewed), renewed == 0
}
