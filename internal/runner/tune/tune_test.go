package tune

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/fake"
	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/amend"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func execHook(command ...string) *corev1.LifecycleHandler {
	return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
}

func sleepHook(seconds int64) *corev1.LifecycleHandler {
	return &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}
}

func podWith(grace int64, hooks ...*corev1.LifecycleHandler) *corev1.PodSpec {
	spec := &corev1.PodSpec{TerminationGracePeriodSeconds: &grace}
	for i, hook := range hooks {
		spec.Containers = append(spec.Containers, corev1.Container{Name: fmt.Sprint("c", i), Lifecycle: &corev1.Lifecycle{PreStop: hook, PostStart: execHook("warm")}})
	}
	return spec
}

func TestTheSleepHasAMargin(t *testing.T) {
	for propagation, want := range map[time.Duration]int64{time.Second: 2, 1050 * time.Millisecond: 3, 10 * time.Second: 15} {
		if got, _ := sleepFor(propagation); got != want {
			t.Errorf("%s: got %d s, want %d s", propagation, got, want)
		}
	}
}

func TestExistingHooksAreKept(t *testing.T) {
	for _, c := range []struct {
		has, want *corev1.LifecycleHandler
		grace     int64
	}{
		{nil, sleepHook(3), 33},
		{sleepHook(1), sleepHook(3), 32},
		{sleepHook(10), nil, 0},
		{execHook("/bin/sleep", "1"), execHook("/bin/sleep", "3"), 32},
		{execHook("sh", "-c", "sleep 1 && nginx -s quit"), execHook("sh", "-c", "sleep 3 && nginx -s quit"), 32},
		{execHook("sh", "-c", "nginx -s quit; sleep 9"), execHook("sh", "-c", "sleep 3; nginx -s quit; sleep 9"), 33},
		{execHook("drain", "$(reboot)"), execHook("sh", "-c", `sleep 3; exec "$@"`, "preStop", "drain", "$(reboot)"), 33},
		{&corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{}}, nil, 0},
	} {
		setting, _ := propose(podWith(30, c.has), demand{sleep: 3, drain: 3, native: true})
		var got *corev1.LifecycleHandler
		if len(setting.Hooks) > 0 {
			got = &setting.Hooks[0].PreStop
		}
		if !reflect.DeepEqual(got, c.want) || setting.Grace != c.grace {
			t.Errorf("%v: got %v and a grace of %d, want %v and %d", c.has, got, setting.Grace, c.want, c.grace)
		}
	}
}

// The printed patch gives the pod that was tried, which meets the demand and has lost nothing.
func TestThePatchNeverShortens(t *testing.T) {
	seconds := rapid.Int64Range(1, 40)
	hook := rapid.Custom(func(r *rapid.T) *corev1.LifecycleHandler {
		n := seconds.Draw(r, "sleep")
		return rapid.SampledFrom([]*corev1.LifecycleHandler{nil, sleepHook(n), execHook("sleep", fmt.Sprint(n)), execHook("sh", "-c", fmt.Sprint("sleep ", n, "; quit")), execHook("quit")}).Draw(r, "hook")
	})
	rapid.Check(t, func(r *rapid.T) {
		spec := podWith(seconds.Draw(r, "grace"), rapid.SliceOfN(hook, 1, 3).Draw(r, "hooks")...)
		want := demand{seconds.Draw(r, "sleep"), seconds.Draw(r, "drain"), rapid.Bool().Draw(r, "native")}
		setting, _ := propose(spec, want)

		var patched appsv1.Deployment
		patched.Spec.Template.Spec = *spec.DeepCopy()
		original, _ := json.Marshal(patched)
		merged, err := strategicpatch.StrategicMergePatch(original, []byte(setting.JSON()), patched)
		if patched = (appsv1.Deployment{}); err != nil || json.Unmarshal(merged, &patched) != nil {
			r.Fatal(err)
		}
		tried := spec.DeepCopy()
		setting.applyTo(tried)
		if !reflect.DeepEqual(&patched.Spec.Template.Spec, tried) {
			r.Fatalf("the patch %s does not give the pod that was tried", setting.JSON())
		}
		for i, container := range tried.Containers {
			before, after := amend.LeadingSleep(spec.Containers[i].Lifecycle.PreStop), amend.LeadingSleep(container.Lifecycle.PreStop)
			if after < max(before, want.sleep) || amend.GraceOf(tried)-after < max(amend.GraceOf(spec)-before, want.drain) {
				r.Fatalf("a sleep of %d in %d became %d in %d", before, amend.GraceOf(spec), after, amend.GraceOf(tried))
			}
		}
	})
}

