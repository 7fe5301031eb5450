package perform

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// podsOf returns a party's pods as they are now: between two cycles, a container may have restarted.
func (r *Run) podsOf(party faults.Party) (pods []*lines.Pod) {
	r.scene.View.Read(func(state *observed.State) {
		switch party {
		case faults.Target:
			if pod := current(state, r.Target); pod != nil {
				pods = []*lines.Pod{pod}
			}
		case faults.Replicas:
			pods = r.replicasIn(state)
		case faults.Dependency:
			pods = r.dependencyIn(state)
		}
	})
	return pods
}

// current returns the latest word on a pod, or nil if it is gone.
func current(state *observed.State, pod *lines.Pod) *lines.Pod {
	if now := state.Pods[observed.Name{Namespace: pod.Namespace, Name: pod.Name}]; now != nil && now.UID == pod.UID {
		return now
	}
	return nil
}

func (r *Run) addressesOf(party faults.Party) []string {
	var addresses []string
	for _, pod := range r.podsOf(party) {
		addresses = append(addresses, pod.IP)
	}
	if party == faults.Clients {
		for _, client := range r.scene.Clients {
			addresses = append(addresses, client.Container.IP)
		}
	}
	slices.Sort(addresses)
	return slices.DeleteFunc(slices.Compact(addresses), func(address string) bool { return address == "" })
}

// containersOf returns the containers that a step harms, by node.
func (r *Run) containersOf(ctx context.Context, step faults.Step) (map[string][]wire.Container, error) {
	byNode := map[string][]wire.Container{}
	switch step.On {
	case faults.Node:
		byNode[r.Target.Node] = nil
	case faults.KubeProxy:
		container, err := r.kubeProxy(ctx)
		return map[string][]wire.Container{r.proxyNode(): {container}}, err
	case faults.Clients:
		for node, client := range r.scene.Clients {
			byNode[node] = []wire.Container{client.Container}
		}
	default:
		for _, pod := range r.podsOf(step.On) {
			if containers := r.harmedIn(pod, step); len(containers) > 0 {
				byNode[pod.Node] = append(byNode[pod.Node], containers...)
			}
		}
	}
	if len(byNode) == 0 {
		return nil, fmt.Errorf("no container of the %s is running", step.On)
	}
	return byNode, nil
}

// harmedIn picks from a pod's running containers. Any one leads to the pod's
// network, and in a dependency the lab cannot tell which one serves.
func (r *Run) harmedIn(pod *lines.Pod, step faults.Step) []wire.Container {
	var picked []wire.Container
	for _, c := range pod.Containers {
		if c.State == "running" && (step.On == faults.Dependency || c.Name == r.scene.Workload.Container) {
			picked = append(picked, wire.Container{Namespace: pod.Namespace, Pod: pod.Name, PodUID: pod.UID, IP: pod.IP, Name: c.Name, ID: c.ID})
		}
	}
	if step.Peers != "" && len(picked) > 1 {
		return picked[:1]
	}
	return picked
}

func (f *Fault) kubeProxy(ctx context.Context) (wire.Container, error) {
	pods, err := f.scene.Client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{
		LabelSelector: "k8s-app=kube-proxy", FieldSelector: "spec.nodeName=" + f.proxyNode(),
	})
	if err != nil {
		return wire.Container{}, fmt.Errorf("look for kube-proxy: %w", err)
	}
	for _, pod := range pods.Items {
		for _, c := range pod.Status.ContainerStatuses {
			if c.State.Running != nil {
				return wire.Container{Namespace: pod.Namespace, Pod: pod.Name, PodUID: string(pod.UID), IP: pod.Status.PodIP, Name: c.Name, ID: c.ContainerID}, nil
			}
		}
	}
	return wire.Container{}, fmt.Errorf("node %s runs no kube-proxy to freeze: use a cluster whose dataplane is iptables, nftables or ipvs", f.proxyNode())
}
