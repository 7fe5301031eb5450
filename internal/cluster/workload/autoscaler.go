package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// usualStabilization is the controller's window before a scale-in, for an autoscaler that names none.
const usualStabilization = 300 * cell.Second

// Autoscaler returns the settings of the autoscaler that an autoscale fault will have: the
// workload's own, which it also returns, or else the one that the lab is to add.
func (w *Workload) Autoscaler(ctx context.Context, client kubernetes.Interface, fault faults.Spec) (cell.Autoscaler, *autoscalingv2.HorizontalPodAutoscaler, error) {
	list, err := client.AutoscalingV2().HorizontalPodAutoscalers(w.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return cell.Autoscaler{}, nil, fmt.Errorf("list the autoscalers of namespace %q: %w", w.Namespace, err)
	}
	return w.autoscalerAmong(list.Items, fault)
}

func (w *Workload) autoscalerAmong(all []autoscalingv2.HorizontalPodAutoscaler, fault faults.Spec) (_ cell.Autoscaler, _ *autoscalingv2.HorizontalPodAutoscaler, err error) {
	own := slices.DeleteFunc(all, func(hpa autoscalingv2.HorizontalPodAutoscaler) bool {
		return hpa.Spec.ScaleTargetRef.Kind != string(w.Kind) || hpa.Spec.ScaleTargetRef.Name != w.Name
	})
	switch {
	case len(own) == 0:
		added := cell.NewAutoscaler(fault, w.Replicas)
		return added, nil, w.checkRequests(corev1.ResourceName(added.Resource), "")
	case len(own) > 1:
		return cell.Autoscaler{}, nil, fmt.Errorf("hpa/%s and hpa/%s both scale %s, so neither acts: delete one", own[0].Name, own[1].Name, w.Ref())
	case fault.MaxReplicas != 0 || fault.Resource != "" || fault.Utilization != 0:
		return cell.Autoscaler{}, nil, fmt.Errorf("%s has an autoscaler of its own, hpa/%s, which is tested as it is: leave out --max-replicas, --resource and --utilization", w.Ref(), own[0].Name)
	}
	hpa := &own[0]
	for _, metric := range hpa.Spec.Metrics {
		if r := metric.Resource; r != nil && r.Target.AverageUtilization != nil {
			err = cmp.Or(err, w.checkRequests(r.Name, ""))
		} else if r := metric.ContainerResource; r != nil && r.Target.AverageUtilization != nil {
			err = cmp.Or(err, w.checkRequests(r.Name, r.Container))
		}
	}
	settings := settingsOf(hpa)
	settings.Stabilization = cmp.Or(fault.Stabilization, settings.Stabilization)
	return settings, hpa, err
}

func settingsOf(hpa *autoscalingv2.HorizontalPodAutoscaler) cell.Autoscaler {
	settings := cell.Autoscaler{Own: hpa.Name, Min: int(ptr.Deref(hpa.Spec.MinReplicas, 1)), Max: int(hpa.Spec.MaxReplicas), Stabilization: usualStabilization}
	behavior := ptr.Deref(hpa.Spec.Behavior, autoscalingv2.HorizontalPodAutoscalerBehavior{})
	up, down := ptr.Deref(behavior.ScaleUp, autoscalingv2.HPAScalingRules{}), ptr.Deref(behavior.ScaleDown, autoscalingv2.HPAScalingRules{})
	if window := down.StabilizationWindowSeconds; window != nil {
		settings.Stabilization = cell.Duration(*window) * cell.Second
	}
	settings.Paced = ptr.Deref(up.StabilizationWindowSeconds, 0) > 0 || slices.ContainsFunc(down.Policies, func(policy autoscalingv2.HPAScalingPolicy) bool {
		return policy.Type != autoscalingv2.PercentScalingPolicy || policy.Value < 100 // the default removes any number at once
	})
	return settings
}

// checkRequests refuses pods whose utilization cannot be computed. With no container named, each needs a request.
func (w *Workload) checkRequests(resource corev1.ResourceName, only string) error {
	if pod := w.Template.Spec.Resources; pod != nil && only == "" && !pod.Requests.Name(resource, "").IsZero() {
		return nil
	}
	for _, container := range RunningContainers(&w.Template.Spec) {
		_, requested := container.Resources.Requests[resource]
		_, limited := container.Resources.Limits[resource] // which then is the request too
		if !requested && !limited && cmp.Or(only, container.Name) == container.Name {
			return fmt.Errorf("container %s of %s requests no %s, so an autoscaler cannot tell its utilization: set resources.requests.%[3]s", container.Name, w.Ref(), resource)
		}
	}
	return nil
}