func TestACopyMatchesNoSelectorOfTheOriginal(t *testing.T) {
	original := map[string]string{"app": "shop", "instance": "prod", "tier": "web"}
	subset := rapid.Custom(func(r *rapid.T) map[string]string {
		selector := map[string]string{}
		for _, key := range rapid.SliceOfN(rapid.SampledFrom([]string{"app", "instance", "tier"}), 1, 3).Draw(r, "keys") {
			selector[key] = original[key]
		}
		return selector
	})
	rapid.Check(t, func(r *rapid.T) {
		selectors := rapid.SliceOfN(subset, 1, 4).Draw(r, "selectors")
		copied := relabel("copy", original, selectors, map[string]bool{"app": true}).labels()
		onlyByApp := false
		for _, selector := range selectors {
			if labels.SelectorFromSet(selector).Matches(labels.Set(copied)) {
				r.Fatalf("%v selects %v", selector, copied)
			}
			onlyByApp = onlyByApp || len(selector) == 1 && selector["app"] != ""
		}
		if !onlyByApp && copied["app"] != "shop" {
			r.Fatalf("the label that a NetworkPolicy needs was changed: %v", copied)
		}
	})
}

func TestSharesNamesWhatThePodUsesAndShowsNoValue(t *testing.T) {
	in := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "prod", Name: name} }
	client := fake.NewClientset(
		&corev1.Secret{ObjectMeta: in("keys"), Data: map[string][]byte{"url": []byte("postgres://u:planted@db:5432/queue-x")}},
		&corev1.Service{ObjectMeta: in("db")}, &corev1.Service{ObjectMeta: in("queue")},
	)
	w := &workload.Workload{Controller: workload.Controller{Kind: workload.Deployment, Namespace: "prod", Name: "shop"}}
	w.Template.Spec = corev1.PodSpec{
		Containers: []corev1.Container{{EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "keys"}}}}}},
		Volumes:    []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "uploads"}}}},
	}
	if got := shares(t.Context(), client, w); !strings.Contains(got, "They share svc/db, pvc/uploads, secret/keys.") || strings.Contains(got, "planted") {
		t.Errorf("got %q", got)
	}
}

func TestWhenNoSleepCanHelp(t *testing.T) {
	rolling := func(unavailable, surge string) *appsv1.DeploymentStrategy {
		return &appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.Parse(unavailable)), MaxSurge: new(intstr.Parse(surge))}}
	}
	for _, c := range []struct {
		replicas int
		strategy *appsv1.DeploymentStrategy
		fault    string
		want     string
	}{
		{2, rolling("25%", "25%"), "rolling-update", ""},
		{1, rolling("25%", "25%"), "rolling-update", ""},
		{1, rolling("25%", "0"), "rolling-update", "maxUnavailable"},
		{3, rolling("100%", "1"), "rolling-update", "maxUnavailable"},
		{3, &appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}, "rolling-update", "Recreate"},
		{1, rolling("25%", "25%"), "node-drain", "single replica"},
		{1, nil, "rolling-update", "single replica"},
	} {
		experiment := cell.New("tune")
		experiment.Spec.Fault.Kind = c.fault
		got, _ := weigh(&workload.Workload{Controller: workload.Controller{Kind: workload.Deployment, Replicas: c.replicas}}, c.strategy, experiment)
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestMoreGraceIsOnlyForAPodThatHeedsItsSignal(t *testing.T) {
	for _, ignored := range []bool{false, true} {
		app := lines.Process{Pod: "a", Container: "app"}
		run := &record.Run{Lines: []lines.Line{&lines.Signal{Process: app, Signal: "SIGTERM", Ignored: ignored}, &lines.Signal{Process: app, Signal: "SIGKILL"}}}
		if got := killedWhileStopping(run, "app"); got == ignored {
			t.Errorf("ignored=%v: got %v", ignored, got)
		}
	}
}

func TestATrialOnlyEverRaisesTheDemand(t *testing.T) {
	least := demand{sleep: 3, drain: 5}
	for want, remedies := range map[demand][]explain.Remedy{
		least:                 {{Kind: explain.Sleep, Seconds: 2}, {Kind: explain.GracefulStop, Seconds: 9}, {Kind: explain.LongerGrace, Seconds: 6}},
		{sleep: 6, drain: 5}:  {{Kind: explain.SleepFirst, Seconds: 6}},
		{sleep: 4, drain: 16}: {{Kind: explain.Sleep, Seconds: 4}, {Kind: explain.LongerGrace, Seconds: 20}},
	} {
		if got := least.raisedBy([]checkup.Change{{Remedies: remedies}}); got != want {
			t.Errorf("%+v: got %+v, want %+v", remedies, got, want)
		}
	}
}
