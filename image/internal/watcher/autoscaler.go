package watcher

import (
	"cmp"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// autoscalerChanges emits the autoscalers of one controller, which is named KIND/NAME.
func autoscalerChanges(controller string, emit func(lines.Line)) func(change[*autoscalingv2.HorizontalPodAutoscaler]) {
	return func(c change[*autoscalingv2.HorizontalPodAutoscaler]) {
		hpa := c.object
		if target := hpa.Spec.ScaleTargetRef; target.Kind+"/"+target.Name != controller {
			return
		}
		line := &lines.Autoscaler{
			Head: lines.Head{T: c.at}, Name: hpa.Name, Gone: c.kind == watch.Deleted,
			Current: int(hpa.Status.CurrentReplicas), Desired: int(hpa.Status.DesiredReplicas), Readings: readingsOf(hpa),
		}
		reasons := map[autoscalingv2.HorizontalPodAutoscalerConditionType]*string{
			autoscalingv2.AbleToScale: &line.Able, autoscalingv2.ScalingActive: &line.Active, autoscalingv2.ScalingLimited: &line.Limited,
		}
		for _, condition := range hpa.Status.Conditions {
			if reason := reasons[condition.Type]; reason != nil {
				*reason = condition.Reason
			}
		}
		emit(line)
	}
}

// readingsOf pairs the metrics by their place, as the controller lists them. One that it could not read has no type.
func readingsOf(hpa *autoscalingv2.HorizontalPodAutoscaler) (readings []string) {
	for i, now := range hpa.Status.CurrentMetrics[:min(len(hpa.Status.CurrentMetrics), len(hpa.Spec.Metrics))] {
		switch want := hpa.Spec.Metrics[i]; {
		case now.Resource != nil && want.Resource != nil:
			readings = append(readings, reading(string(now.Resource.Name), now.Resource.Current, want.Resource.Target))
		case now.ContainerResource != nil && want.ContainerResource != nil:
			readings = append(readings, reading(string(now.ContainerResource.Name), now.ContainerResource.Current, want.ContainerResource.Target))
		case now.Pods != nil && want.Pods != nil:
			readings = append(readings, reading(now.Pods.Metric.Name, now.Pods.Current, want.Pods.Target))
		case now.Object != nil && want.Object != nil:
			readings = append(readings, reading(now.Object.Metric.Name, now.Object.Current, want.Object.Target))
		case now.External != nil && want.External != nil:
			readings = append(readings, reading(now.External.Metric.Name, now.External.Current, want.External.Target))
		}
	}
	return readings
}

func reading(name string, now autoscalingv2.MetricValueStatus, target autoscalingv2.MetricTarget) string {
	if now.AverageUtilization != nil && target.AverageUtilization != nil {
		return fmt.Sprintf("%s %d%%/%d%%", name, *now.AverageUtilization, *target.AverageUtilization)
	}
	unknown := &resource.Quantity{}
	return fmt.Sprintf("%s %s/%s", name, cmp.Or(now.AverageValue, now.Value, unknown), cmp.Or(target.AverageValue, target.Value, unknown))
}
