package workload

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/lint"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/servers"
)

// IsStore reports whether the pods look like those of a database, a cache or a queue.
func (c *Controller) IsStore() bool {
	return slices.ContainsFunc(c.Template.Spec.Containers, func(container corev1.Container) bool { return servers.IsStore(lint.Describe(&container)) })
}

// HasClaims reports whether the pods have a volume that outlasts them.
func (c *Controller) HasClaims() bool {
	set, _ := c.Object.(*appsv1.StatefulSet)
	return set != nil && len(set.Spec.VolumeClaimTemplates) > 0 || len(ConfigurationOf(&c.Template.Spec).Volumes) > 0
}
