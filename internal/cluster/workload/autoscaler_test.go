package workload

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

func TestTheAutoscalerThatAFaultWillHave(t *testing.T) {
	hpa := func(name, target, more string) string {
		return fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %s, namespace: prod},
  spec: {scaleTargetRef: {kind: Deployment, name: %s}, maxReplicas: 9, %s}}`, name, target, more)
	}
	own := hpa("own", "shop", "minReplicas: 2")
	for _, c := range []struct {
		autoscalers []string
		fault       faults.Spec
		want        string
	}{
		{[]string{hpa("own", "other", "")}, faults.Spec{}, "{Own: Min:1 Max:3 Resource:cpu Utilization:50 Stabilization:15s Paced:false} <nil>"},
		{nil, faults.Spec{Resource: "memory"}, "container app of deploy/shop requests no memory"},
		{[]string{own}, faults.Spec{}, "{Own:own Min:2 Max:9 Resource: Utilization:0 Stabilization:5m"},
		{[]string{own}, faults.Spec{Stabilization: 20 * cell.Second}, "Stabilization:20s Paced:false} <nil>"},
		{[]string{hpa("own", "shop", "behavior: {scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 1}]}}")}, faults.Spec{}, "Stabilization:0s Paced:true} <nil>"},
		{[]string{hpa("own", "shop", "metrics: [{resource: {name: memory, target: {averageUtilization: 80}}}]")}, faults.Spec{}, "set resources.requests.memory"},
		{[]string{own}, faults.Spec{MaxReplicas: 4}, "leave out --max-replicas"},
		{[]string{own, hpa("second", "shop", "")}, faults.Spec{}, "hpa/own and hpa/second both scale deploy/shop"},
	} {
		client := clusterOf(t, append(c.autoscalers,
			strings.NewReplacer("{name: proxy}, ", "", "name: app,", "name: app, resources: {limits: {cpu: 1}},").Replace(controllerYAML("Deployment", "shop", "{app: shop}")),
			serviceYAML("shop", "10.96.0.1", "{app: shop}", "{port: 80, targetPort: http}"))...)
		w, err := Resolve(t.Context(), client, "prod", cell.Workload{Ref: "deploy/shop"})
		if err != nil {
			t.Fatal(err)
		}
		settings, _, err := w.Autoscaler(t.Context(), client, c.fault)
		if got := fmt.Sprintf("%+v %v", settings, err); !strings.Contains(got, c.want) {
			t.Errorf("got %s\nwant %s", got, c.want)
		}
	}
}
