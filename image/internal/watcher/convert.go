package watcher

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/endpoints"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// selectors pick a pod if any of them does.
type selectors []map[string]string

func (all selectors) pick(pod *corev1.Pod) bool {
	return slices.ContainsFunc(all, func(selector map[string]string) bool {
		return labels.SelectorFromValidatedSet(selector).Matches(labels.Set(pod.Labels))
	})
}

// podChanges emits the pods that are wanted. One that a change of its labels takes in or out is added or deleted.
func podChanges(wanted selectors, emit func(lines.Line)) func(change[*corev1.Pod]) {
	keys := map[string]string{}
	for _, selector := range wanted {
		maps.Copy(keys, selector)
	}
	told := map[string]*corev1.Pod{} // by name
	return func(c change[*corev1.Pod]) {
		before, picked := told[c.object.Name], wanted.pick(c.object)
		// A watch that had to list again shows a pod that was replaced under its name as one that changed.
		if before != nil && (!picked || before.UID != c.object.UID) {
			emit(podLine(change[*corev1.Pod]{at: c.at, kind: watch.Deleted, object: before}, keys))
			before = nil
		}
		if delete(told, c.object.Name); !picked {
			return
		}
		if c.kind != watch.Deleted {
			if told[c.object.Name] = c.object; before == nil {
				c.kind = watch.Added
			}
		}
		emit(podLine(c, keys))
	}
}

// podLine keeps, of the labels, only those that select the pod or name its revision.
func podLine(c change[*corev1.Pod], selector map[string]string) *lines.Pod {
	pod := c.object
	line := &lines.Pod{
		Head: lines.Head{T: c.at}, Type: string(c.kind),
		Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID),
		Deleting: pod.DeletionTimestamp != nil || c.kind == watch.Deleted,
		Owner:    endpoints.OwnerOf(pod),
		Labels:   map[string]string{},
		Node:     pod.Spec.NodeName, IP: pod.Status.PodIP, Phase: string(pod.Status.Phase),
	}
	for key, value := range pod.Labels {
		if _, selects := selector[key]; selects || key == appsv1.DefaultDeploymentUniqueLabelKey || key == appsv1.ControllerRevisionHashLabelKey {
			line.Labels[key] = value
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			line.Ready = condition.Status == corev1.ConditionTrue
		}
	}
	for _, status := range pod.Status.ContainerStatuses {
		line.Containers = append(line.Containers, containerOf(status))
	}
	for _, status := range pod.Status.InitContainerStatuses {
		if slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
			return c.Name == status.Name && ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		}) {
			line.Containers = append(line.Containers, containerOf(status))
		}
	}
	return line
}

func containerOf(status corev1.ContainerStatus) lines.Container {
	container := lines.Container{Name: status.Name, Ready: status.Ready, Restarts: int(status.RestartCount), ID: status.ContainerID}
	if exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); exit != nil {
		container.Reason, container.ExitCode = exit.Reason, new(int(exit.ExitCode))
	}
	switch {
	case status.State.Running != nil:
		container.State = "running"
	case status.State.Terminated != nil:
		container.State = "terminated"
	case status.State.Waiting != nil:
		container.State, container.Reason = "waiting", status.State.Waiting.Reason
	}
	return container
}

// sliceChanges emits the whole Service whenever one of its EndpointSlices changes.
func sliceChanges(scope wire.Scope, emit func(lines.Line)) func(change[*discoveryv1.EndpointSlice]) {
	bySlice := map[string][]lines.Endpoint{}
	return func(c change[*discoveryv1.EndpointSlice]) {
		bySlice[c.object.Name] = endpoints.Of(c.object, scope.PortName)
		if c.kind == watch.Deleted {
			delete(bySlice, c.object.Name)
		}
		emit(&lines.Slice{Head: lines.Head{T: c.at}, Namespace: scope.Namespace, Service: scope.Service, Endpoints: endpoints.Merge(bySlice)})
	}
}

// nodeChanges emits a node when its readiness or its cordon changes.
func nodeChanges(emit func(lines.Line)) func(change[*corev1.Node]) {
	known := map[string]lines.Node{}
	return func(c change[*corev1.Node]) {
		state := lines.Node{Name: c.object.Name, Cordoned: c.object.Spec.Unschedulable}
		for _, condition := range c.object.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				state.Ready = condition.Status == corev1.ConditionTrue && c.kind != watch.Deleted
			}
		}
		if known[state.Name] != state {
			known[state.Name] = state
			state.T = c.at
			emit(&state)
		}
	}
}

func eventLine(c change[*corev1.Event]) *lines.Event {
	event := c.object
	line := &lines.Event{Head: lines.Head{T: c.at}, Namespace: event.Namespace, Object: event.InvolvedObject.Name, Reason: event.Reason}
	// The field path is spec.containers{NAME}.
	if _, name, found := strings.Cut(event.InvolvedObject.FieldPath, "{"); found {
		line.Container = strings.TrimSuffix(name, "}")
	}
	// Only the kubelet's own words count, which come before any colon.
	lead, _, _ := strings.Cut(strings.ToLower(event.Message), ":")
	for _, probe := range []string{"readiness", "liveness", "startup"} {
		if strings.Contains(lead, probe+" probe") {
			line.Probe = probe
		}
	}
	return line
}
