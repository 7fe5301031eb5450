package workload

import (
	"bytes"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func TestSecretsPlantedInAWorkloadReachNoRecord(t *testing.T) {
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte(`
metadata: {annotations: {note: planted}}
spec:
  imagePullSecrets: [{name: planted}]
  volumes: [{name: keys, secret: {secretName: planted}}]
  initContainers:
  - {name: proxy, image: "proxy:1", restartPolicy: Always, lifecycle: {preStop: {httpGet: {port: 1, path: "/quit?key=planted"}}}}
  containers:
  - name: app
    image: shop:1
    command: [app, --token=planted]
    args: [planted]
    env: [{name: PASSWORD, value: planted}]
    lifecycle: {preStop: {exec: {command: [sh, -c, "notify planted; sleep 5"]}}}
    readinessProbe: {httpGet: {port: 80, path: "/ready?key=planted", httpHeaders: [{name: Authorization, value: planted}]}}
    livenessProbe: {exec: {command: [redis-cli, -a, planted, ping]}}
status:
  message: planted
  containerStatuses: [{name: app, imageID: "shop@sha256:4567", lastState: {terminated: {exitCode: 1, message: planted}}}]
`), &pod); err != nil {
		t.Fatal(err)
	}
	w := Workload{Controller: Controller{Kind: Deployment}, Service: &corev1.Service{}, Container: "app"}
	w.Template = corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	data := recordtest.Encode(t, record.Format, &record.Header{Cell: cell.New("shop"), Subject: w.Subject(&pod)})
	for text, want := range map[string]bool{"planted": false, `"digest":"sha256:4567","preStop":"exec","preStopSleep":"5s"`: true, `"sidecar":true`: true} {
		if bytes.Contains(data, []byte(text)) != want {
			t.Errorf("holding %s should be %v of %s", text, want, data)
		}
	}
}
