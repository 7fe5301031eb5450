package watcher

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// followZtunnel gives the node proxies a kind of their own, so that none is taken for a pod of the workload.
func followZtunnel(group *informers, pods source) {
	follow(group, pods, &corev1.Pod{}, func(c change[*corev1.Pod]) {
		pod := podLine(c, nil)
		group.emit(&lines.ZtunnelPod{Head: pod.Head, Name: pod.Name, Node: pod.Node, Deleting: pod.Deleting, Ready: pod.Ready})
	})
}
