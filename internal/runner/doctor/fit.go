package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// demand is what a pod takes of a node: its requests, its overhead and one place.
func demand(pod *corev1.Pod) corev1.ResourceList {
	list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	list[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return list
}

// space is a node and what is left of it.
type space struct {
	node *corev1.Node
	free corev1.ResourceList
}

func (s space) take(pod *corev1.Pod) {
	for name, amount := range demand(pod) {
		left := s.free[name]
		left.Sub(amount)
		s.free[name] = left
	}
}

// lacks names a resource of which too little is left for the pod, or nothing.
func (s space) lacks(pod *corev1.Pod) string {
	need := demand(pod)
	for _, name := range slices.Sorted(maps.Keys(need)) {
		amount, free := need[name], s.free[name]
		if amount.IsZero() || amount.Cmp(free) <= 0 {
			continue
		}
		if name == corev1.ResourcePods {
			return s.node.Name + " holds as many pods as it may"
		}
		lack := fmt.Sprintf("%s has %s of %s free, and the pod needs %s", s.node.Name, &free, name, &amount)
		if overhead, added := pod.Spec.Overhead[name]; added {
			lack += fmt.Sprintf(" (%s of it overhead)", &overhead)
		}
		return lack
	}
	return ""
}

// admits tells whether the pod may go to the node at all.
func (s space) admits(pod *corev1.Pod) bool {
	if pod.Spec.NodeName != "" {
		return pod.Spec.NodeName == s.node.Name
	}
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(s.node)
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), s.node.Spec.Taints, pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	return selected && !repelled
}

// shortage says why the wanted pods do not fit beside those present, or nothing if they do.
func shortage(nodes []corev1.Node, present, wanted []corev1.Pod) string {
	spaces := make([]space, len(nodes))
	for i := range nodes {
		spaces[i] = space{node: &nodes[i], free: corev1.ResourceList{}}
		maps.Copy(spaces[i].free, nodes[i].Status.Allocatable.DeepCopy())
		for j := range present {
			if pod := &present[j]; pod.Spec.NodeName == nodes[i].Name && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
				spaces[i].take(pod)
			}
		}
	}
	choices := func(pod *corev1.Pod) []space {
		return slices.DeleteFunc(slices.Clone(spaces), func(s space) bool { return !s.admits(pod) })
	}
	// A pod that can go anywhere must not take the room of one that cannot.
	wanted = slices.Clone(wanted)
	slices.SortStableFunc(wanted, func(a, b corev1.Pod) int { return cmp.Compare(len(choices(&a)), len(choices(&b))) })
	for i := range wanted {
		if reason := place(&wanted[i], choices(&wanted[i])); reason != "" {
			return fmt.Sprintf("there is no room for the %s pod: %s", wanted[i].Spec.Containers[0].Name, reason)
		}
	}
	return ""
}

func place(pod *corev1.Pod, choices []space) (reason string) {
	var lacks []string
	for _, s := range choices {
		lack := s.lacks(pod)
		if lack == "" {
			s.take(pod)
			return ""
		}
		lacks = append(lacks, lack)
	}
	return cmp.Or(strings.Join(lacks, "; "), "every node is cordoned, tainted or not selected")
}
