package endpoints

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var shortKinds = map[string]string{"StatefulSet": "sts", "DaemonSet": "ds", "ReplicaSet": "rs", "ReplicationController": "rc"}

// hashLabels leads from the label whose value ends a ReplicaSet's name to the kind that made it.
var hashLabels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "deploy", "rollouts-pod-template-hash": "rollout"}

// OwnerOf names the workload that made a pod, as kubectl takes it, or else the pod itself.
func OwnerOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind == "Node" { // which owns its static pods
		return "pod/" + pod.Name
	}
	for label, kind := range hashLabels {
		if name, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[label]); hashed && owner.Kind == "ReplicaSet" {
			return kind + "/" + name
		}
	}
	return cmp.Or(shortKinds[owner.Kind], strings.ToLower(owner.Kind)) + "/" + owner.Name
}
