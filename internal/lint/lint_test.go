package lint

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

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
	for _, f := range r.Notes {
		if f.Rule != "no-disruption-budget" { // the sound manifests have none
			all = append(all, fmt.Sprintf("%d note %s", f.Line, f.Rule))
		}
	}
	for _, note := range r.Unchecked {
		all = append(all, fmt.Sprintf("%d unchecked", note.Line))
	}
	return strings.Join(all, "\n")
}

// second is another Deployment of one replica that the Service selects, with these fields in its container.
func second(fields string) string {
	return "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: second}, spec: {replicas: 1, template: {metadata: {labels: {app: shop}}, " +
		"spec: {containers: [{name: app, " + fields + "}]}}}}\n"
}

func script(text string) string { return fmt.Sprintf("{exec: {command: [sh, -c, %q]}}", text) }

const (
	sleep       = "{sleep: {seconds: 5}}"
	annotations = "annotations: {}"
	local       = "  internalTrafficPolicy: Local\n"
	end         = "targetPort: http}\n"
	hpa         = end + "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: shop}, spec: {scaleTargetRef: {kind: Deployment, name: shop}, maxReplicas: 9"
	logs        = "        - name: logs\n          image: fluent-bit\n"
	port        = "- {name: http, containerPort: 8080}"
	job         = end + "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: m, image: 'shop:1', command: [migrate]}]}}}}"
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
		{[]string{"preStop", "prestop"}, "28 stops-while-routed: preStop 0 s < propagation 1.7 s\n29 unknown-field: a Deployment has no field spec.template.spec.containers.lifecycle.prestop"},

		// Hooks.
		{[]string{sleep, script("sleep 20; sleep 20")}, "18 shutdown-outlasts-grace: preStop 40 s >= grace 30 s"},
		{[]string{sleep, script("sleep 1 && echo bye >/dev/null\nsleep 1")}, ""},
		{[]string{sleep, script("sleep 1m; echo $HOSTNAME")}, "18 shutdown-outlasts-grace: preStop 60 s >= grace 30 s"},
		{[]string{sleep, script("sleep 20; /drain; sleep 20")}, "18 shutdown-outlasts-grace: preStop at least 40 s >= grace 30 s"},
		{[]string{sleep, script("nginx -s quit; sleep 5")}, "29 stops-while-routed: before the stop, preStop 0 s < propagation 1.7 s"},
		{[]string{sleep, script("kill -TERM $(cat /run/pid); sleep 5")}, "29 stops-while-routed: before the stop, preStop 0 s < propagation 1.7 s"},
		{[]string{sleep, "{exec: {command: [sleep 5]}}"}, "29 stops-while-routed: the hook fails, since no shell splits its command, and no program has that name: preStop 0 s < propagation 1.7 s"},
		{[]string{sleep, script("sleep $WAIT")}, "29 unchecked"},
		{[]string{sleep, script("while [ -e /busy ]; do sleep 40; done")}, "29 unchecked"},
		{[]string{sleep, script("/drain"), "periodSeconds: 2", "periodSeconds: 12"}, "29 unchecked\n29 unchecked"},

		// Which containers serve.
		{[]string{sleep, "", port, "", "{port: http}", "{port: 8080}", "targetPort: http", "targetPort: 8080"}, "29 stops-while-routed: preStop 0 s < propagation 1.7 s"},
		{[]string{sleep, "", port, "", "readinessProbe: {httpGet: {port: http}", "readinessProbe: {exec: {command: [ok]}", "targetPort: http", "targetPort: 8080"}, "29 stops-while-routed: preStop 0 s < propagation 1.7 s"},
		{[]string{logs, "        - {name: api, image: api, ports: [{containerPort: 9000}]}\n\n"}, "20 stops-while-routed: preStop 0 s < propagation 1.7 s"},
		{[]string{logs, "        - {name: php, image: 'php:8-fpm'}\n\n"}, "20 stops-while-routed: preStop 0 s < propagation 1.7 s"},
		{[]string{logs, "        - {name: exporter, image: e, ports: [{containerPort: 9113}]}\n\n"}, ""},
		{[]string{sleep, "", end, end + "  clusterIP: None\n", "  name: shop\nspec:\n  selector: {", "  name: shop\n  annotations: {prometheus.io/scrape: 'true'}\nspec:\n  selector: {"}, ""},

		// What else the Service selects.
		{[]string{end, job, "targetPort: http", "targetPort: 8080"}, "41 selects-other-pods: job/migrate has the labels app=shop, and no probe of port 8080"},
		{[]string{end, job}, ""},
		{[]string{end, end + second("image: worker"), "targetPort: http", "targetPort: 8080"}, "41 selects-other-pods: deploy/second has the labels app=shop, and no probe of port 8080\n41 unchecked"},
		{[]string{"replicas: 3", "replicas: 1", end, end + second("image: 'shop:2', ports: [{name: http, containerPort: 8080}], readinessProbe: {tcpSocket: {port: 8080}}, lifecycle: {preStop: "+sleep+"}")}, ""},

		// Strategies.
		{[]string{"replicas: 3", "#", "strategy: {}", "strategy: {rollingUpdate: {maxUnavailable: 1}}"}, "11 rollout-empties-service: maxUnavailable 1 (1) >= replicas 1, the default\n9 unchecked"},
		{[]string{"Deployment", "DaemonSet", "replicas: 3", "#", "strategy: {}", "#", end, end + local}, "9 local-without-surge: internalTrafficPolicy Local: 1 pod on the node - 1 stopped + maxSurge 0 = 0 serving"},
		{[]string{"Deployment", "DaemonSet", "replicas: 3", "#", "strategy: {}", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", end, end + local}, ""},
		{[]string{"apps/v1", "argoproj.io/v1alpha1", "Deployment", "Rollout", "strategy: {}", "strategy: {canary: {steps: [{setWeight: 5}]}}"}, ""},
		{[]string{"apps/v1", "argoproj.io/v1alpha1", "Deployment", "Rollout", "strategy: {}", "strategy: {canary: {maxUnavailable: 3}}", sleep, ""},
			"11 rollout-empties-service: maxUnavailable 3 (3) >= replicas 3\n29 stops-while-routed: preStop 0 s < propagation 1.7 s"},

		// How it is written.
		{[]string{"strategy: {}", "replicas: 1"}, "11 duplicate-key: line 11 replaces line 10\n11 single-replica: replicas 1 - 1 deleted = 0 serving"},
		{[]string{"strategy: {}", "replicas: 3"}, "11 note duplicate-key"},
		{[]string{annotations, "annotations: {kubectl-lab/shutdown-hld: 2s}"}, "8 note unknown-annotation"},
		{[]string{end, pdb + "minAvailable: 1}}", "policy/v1", "policy/v1beta1"}, "41 note old-api-version"},
		{[]string{"replicas: 3", "replicas: ${REPLICAS}", sleep, ""}, "29 stops-while-routed: preStop 0 s < propagation 1.7 s\n3 unchecked"},
		{[]string{"replicas: 3", "replicas: 1", "{seconds: 5}", "{seconds: $SLEEP}"}, "10 single-replica: replicas 1 - 1 deleted = 0 serving\n3 unchecked"},
		{[]string{"shop:1", "${IMAGE}"}, ""},
		{[]string{end, end + "---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}}"}, ""},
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
		if !strings.Contains(all.String(), r.name) && r.name != "no-disruption-budget" { // the test of the text has that one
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

f.yaml:10: deploy/shop\x1b[2J; rm in store (shop/templates/deployment.yaml): note: no-disruption-budget
  No PodDisruptionBudget covers its pods, so drains may evict them all at once.
  Fix:  Add one with maxUnavailable: 1.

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
		edited(t, "apps/v1", "app/v1"):                                          `no cluster serves a Deployment at apiVersion "app/v1": write apps/v1`,
		edited(t, "apps/v1", "apps.k8s.io/v1"):                                  "write apps/v1",
		edited(t, "apps/v1", "extensions/v1beta1"):                              "write apps/v1",
		edited(t, "apiVersion: apps/v1", ""):                                    "write apps/v1",
		edited(t, "Deployment", "Deploymnet"):                                   "write Deployment",
		edited(t, "kind: Deployment", ""):                                       "has no kind",
		edited(t, "---\n# Source: shop/templates/service.yaml", ""):             "put --- between the two objects",
		edited(t, "image: shop:1", "#"):                                         "if it is a patch, name its kustomization with -k",
		edited(t, "labels: *labels", "labels: {app: cart}"):                     "its selector does not match",
		edited(t) + "---\na: [":                                                 "not valid YAML",
		"&a {apiVersion: v1, kind: Service, spec: *a}":                          "contains itself",
	} {
		if _, err := check(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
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
