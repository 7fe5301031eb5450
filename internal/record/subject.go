package record

import "github.com/kubectl-lab/kubectl-lab/pkg/lines"

// InNamespace reports whether a line's namespace is the workload's. Records of the reference name none.
func (s *Subject) InNamespace(namespace string) bool {
	return namespace == "" || s.Namespace == "" || namespace == s.Namespace
}

// Selects reports whether a pod is one of the workload's. With no selector, any in its namespace is.
func (s *Subject) Selects(pod *lines.Pod) bool {
	for key, want := range s.Selector {
		if got, present := pod.Labels[key]; !present || got != want {
			return false
		}
	}
	return s.InNamespace(pod.Namespace)
}

// RoutesIn returns the line as a change to where one node's client reaches the workload, or nil if it is
// none. A run has the nodes' rules or, if its clients pick pods for themselves, their pools.
func (s *Subject) RoutesIn(line lines.Line) *lines.Rules {
	switch line := line.(type) {
	case *lines.Rules:
		return line
	case *lines.Pool:
		if line.Service == s.Service && s.InNamespace(line.Namespace) {
			return &line.Rules
		}
	}
	return nil
}

// PodOf names the pod whose life a line tells of, or none.
func PodOf(line lines.Line) string {
	switch line := line.(type) {
	case *lines.Pod:
		return line.Name
	case *lines.Listener:
		return line.Pod
	case *lines.Signal:
		return line.Pod
	case *lines.Exit:
		return line.Pod
	case *lines.Transition:
		return line.Pod
	case *lines.Stopping:
		return line.Pod
	case *lines.Stall:
		return line.Pod
	case *lines.App:
		return line.Pod
	case *lines.Act:
		return line.On
	case *lines.Event:
		return line.Object
	case *lines.Drops:
		return line.Pod
	}
	return ""
}
