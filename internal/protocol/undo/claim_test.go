package undo

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	k8stesting "k8s.io/client-go/testing"
	"pgregory.net/rapid"
)

var (
	shop   = Object{Deployment, "prod", "shop"}
	worker = Object{Kind: Node, Name: "worker"}

	replicas   = Path{"spec", "replicas"}
	cordon     = Path{"spec", "unschedulable"}
	annotation = Path{"spec", "template", "metadata", "annotations", "kubectl-lab/rolled"}
	grace      = Path{"spec", "template", "spec", "terminationGracePeriodSeconds"}
	hooks      = Path{"spec", "template", "spec", "containers", Named("app"), "lifecycle"}
	sidecars   = Path{"spec", "template", "spec", "containers", Named("proxy"), "lifecycle"}
)

func chart(replicas int) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: prod}
spec:
  replicas: %d
  template:
    spec:
      containers:
      - {name: proxy, image: proxy}
      - name: app
        image: app
        lifecycle: {postStart: {exec: {command: [warm]}}, preStop: {sleep: {seconds: %[1]d}}}
`, replicas)
}

func newCluster(t *testing.T) *fakeAPI {
	api := newFakeAPI(t)
	must(t, api.apply("helm", false, chart(3)))
	must(t, api.apply("kubeadm", false, `{apiVersion: v1, kind: Node, metadata: {name: worker}, spec: {podCIDR: 10.244.1.0/24}}`))
	return api
}

func acquire(t *testing.T, store *Store) *Claim {
	t.Helper()
	_, claim, err := store.Acquire(t.Context(), "a test", func(string) {})
	must(t, err)
	t.Cleanup(claim.stopRenewing)
	return claim
}

func sleepHook(seconds int64) corev1.Lifecycle {
	return corev1.Lifecycle{
		PostStart: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"warm"}}},
		PreStop:   &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}},
	}
}

func TestAnyChangesEndWithTheSameSpecAndOwners(t *testing.T) {
	changes := []Field{
		{replicas, 0}, {replicas, 2}, {replicas, 3}, {annotation, "true"}, {grace, 40},
		{hooks, sleepHook(9)}, {sidecars, sleepHook(1)},
	}
	rapid.Check(t, func(r *rapid.T) {
		api := newCluster(t)
		before := api.describe(shop)
		claim := acquire(t, api.store(nil))
		for range rapid.IntRange(1, 4).Draw(r, "steps") {
			var err error
			if field := rapid.SampledFrom(changes).Draw(r, "field"); rapid.IntRange(0, 3).Draw(r, "undo") == 0 {
				_, err = claim.Undo(t.Context(), shop, field.Path)
			} else {
				err = claim.Set(t.Context(), shop, field)
			}
			must(t, err)
		}
		must(t, claim.Release(t.Context()))
		if diff := cmp.Diff(before, api.describe(shop)); diff != "" {
			r.Fatalf("(-before +after):\n%s", diff)
		}
	})
}

func TestAChangeThatOnlyTakesSomethingOutIsUndoneToo(t *testing.T) {
	api := newCluster(t)
	before := api.describe(shop)
	claim := acquire(t, api.store(nil))
	must(t, claim.Set(t.Context(), shop, Field{hooks, corev1.Lifecycle{PostStart: sleepHook(3).PostStart}}))
	must(t, claim.Release(t.Context()))
	if diff := cmp.Diff(before, api.describe(shop)); diff != "" {
		t.Errorf("(-before +after):\n%s", diff)
	}
}

func TestHelmConflictsDuringAChangeAndNotAfterIt(t *testing.T) {
	api := newCluster(t)
	claim := acquire(t, api.store(nil))
	must(t, claim.Set(t.Context(), shop, Field{replicas, 2}, Field{hooks, sleepHook(9)}))
	if err := api.apply("helm", false, chart(5)); err == nil || !strings.Contains(err.Error(), fieldManager) {
		t.Fatalf("got %v, want a conflict with the lab", err)
	}
	must(t, claim.Release(t.Context()))
	must(t, api.apply("helm", false, chart(5)))
}

func TestALaterChangeByAnotherStands(t *testing.T) {
	api := newCluster(t)
	claim := acquire(t, api.store(nil))
	must(t, claim.Set(t.Context(), shop, Field{replicas, 2}))
	must(t, api.apply("helm", true, chart(7)))
	must(t, claim.Release(t.Context()))
	if got := api.describe(shop); !strings.Contains(got, "replicas: 7") {
		t.Errorf("the user's count was lost:\n%s", got)
	}
}

func TestACountThatWasLentComesBackFromTheAutoscalerAlone(t *testing.T) {
	for manager, want := range map[string]string{"kube-controller-manager": "replicas: 3", "helm": "replicas: 7"} {
		api := newCluster(t)
		claim := acquire(t, api.store(nil))
		must(t, claim.Lend(t.Context(), shop, replicas))
		must(t, api.apply(manager, true, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: prod}, spec: {replicas: 7}}`))
		must(t, claim.Release(t.Context()))
		if got := api.describe(shop); !strings.Contains(got, want) {
			t.Errorf("after %s scaled it, want %q in:\n%s", manager, want, got)
		}
	}
}

