package amend

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
)

// HasNativeSleep reports whether a version of Kubernetes has the sleep action of a hook.
func HasNativeSleep(kubernetes string) bool {
	v, err := version.ParseGeneric(kubernetes)
	return err != nil || v.AtLeast(version.MajorMinor(1, 30))
}

// SettingOf reads what surrounds a workload. Its HealthPath asks a pod, once for each port, while ctx lasts.
func SettingOf(ctx context.Context, client kubernetes.Interface, kubernetes string, w *workload.Controller) (Setting, error) {
	all := metav1.ListOptions{}
	services, servicesErr := client.CoreV1().Services(w.Namespace).List(ctx, all)
	budgets, budgetsErr := client.PolicyV1().PodDisruptionBudgets(w.Namespace).List(ctx, all)
	scalers, scalersErr := client.AutoscalingV2().HorizontalPodAutoscalers(w.Namespace).List(ctx, all)
	if err := cmp.Or(servicesErr, budgetsErr, scalersErr); err != nil {
		return Setting{}, fmt.Errorf("list what surrounds %s: %w", w.Ref(), err)
	}
	s := Setting{NativeSleep: HasNativeSleep(kubernetes), Services: services.Items}
	for _, budget := range budgets.Items {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(w.Template.Labels)) {
			s.Budget = budget.Name
		}
	}
	s.Autoscaled = slices.ContainsFunc(scalers.Items, func(scaler autoscalingv2.HorizontalPodAutoscaler) bool {
		return scaler.Spec.ScaleTargetRef.Kind == string(w.Kind) && scaler.Spec.ScaleTargetRef.Name == w.Name
	})
	found := map[int]string{}
	s.HealthPath = func(port int) string {
		if found[port] == "" {
			found[port] = healthPath(ctx, client, w, port)
		}
		return found[port]
	}
	return s, nil
}

// healthPaths are the usual ones, those that speak of readiness first.
var healthPaths = []string{
	"/readyz", "/ready", "/health/ready", "/actuator/health/readiness", "/q/health/ready", "/-/ready",
	"/healthz", "/health", "/actuator/health", "/healthcheck", "/up", "/ping", "/",
}

func healthPath(ctx context.Context, client kubernetes.Interface, w *workload.Controller, port int) string {
	pods, _ := w.Pods(ctx, client) // with none, no path answers
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return kube.PodReady(&pod) && pod.DeletionTimestamp == nil })
	if i < 0 || w.IsStore() { // a store may take an HTTP request for an attack
		return ""
	}
	// A pod that is ready too early answers once it has warmed up.
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	answers := func(path string) bool {
		_, err := client.CoreV1().Pods(w.Namespace).ProxyGet("http", pods[i].Name, strconv.Itoa(port), path, nil).DoRaw(ctx)
		return err == nil
	}
	if answers("/kubectl-lab/no-such-path") { // then no path means more than another
		return "/"
	}
	if at := slices.IndexFunc(healthPaths, answers); at >= 0 {
		return healthPaths[at]
	}
	return ""
}
