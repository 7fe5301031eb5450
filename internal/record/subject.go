package record

import (
	"slices"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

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

// adopt moves a later cluster's run into the built-in server's namespace, whose name is random on each cluster.
func (s *Subject) adopt(run *Run) {
	listed := Of[*lines.Slice](run)
	i := slices.IndexFunc(listed, func(slice *lines.Slice) bool { return slice.Service == s.Service })
	if i < 0 {
		return
	}
	there := listed[i].Namespace
	for _, line := range run.Lines {
		var namespace *string
		switch line := line.(type) {
		case *lines.Pod:
			namespace = &line.Namespace
		case *lines.Slice:
			namespace = &line.Namespace
		case *lines.Event:
			namespace = &line.Namespace
		case *lines.Pool:
			namespace = &line.Namespace
		}
		if namespace != nil && *namespace == there {
			*namespace = s.Namespace
		}
	}
}
