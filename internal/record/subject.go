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
