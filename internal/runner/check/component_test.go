package check

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/amend"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

func TestKustomizeBuildsTheComponentIntoTheDraft(t *testing.T) {
	const base = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
      - {name: app, readinessProbe: {tcpSocket: {port: 80}}, lifecycle: {preStop: {sleep: {seconds: 1}}}}
      - {name: proxy, image: proxy}
---
{apiVersion: v1, kind: Service, metadata: {name: api}, spec: {publishNotReadyAddresses: true, selector: {app: api}, ports: [{port: 80, targetPort: 80, protocol: TCP}]}}
`
	read := func(text string) (*workload.Controller, *corev1.Service) {
		set, err := manifest.Read([]string{manifest.Stdin}, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		objects, err := set.Beside("deploy/api")
		if err != nil {
			t.Fatal(err)
		}
		var service *corev1.Service
		for _, object := range objects {
			if s, is := object.(*corev1.Service); is {
				service = s
			}
		}
		return workload.Describe(objects[len(objects)-1]), service
	}
	original, service := read(base)
	draft, err := amend.Apply(original, amend.Setting{NativeSleep: true, Services: []corev1.Service{*service}, HealthPath: func(int) string { return "/up" }}, []explain.Remedy{
		{Kind: explain.Sleep, Container: "app", Seconds: 3}, {Kind: explain.GracefulStop, Container: "app", Signal: "SIGQUIT"},
		{Kind: explain.ReadinessProbe, Container: "app", Port: 80}, {Kind: explain.NativeSidecar, Container: "proxy"},
		{Kind: explain.Budget}, {Kind: explain.Spread}, {Kind: explain.Surge}, {Kind: explain.ReadyOnly, Service: "api"},
	})
	if err != nil {
		t.Fatal(err)
	}
	files, err := componentOf([]*amend.Draft{draft}, func(*amend.Draft) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	disk := filesys.MakeFsInMemory()
	_ = disk.WriteFile("/base.yaml", []byte(base))
	_ = disk.WriteFile("/kustomization.yaml", []byte("{resources: [base.yaml], components: [fix]}"))
	for name, text := range files {
		_ = disk.WriteFile("/fix/"+name, text)
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, "/")
	if err != nil {
		t.Fatal(err)
	}
	text, _ := built.AsYaml()
	fixed, service := read(string(text))
	got, _ := yaml.Marshal(fixed.Object)
	want, _ := yaml.Marshal(draft.Object)
	if string(got) != string(want) || service.Spec.PublishNotReadyAddresses || !strings.Contains(string(text), "kind: PodDisruptionBudget") || strings.Contains(string(text), "$") {
		t.Errorf("got\n%s\nwant\n%s", text, want)
	}
}
