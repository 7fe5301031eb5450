package lint

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	kubeyaml "sigs.k8s.io/yaml"
)

var options = Options{Propagation: 1700 * time.Millisecond}

// edited returns the sound manifests with each old text replaced by the new one after it.
func edited(t testing.TB, edits ...string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/sound.yaml")
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			t.Fatalf("the manifests have no %q", edits[i])
		}
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	return text
}

func check(text string) (Report, error) {
	var m Manifests
	m.Add("f.yaml", []byte(text))
	return m.Check(options)
}

func brief(r Report) string {
	var all []string
	for _, f := range r.Findings {
		all = append(all, fmt.Sprintf("%d %s: %s", f.Line, f.Rule, f.Arithmetic))
	}
	for _, note := range r.Unchecked {
		all = append(all, fmt.Sprintf("%d unchecked", note.Line))
	}
	return strings.Join(all, "\n")
}

const (
	sleep       = "{sleep: {seconds: 5}}"
	annotations = "annotations: {}"
	end         = "targetPort: http}\n"
	hpa         = end + "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: shop}, spec: {scaleTargetRef: {kind: Deployment, name: shop}, maxReplicas: 9"
	pdb         = end + "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: shop}, spec: {selector: {matchLabels: {app: shop}}, "
)

func TestRules(t *testing.T) {
	tests := []struct {
		edits []string
		want  string
	}{
		{nil, ""},
		{[]string{sleep, ""}, "29 stops-while-routed: preStop 0 s < propagation 1.7 s"},
		{[]string{sleep, "{exec: {command: [/bin/sleep, '1']}}"}, "29 stops-while-routed: preStop 1 s < propagation 1.7 s"},
		{[]string{sleep, "{exec: {command: [sh, -c, 'sleep 3 && nginx -s quit']}}"}, ""},
		{[]string{sleep, "{exec: {command: [sh, -c, 'sleep 3 &']}}"}, "29 unchecked"},
		{[]string{sleep, "{httpGet: {port: http}}"}, "29 unchecked"},
		{[]string{sleep, "", annotations, "annotations: {kubectl-lab/shutdown-hold: 2s}"}, ""},
		{[]string{sleep, "", annotations, "annotations: {kubectl-lab/shutdown-hold: 1s}"}, "29 stops-while-routed: preStop 0 s + hold 1 s < propagation 1.7 s"},
		{[]string{sleep, "", annotations, "annotations: {kubectl-lab/lint-ignore: stops-while-routed}"}, ""},
		{[]string{sleep, "", "selector: {app: shop}", "selector: {app: other}"}, "3 unchecked"},

		{[]string{"periodSeconds: 2", "periodSeconds: 12"}, "27 restarts-while-routed: readiness 37 s (3 × 12 s + 1 s) + propagation 1.7 s > liveness 31 s (3 × 10 s + 1 s) + preStop 5 s"},
		{[]string{"periodSeconds: 2", "periodSeconds: 11"}, ""},
		{[]string{"seconds: 5", "seconds: 30"}, "18 shutdown-outlasts-grace: preStop 30 s >= grace 30 s"},
		{[]string{annotations, "annotations: {kubectl-lab/shutdown-timeout: 28s}"}, "18 shutdown-outlasts-grace: preStop 5 s + shutdown 28 s > grace 30 s"},
		{[]string{annotations, "annotations: {kubectl-lab/shutdown-timeout: 25s}"}, "8 drain-cut-short: shutdown 25 s >= grace 30 s - preStop 5 s"},
		{[]string{annotations, "annotations: {kubectl-lab/shutdown-timeout: 5s, kubectl-lab/cancel-window: 5s}"}, "8 drain-cut-short: cancel window 5 s >= shutdown 5 s"},
		{[]string{"fluent-bit", "example.com/cloud-sql-proxy:2"}, "20 sidecar-stops-first: preStop of logs 0 s < preStop of app 5 s"},
		{[]string{"readinessProbe", "#"}, "22 no-readiness-probe: ready 0 s after the start, whatever the app's own start-up time"},

		{[]string{"replicas: 3", "replicas: 1"}, "10 single-replica: replicas 1 - 1 deleted = 0 serving"},
		{[]string{"replicas: 3", "#"}, "9 unchecked"},
		{[]string{"replicas: 3", "#", end, hpa + "}}"}, "41 single-replica: minReplicas 1 - 1 deleted = 0 serving"},
		{[]string{end, hpa + ", minReplicas: 2}}"}, "10 replicas-fight-autoscaler: maxReplicas 9 - replicas 3 = up to 6 deleted"},
		{[]string{"strategy: {}", "strategy: {type: Recreate}"}, "11 rollout-empties-service: Recreate: all replicas - all replicas = 0 serving"},
		{[]string{"strategy: {}", "strategy: {rollingUpdate: {maxUnavailable: 100%}}"}, "11 rollout-empties-service: maxUnavailable 100% (3) >= replicas 3"},
		{[]string{"strategy: {}", "strategy: {rollingUpdate: {maxUnavailable: 99%}}"}, ""},
		{[]string{end, pdb + "maxUnavailable: 70%}}"}, "41 budget-allows-outage: maxUnavailable 70% (3) >= replicas 3"},
		{[]string{end, pdb + "minAvailable: 0}}"}, "41 budget-allows-outage: minAvailable 0 of replicas 3 = 0 serving"},
		{[]string{end, pdb + "minAvailable: 1}}"}, ""},
		{[]string{end, end + "  publishNotReadyAddresses: yes\n"}, "40 routes-to-unready: routed from when a pod has an address until it is gone, whatever its probes and hooks"},
		{[]string{end, end + "  publishNotReadyAddresses: true\n  clusterIP: None\n"}, ""},
		{[]string{"targetPort: http", "targetPort: web"}, "39 unknown-target-port: web is not among the ports' names [http]\n3 unchecked"},
		{[]string{"preStop", "prestop"}, "28 stops-while-routed: preStop 0 s < propagation 1.7 s"},
		{[]string{"apps/v1", "argoproj.io/v1alpha1", "Deployment", "Rollout"}, "3 unchecked"},
		{[]string{"image: shop:1", "#", sleep, ""}, "3 unchecked"},
	}
	var all strings.Builder
	for _, test := range tests {
		report, err := check(edited(t, test.edits...))
		if got := brief(report); err != nil || got != test.want {
			t.Errorf("%q:\n got %s (%v)\nwant %s", test.edits, got, err, test.want)
		}
		all.WriteString(test.want)
	}
	for _, r := range rules {
		if !strings.Contains(all.String(), r.name) {
			t.Errorf("no case finds %s", r.name)
		}
	}
}

