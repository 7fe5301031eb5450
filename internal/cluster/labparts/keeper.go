package labparts

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KeptLabel marks the pods that Keeper adopts.
const KeptLabel = "kubectl-lab/kept"

// Keeper returns a DaemonSet that adopts a namespace's clients. A user's kubectl drain then leaves them
// where they are: it would refuse bare pods, or with --force delete them. A pod that it makes itself is never scheduled.
func Keeper(namespace, image string) *appsv1.DaemonSet {
	labels := map[string]string{KeptLabel: "true"}
	spec := PodSpec(image, RoleClient)
	spec.Tolerations, spec.SchedulingGates = TolerateEverything, []corev1.PodSchedulingGate{{Name: KeptLabel}}
	return &appsv1.DaemonSet{ObjectMeta: Meta(namespace, "clients"), Spec: appsv1.DaemonSetSpec{
		Selector:       &metav1.LabelSelector{MatchLabels: labels},
		Template:       corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType},
	}}
}