func TestANodeThatWasCordonedStaysSo(t *testing.T) {
	api := newCluster(t)
	must(t, api.apply("admin", false, `{apiVersion: v1, kind: Node, metadata: {name: worker}, spec: {unschedulable: true}}`))
	before := api.describe(worker)
	claim := acquire(t, api.store(nil))
	must(t, claim.Set(t.Context(), worker, Field{cordon, true}))
	must(t, claim.Release(t.Context()))
	if diff := cmp.Diff(before, api.describe(worker)); diff != "" {
		t.Error(diff)
	}
}

func refusing(verb, resource string, when *bool) func(k8stesting.Action) error {
	return func(action k8stesting.Action) error {
		if *when && action.Matches(verb, resource) {
			return errors.New("refused")
		}
		return nil
	}
}

func TestNothingChangesUnlessItsUndoIsStored(t *testing.T) {
	api := newCluster(t)
	before := api.describe(shop)
	claim := acquire(t, api.store(refusing("create", "configmaps", new(true))))
	if err := claim.Set(t.Context(), shop, Field{replicas, 0}); err == nil {
		t.Error("the change was reported as made")
	}
	if diff := cmp.Diff(before, api.describe(shop)); diff != "" {
		t.Error(diff)
	}
}

func TestOneFailedUndoSkipsNoOtherAndStaysStored(t *testing.T) {
	api := newCluster(t)
	before, broken := api.describe(worker), false
	store := api.store(refusing("update", "deployments", &broken))
	claim := acquire(t, store)
	must(t, claim.Set(t.Context(), worker, Field{cordon, true}))
	must(t, claim.Set(t.Context(), shop, Field{replicas, 1}))
	broken = true
	const left = "set spec.replicas of deployment/shop in namespace prod back to 3"
	if err := claim.Release(t.Context()); err == nil || !strings.Contains(err.Error(), "could not "+left) {
		t.Errorf("got %v", err)
	}
	if diff := cmp.Diff(before, api.describe(worker)); diff != "" {
		t.Error(diff)
	}
	if entries, err := store.Entries(t.Context()); err != nil || fmt.Sprint(entries) != "["+left+"]" {
		t.Errorf("stored: %v, %v", entries, err)
	}
}

func TestOnlyWhatTheLabCreatedIsDeleted(t *testing.T) {
	api := newCluster(t)
	claim := acquire(t, api.store(nil))
	if err := claim.Creating(t.Context(), shop); err == nil {
		t.Error("the deletion of a user's object was stored")
	}
	made, neverMade := Object{Kind: NamespaceKind, Name: "cell"}, Object{Service, "prod", "copy"}
	must(t, claim.Creating(t.Context(), made))
	must(t, claim.Creating(t.Context(), neverMade))
	must(t, api.apply("kubectl-lab", false, `{apiVersion: v1, kind: Namespace, metadata: {name: cell}}`))
	must(t, claim.Release(t.Context()))
	if api.describe(made) != "gone" || api.describe(shop) == "gone" {
		t.Errorf("the lab's namespace: %s\nthe user's Deployment: %s", api.describe(made), api.describe(shop))
	}
}

func TestALaterObjectOfTheSameNameIsLeftAlone(t *testing.T) {
	api := newCluster(t)
	claim := acquire(t, api.store(nil))
	must(t, claim.Set(t.Context(), shop, Field{replicas, 1}))
	must(t, api.tracker.Delete(resources[Deployment], "prod", "shop"))
	must(t, api.apply("helm", false, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: prod, uid: new}, spec: {paused: true}}`))
	before := api.describe(shop)
	must(t, claim.Release(t.Context()))
	if diff := cmp.Diff(before, api.describe(shop)); diff != "" {
		t.Error(diff)
	}
}

func TestAChangeToALaterObjectOfTheSameNameIsUndoneToo(t *testing.T) {
	api := newCluster(t)
	claim := acquire(t, api.store(nil))
	must(t, claim.Set(t.Context(), shop, Field{replicas, 1}))
	must(t, api.tracker.Delete(resources[Deployment], "prod", "shop"))
	must(t, api.apply("helm", false, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: prod, uid: new}, spec: {replicas: 5}}`))
	before := api.describe(shop)
	must(t, claim.Set(t.Context(), shop, Field{replicas, 1}))
	_, err := claim.Undo(t.Context(), shop, replicas)
	must(t, err)
	if diff := cmp.Diff(before, api.describe(shop)); diff != "" {
		t.Error(diff)
	}
	if left, _ := claim.store.Entries(t.Context()); len(left) > 0 {
		t.Errorf("still stored: %v", left)
	}
}