func TestTextHasEveryPartAndStaysText(t *testing.T) {
	report, err := check(edited(t, "name: shop", `name: "shop\e[2J; rm"`, "seconds: 5", "seconds: 40"))
	var out strings.Builder
	if err != nil || report.WriteText(&out) != nil {
		t.Fatal(err)
	}
	want := `f.yaml:18: deploy/shop\x1b[2J; rm in store (shop/templates/deployment.yaml): shutdown-outlasts-grace
  The grace period is over before container app gets its stop signal, so it has at most 2 s to finish the requests in flight.
  Why:  preStop 40 s >= grace 30 s
  Fix:  Set terminationGracePeriodSeconds to the hook's 40 s plus the time that the app needs to drain, such as 70.
  Show: kubectl lab fault pod-deletion 'deploy/shop\x1b[2J; rm' -n store

1 finding in 1 workload.
`
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}

func TestFormsOfInput(t *testing.T) {
	documents := strings.Split(edited(t, sleep, ""), "---\n")[1:]
	var asJSON []string
	for _, document := range documents {
		converted, err := kubeyaml.YAMLToJSON([]byte(document))
		if err != nil {
			t.Fatal(err)
		}
		asJSON = append(asJSON, string(converted))
	}
	for name, text := range map[string]string{
		"List":            `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(asJSON, ",") + "]}",
		"no Service":      documents[0],
		"Windows":         "\ufeff" + strings.ReplaceAll(edited(t, sleep, ""), "\n", "\r\n"),
		"empty documents": "---\n---\n# nothing\n" + edited(t, sleep, "") + "---\n",
	} {
		if report, err := check(text); err != nil || len(report.Findings) != 1 || report.Findings[0].Rule != "stops-while-routed" {
			t.Errorf("%s: got %s, %v", name, brief(report), err)
		}
	}
}

func TestBadInput(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "holds no Kubernetes object",
		"{{- if .Values.on }}\nkind: Service\n": "helm template CHART",
		edited(t, "replicas: 3", `replicas: "3"`):                               "f.yaml:3: spec.replicas cannot be a string",
		edited(t, annotations, "annotations: {kubectl-lab/shutdown-hold: '2'}"): "write a duration such as 5s",
		edited(t, annotations, "annotations: {kubectl-lab/lint-ignore: all}"):   `no rule called "all"`,
		edited(t, "Deployment", "deployment"):                                   `apps has no kind "deployment"`,
		"&a {apiVersion: v1, kind: Service, spec: *a}":                          "contains itself",
	} {
		if _, err := check(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRefsChooseAmongLiveWorkloads(t *testing.T) {
	documents := strings.Split(edited(t), "---\n")
	var (
		deployment appsv1.Deployment
		svc        corev1.Service
	)
	if kubeyaml.Unmarshal([]byte(documents[1]), &deployment) != nil || kubeyaml.Unmarshal([]byte(documents[2]), &svc) != nil {
		t.Fatal("the manifests do not parse")
	}
	shop := &workload{Kind: "Deployment", ObjectMeta: deployment.ObjectMeta}
	shop.Spec.Template = deployment.Spec.Template
	m := Manifests{live: true, workloads: []*workload{shop, {Kind: "StatefulSet", ObjectMeta: deployment.ObjectMeta}}, services: []*service{{Service: svc}}}
	for _, ref := range []string{"deploy/shop", "Deployment.apps/shop", "svc/shop"} {
		if named, err := m.named(ref); err != nil || len(named) != 1 || named[0] != shop {
			t.Errorf("%s: got %v, %v", ref, named, err)
		}
	}
	if _, err := m.named("shop.yaml"); err == nil || !strings.Contains(err.Error(), "use -f") {
		t.Errorf("got %v", err)
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(edited(f, sleep, "{exec: {command: [sh, -c, sleep 1]}}", end, pdb+"maxUnavailable: 70%}}"))
	f.Fuzz(func(t *testing.T, text string) {
		report, _ := check(text)
		for _, finding := range report.Findings {
			if finding.Line < 1 || finding.Arithmetic == "" || finding.Fix == "" {
				t.Errorf("incomplete: %+v", finding)
			}
		}
		if err := report.WriteText(io.Discard); err != nil {
			t.Error(err)
		}
	})
}
