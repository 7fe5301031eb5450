package amend

import (
	"encoding/json"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

func deployment(t rapid.TB, pod string) *workload.Controller {
	var d appsv1.Deployment
	text := `{metadata: {name: api, namespace: shop}, spec: {replicas: 1, strategy: {type: Recreate}, selector: {matchLabels: {app: api}},
  template: {metadata: {labels: {app: api}}, spec: ` + pod + `}}}`
	if err := yaml.UnmarshalStrict([]byte(text), &d); err != nil {
		t.Fatal(err)
	}
	return workload.Describe(&d)
}

const twoContainers = `{initContainers: [{name: migrate}], containers: [
  {name: app, readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}, livenessProbe: {tcpSocket: {port: 80}}, lifecycle: {preStop: {exec: {command: [drain]}}}},
  {name: proxy, args: [a]}]}`

var usual = Setting{NativeSleep: true, HealthPath: func(int) string { return "/healthz" }}

var everyRemedy = []explain.Remedy{
	{Kind: explain.Sleep, Container: "app", Seconds: 40},
	{Kind: explain.SleepFirst, Container: "proxy", Seconds: 3, Grace: 45},
	{Kind: explain.GracefulStop, Container: "app", Signal: "SIGQUIT"},
	{Kind: explain.LongerGrace, Seconds: 60},
	{Kind: explain.ReadinessProbe, Container: "app", Port: 80},
	{Kind: explain.StartupProbe, Container: "app", Seconds: 31},
	{Kind: explain.MinReady, Seconds: 5},
	{Kind: explain.Surge}, {Kind: explain.Replicas}, {Kind: explain.Spread},
	{Kind: explain.NativeSidecar, Container: "proxy"},
}

// What is handed over must be what was tried.
func TestThePatchAndTheTrialBothGiveTheDraft(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		original := deployment(r, twoContainers)
		remedies := rapid.SliceOfNDistinct(rapid.SampledFrom(everyRemedy), 1, -1, func(r explain.Remedy) explain.RemedyKind { return r.Kind }).Draw(r, "remedies")
		draft, err := Apply(original, usual, remedies)
		if err != nil {
			r.Fatal(err)
		}
		if !reflect.DeepEqual(original.Object, deployment(r, twoContainers).Object) {
			r.Fatal("the original was changed")
		}
		patch, err := draft.Patch()
		before, _ := json.Marshal(original.Object)
		merged, mergeErr := strategicpatch.StrategicMergePatch(before, patch, appsv1.Deployment{})
		var patched appsv1.Deployment
		if err != nil || mergeErr != nil || json.Unmarshal(merged, &patched) != nil || !reflect.DeepEqual(&patched, draft.Object) || strings.Contains(string(patch), "$setElementOrder") {
			r.Fatalf("the patch %s gives %s (%v, %v)", patch, merged, err, mergeErr)
		}
		tried, want, _ := unstructure(original.Object, draft.Object)
		for _, field := range differences(undo.Path{"spec"}, tried["spec"], want["spec"]) {
			set(tried, field.Path, field.Value)
		}
		if !reflect.DeepEqual(tried, want) {
			r.Fatalf("the trial gives %v, want %v", tried, want)
		}
		spec := &patched.Spec.Template.Spec
		for i := range spec.Containers {
			if LeadingSleep(PreStop(&spec.Containers[i])) >= GraceOf(spec) {
				r.Fatalf("the sleep of %s fills the grace", spec.Containers[i].Name)
			}
		}
	})
}

func set(node any, path undo.Path, value any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			if undo.Named(item.(map[string]any)["name"].(string)) == path[0] {
				set(item, path[1:], value)
			}
		}
	case map[string]any:
		if len(path) > 1 {
			set(node[path[0]], path[1:], value)
		} else if node[path[0]] = value; value == nil {
			delete(node, path[0])
		}
	}
}

