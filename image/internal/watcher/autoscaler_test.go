package watcher

import (
	"reflect"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestAnAutoscalersStatusIsWordedAsKubectlDoes(t *testing.T) {
	var hpa autoscalingv2.HorizontalPodAutoscaler
	if err := yaml.UnmarshalStrict([]byte(`
metadata: {name: shop}
spec:
  scaleTargetRef: {kind: Deployment, name: shop}
  metrics:
  - resource: {name: cpu, target: {averageUtilization: 50}}
  - external: {metric: {name: unread}, target: {value: "1"}}
  - pods: {metric: {name: queue}, target: {averageValue: "10"}}
status:
  currentReplicas: 1
  desiredReplicas: 3
  currentMetrics:
  - resource: {name: cpu, current: {averageUtilization: 180, averageValue: 360m}}
  - {}
  - pods: {metric: {name: queue}, current: {averageValue: 2500m}}
  conditions:
  - {type: AbleToScale, reason: SucceededRescale, message: not recorded}
  - {type: ScalingLimited, reason: TooManyReplicas}
`), &hpa); err != nil {
		t.Fatal(err)
	}
	var got []lines.Line
	for _, controller := range []string{"Deployment/shop", "StatefulSet/shop"} {
		autoscalerChanges(controller, func(line lines.Line) { got = append(got, line) })(change[*autoscalingv2.HorizontalPodAutoscaler]{object: &hpa})
	}
	want := &lines.Autoscaler{Name: "shop", Current: 1, Desired: 3, Readings: []string{"cpu 180%/50%", "queue 2500m/10"}, Able: "SucceededRescale", Limited: "TooManyReplicas"}
	if len(got) != 1 || !reflect.DeepEqual(got[0], want) {
		t.Errorf("got %d lines, the first %+v", len(got), got[0])
	}
}
