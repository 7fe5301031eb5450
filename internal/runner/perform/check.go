package perform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

func (f *Fault) check(ctx context.Context) error {
	for _, check := range []func(context.Context) error{
		f.checkWorkers, f.checkAgents, f.checkKubeProxy, f.checkStrategy, f.checkScaleIn, f.checkDependency, f.countNudges,
		f.checkMemoryLimit, f.findAutoscaler,
	} {
		if err := check(ctx); err != nil {
			return fmt.Errorf("%s cannot work here: %w", f.plan.Spec.Kind, err)
		}
	}
	return nil
}

func (f *Fault) checkWorkers(ctx context.Context) error {
	nodes, err := f.scene.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "!" + kube.ControlPlaneLabel})
	if err != nil {
		return fmt.Errorf("list the nodes: %w", err)
	}
	for _, node := range nodes.Items {
		f.workers = append(f.workers, node.Name)
	}
	slices.Sort(f.workers)
	if node := f.plan.Spec.Node; node != "" && !slices.Contains(f.workers, node) {
		return fmt.Errorf("%q is no worker node: choose from %s", node, strings.Join(f.workers, ", "))
	}
	if needed := f.plan.Spec.Needs().Workers; len(f.workers) < needed {
		return fmt.Errorf(`it needs %d worker nodes and the cluster has %d: create one with "kubectl lab up --workers %[1]d"`, needed, len(f.workers))
	}
	return nil
}

func (f *Fault) checkAgents(ctx context.Context) error {
	var ops []wire.NodeOp
	for _, step := range f.plan.Steps() {
		if harm, byAgent := harms[step.Op]; byAgent {
			ops = append(ops, harm.Op)
		}
	}
	if len(ops) == 0 {
		return nil
	}
	for _, node := range slices.Sorted(maps.Keys(f.scene.Agents)) {
		unable, err := wire.Call(ctx, f.scene.Agents[node], wire.Abilities, wire.None{})
		if err != nil {
			return fmt.Errorf("ask the agent on %s what it can do: %w", node, err)
		}
		for _, op := range ops {
			if why, cannot := unable[op]; cannot {
				return fmt.Errorf("on node %s, %s", node, why)
			}
		}
	}
	return nil
}

func (f *Fault) checkKubeProxy(ctx context.Context) error {
	if !f.does(faults.OpStop, faults.KubeProxy) {
		return nil
	}
	_, err := f.kubeProxy(ctx)
	return err
}

// checkStrategy refuses a workload whose pods a change of its template would not all replace.
func (f *Fault) checkStrategy(ctx context.Context) error {
	if !f.does(faults.OpRoll, faults.Replicas) {
		return nil
	}
	w := f.scene.Workload
	if !w.Kind.RollsOut() {
		return fmt.Errorf("a new template replaces no pod of %s: try pod-deletion", w.Ref())
	}
	now, err := w.Read(ctx, f.scene.Client)
	if err == nil && now.Held != "" {
		return errors.New(now.Held)
	}
	return err
}

func (f *Fault) checkScaleIn(ctx context.Context) error {
	w := f.scene.Workload
	scales := f.does(faults.OpScale, faults.Replicas) || f.does(faults.OpAwaitAutoscaler, faults.Replicas)
	if w.Kind != workload.StatefulSet || !scales {
		return nil
	}
	now, err := w.Read(ctx, f.scene.Client)
	if err != nil {
		return err
	}
	return checkKeepsClaims(now)
}

// checkMemoryLimit reads a pod, since a LimitRange may have given it what the template lacks.
func (f *Fault) checkMemoryLimit(ctx context.Context) error {
	if !f.does(faults.OpExhaust, faults.Target) {
		return nil
	}
	w := f.scene.Workload
	pods, err := w.Pods(ctx, f.scene.Client)
	for i := range pods {
		for _, container := range workload.RunningContainers(&pods[i].Spec) {
			if container.Name == w.Container && container.Resources.Limits.Memory().IsZero() && pods[i].DeletionTimestamp == nil {
				return fmt.Errorf("container %s of %s has no memory limit to pass: set resources.limits.memory, or try crash", container.Name, w.Ref())
			}
		}
	}
	return err
}

func (f *Fault) checkDependency(ctx context.Context) error {
	if !f.plan.Spec.Needs().Dependency {
		return nil
	}
	scope, w := f.scene.Dependency, f.scene.Workload
	switch {
	case scope == nil:
		return errors.New("no dependency is named: name its Service with --dependency")
	case len(scope.Selector) == 0:
		return fmt.Errorf("svc/%s has no selector, so the lab cannot find its pods: name a Service that has one", scope.Service)
	}
	selector := labels.SelectorFromSet(scope.Selector)
	if scope.Namespace == w.Namespace && selector.Matches(labels.Set(w.Template.Labels)) {
		return fmt.Errorf("svc/%s selects the pods of %s itself: name a Service that it calls", scope.Service, w.Ref())
	}
	if !f.does(faults.OpScale, faults.Dependency) {
		return nil
	}
	return f.findScalable(ctx, *scope, selector)
}

// findScalable finds the one Deployment or StatefulSet behind the dependency's Service.
func (f *Fault) findScalable(ctx context.Context, scope wire.Scope, selector labels.Selector) error {
	all, err := workload.List(ctx, f.scene.Client, scope.Namespace)
	if err != nil {
		return err
	}
	found := slices.DeleteFunc(all, func(c *workload.Controller) bool {
		return c.Kind != workload.Deployment && c.Kind != workload.StatefulSet || !selector.Matches(labels.Set(c.Template.Labels))
	})
	if len(found) != 1 {
		return fmt.Errorf("it scales the dependency to zero, and svc/%s has %d Deployments or StatefulSets behind it, not one: try blackhole or freeze-process",
			scope.Service, len(found))
	}
	f.dependency = ObjectOf(found[0])
	return checkKeepsClaims(found[0])
}

// checkKeepsClaims refuses to scale a StatefulSet that would lose its data by it.
func checkKeepsClaims(s *workload.Controller) error {
	if s.DeletesClaims {
		return fmt.Errorf("sts/%s deletes its volume claims when it is scaled down, which cannot be undone: set whenScaled to Retain first", s.Name)
	}
	return nil
}

// countNudges allows for the burst of two syncs that kube-proxy had before 1.34.
func (f *Fault) countNudges(context.Context) error {
	if !f.plan.Spec.BusyProxy {
		return nil
	}
	server, err := f.scene.Client.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("read the cluster's version: %w", err)
	}
	f.nudges = 1
	if v, err := version.ParseGeneric(server.GitVersion); err == nil && v.LessThan(version.MajorMinor(1, 34)) {
		f.nudges = 2
	}
	return nil
}
