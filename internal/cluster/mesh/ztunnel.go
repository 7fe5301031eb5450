package mesh

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
)

// The variables by which ztunnel is set up.
const (
	DeadlineVariable = "CONNECTION_TERMINATION_DEADLINE"
	LifetimeVariable = "SECRET_TTL"
	graceVariable    = "TERMINATION_GRACE_PERIOD_SECONDS"
)

// Env returns the environment of ztunnel's container.
func Env(ztunnel *appsv1.DaemonSet) []corev1.EnvVar {
	for _, container := range ztunnel.Spec.Template.Spec.Containers {
		if container.Name == ProxyContainer {
			return container.Env
		}
	}
	return nil
}

// Drain returns how long a deleted ztunnel serves its open connections, and when it is killed.
func Drain(ztunnel *appsv1.DaemonSet) (deadline, grace time.Duration) {
	values := map[string]string{}
	for _, variable := range Env(ztunnel) {
		values[variable.Name] = variable.Value
	}
	grace = time.Duration(ptr.Deref(ztunnel.Spec.Template.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
	if deadline, err := time.ParseDuration(values[DeadlineVariable]); err == nil {
		return deadline, grace
	}
	told, err := strconv.Atoi(values[graceVariable])
	switch {
	case err != nil:
		return 5 * time.Second, grace
	case told > 10:
		return time.Duration(told-5) * time.Second, grace
	}
	return time.Duration(max(told-1, 1)) * time.Second, grace
}

// ZtunnelPods lists the DaemonSet's pods, those that are stopping too.
func ZtunnelPods(ctx context.Context, client kubernetes.Interface, ztunnel *appsv1.DaemonSet) ([]corev1.Pod, error) {
	pods, err := client.CoreV1().Pods(ztunnel.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(ztunnel.Spec.Selector.MatchLabels)})
	if err != nil {
		return nil, fmt.Errorf("list the ztunnel pods: %w", err)
	}
	return pods.Items, nil
}

// AwaitZtunnel waits until each node has one ztunnel pod, up to date and ready, and returns the DaemonSet as it then is.
func AwaitZtunnel(ctx context.Context, client kubernetes.Interface, ztunnel *appsv1.DaemonSet, limit time.Duration) (now *appsv1.DaemonSet, err error) {
	err = kube.Await(ctx, limit, func(ctx context.Context) (string, error) {
		if now, err = client.AppsV1().DaemonSets(ztunnel.Namespace).Get(ctx, ztunnel.Name, metav1.GetOptions{}); err != nil {
			return "", fmt.Errorf("read ztunnel's DaemonSet: %w", err)
		}
		pods, err := ZtunnelPods(ctx, client, now)
		return unsettled(now, pods), err
	})
	return now, err
}

func unsettled(ztunnel *appsv1.DaemonSet, pods []corev1.Pod) string {
	status := ztunnel.Status
	switch i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return !kube.PodReady(&pod) }); {
	case i >= 0 && pods[i].DeletionTimestamp != nil:
		return fmt.Sprintf("pod %s/%s is still stopping", pods[i].Namespace, pods[i].Name)
	case i >= 0:
		return fmt.Sprintf("pod %s/%s is not ready (%s)", pods[i].Namespace, pods[i].Name, kube.PodState(&pods[i]))
	case status.ObservedGeneration < ztunnel.Generation, status.UpdatedNumberScheduled < status.DesiredNumberScheduled, len(pods) != int(status.DesiredNumberScheduled):
		return fmt.Sprintf("ds/%s in namespace %s is still rolling out", ztunnel.Name, ztunnel.Namespace)
	}
	return ""
}