func TestEachRemedyChangesItsOwnField(t *testing.T) {
	const plain = `{containers: [{name: app, readinessProbe: {tcpSocket: {port: 80}}}]}`
	for want, remedies := range map[string][]explain.Remedy{
		`{"spec":{"template":{"spec":{"containers":[{"lifecycle":{"preStop":{"sleep":{"seconds":3}}},"name":"app"}]}}}}`: {{Kind: explain.Sleep, Seconds: 3}},
		`"command":["sh","-c","sleep 3; kill -s QUIT 1; while kill -0 1; do sleep 1; done"]`:                             {{Kind: explain.GracefulStop, Signal: "SIGQUIT"}, {Kind: explain.Sleep, Seconds: 3}},
		`"readinessProbe":{"httpGet":{"path":"/healthz","port":80},"tcpSocket":null}`:                                    {{Kind: explain.ReadinessProbe, Port: 80}},
		`{"spec":{"strategy":{"rollingUpdate":{"maxSurge":1,"maxUnavailable":0},"type":"RollingUpdate"}}}`:               {{Kind: explain.Surge}},
		`{"spec":{"replicas":2}}`: {{Kind: explain.Replicas}},
	} {
		draft, err := Apply(deployment(t, plain), usual, remedies)
		if err != nil {
			t.Fatal(err)
		}
		if patch, _ := draft.Patch(); !strings.Contains(string(patch), want) {
			t.Errorf("got %s, want %s", patch, want)
		}
	}
}

func TestAChangeThatCouldHarmIsRefused(t *testing.T) {
	const claim = `{containers: [{name: app}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}`
	silent := Setting{HealthPath: func(int) string { return "" }}
	for _, c := range []struct {
		pod     string
		setting Setting
		remedy  explain.Remedy
		want    string
	}{
		{claim, usual, explain.Remedy{Kind: explain.Replicas}, "could split"},
		{claim, usual, explain.Remedy{Kind: explain.Surge}, "could split"},
		{`{containers: [{name: db, image: "postgres:17"}]}`, usual, explain.Remedy{Kind: explain.Replicas}, "could split"},
		{twoContainers, Setting{Autoscaled: true}, explain.Remedy{Kind: explain.Replicas}, "minReplicas"},
		{twoContainers, Setting{Budget: "all"}, explain.Remedy{Kind: explain.Budget}, "pdb/all already selects"},
		{twoContainers, silent, explain.Remedy{Kind: explain.ReadinessProbe, Port: 80}, "yours to choose"},
		{twoContainers, usual, explain.Remedy{Kind: explain.Sleep, Container: "istio-proxy"}, "injects it"},
		{twoContainers, usual, explain.Remedy{Kind: explain.GracefulStop, Signal: "SIGQUIT 1; reboot"}, "cannot be sent"},
		{twoContainers, usual, explain.Remedy{Kind: explain.InApp}, "no manifest"},
		{`{shareProcessNamespace: true, containers: [{name: app}]}`, usual, explain.Remedy{Kind: explain.GracefulStop, Signal: "SIGQUIT"}, "not process 1"},
		{`{containers: [{name: app, lifecycle: {preStop: {httpGet: {port: 80}}}}]}`, usual, explain.Remedy{Kind: explain.Sleep, Seconds: 3}, "only one thing"},
	} {
		if _, err := Apply(deployment(t, c.pod), c.setting, []explain.Remedy{c.remedy}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.remedy.Kind, err, c.want)
		}
	}
}

func TestAHookKeepsItsCommandAsText(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("it needs a Unix shell")
	}
	hook, err := thenSignal(&corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"echo", "$(echo no); it's"}}}, "SIGQUIT")
	if err != nil {
		t.Fatal(err)
	}
	command := hook.Exec.Command
	command[2] = `kill() { echo "kill $*"; false; }; ` + command[2]
	if out, _ := exec.Command(command[0], command[1:]...).Output(); string(out) != "$(echo no); it's\nkill -s QUIT 1\nkill -0 1\n" {
		t.Errorf("the hook did %q", out)
	}
}
