package undo

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stesting "k8s.io/client-go/testing"
)

// mortal returns a lab's connection, and a switch that cuts it.
func mortal(api *fakeAPI) (*Store, *atomic.Bool) {
	var dead atomic.Bool
	return api.store(func(k8stesting.Action) error {
		if dead.Load() {
			return errors.New("no route")
		}
		return nil
	}), &dead
}

// asWatcher refuses what the exported rules do not allow.
func asWatcher(action k8stesting.Action) error {
	rules, name := ClusterRules, ""
	if action.GetNamespace() == Namespace {
		rules = slices.Concat(rules, NamespaceRules)
	}
	switch action := action.(type) {
	case k8stesting.GetActionImpl:
		name = action.Name
	case k8stesting.UpdateActionImpl:
		name = action.Object.(metav1.Object).GetName()
	}
	if !slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.APIGroups, action.GetResource().Group) && slices.Contains(rule.Resources, action.GetResource().Resource) &&
			slices.Contains(rule.Verbs, action.GetVerb()) && (rule.ResourceNames == nil || slices.Contains(rule.ResourceNames, name))
	}) {
		return errors.New("forbidden")
	}
	return nil
}

func TestASecondLabIsToldWhoHoldsTheCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := newCluster(t)
		_, first, err := api.store(nil).Acquire(t.Context(), "fault crash \x1b[2J", nil)
		must(t, err)
		time.Sleep(time.Minute)

		began := time.Now()
		_, _, err = api.store(nil).Acquire(t.Context(), "second", func(string) { t.Error("waited for a live lab") })
		if _, held := errors.AsType[*HeldError](err); !held || !strings.Contains(err.Error(), `"fault crash \x1b[2J"`) || time.Since(began) > 2*renewEvery {
			t.Errorf("after %s: %v", time.Since(began), err)
		}

		must(t, first.Release(t.Context()))
		began = time.Now()
		acquire(t, api.store(nil))
		if waited := time.Since(began); waited > 0 {
			t.Errorf("waited %s for a free cluster", waited)
		}
	})
}

func TestADeadHoldersClaimExpiresAfterItHasGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := newCluster(t)
		store, dead := mortal(api)
		held, first, err := store.Acquire(t.Context(), "first", nil)
		must(t, err)
		dead.Store(true)

		began, told := time.Now(), 0
		_, second, err := api.store(nil).Acquire(t.Context(), "second", func(string) { told++ })
		must(t, err)
		defer second.stopRenewing()
		if waited := time.Since(began); waited != expireAfter || told != 1 {
			t.Errorf("waited %s, and said so %d times", waited, told)
		}
		if !errors.Is(context.Cause(held), ErrLost) {
			t.Fatalf("the first lab's context: %v", context.Cause(held))
		}

		// Back in touch, the first lab must leave the second one's changes alone.
		must(t, second.Set(t.Context(), shop, Field{replicas, 1}))
		dead.Store(false)
		if err := first.Set(t.Context(), worker, Field{cordon, true}); !errors.Is(err, ErrLost) {
			t.Errorf("a change with a lost claim: %v", err)
		}
		must(t, first.Release(t.Context()))
		if got := api.describe(shop); !strings.Contains(got, "replicas: 1") {
			t.Errorf("the second lab's change was undone:\n%s", got)
		}
	})
}

func TestAClaimOutlastsAnInterruptAndAShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, dead := mortal(newCluster(t))
		ctx, interrupt := context.WithCancel(t.Context())
		_, claim, err := store.Acquire(ctx, "a test", nil)
		must(t, err)
		interrupt()
		dead.Store(true)
		time.Sleep(5 * time.Second)
		dead.Store(false)
		time.Sleep(time.Minute)
		must(t, claim.Set(t.Context(), shop, Field{replicas, 1}))
		must(t, claim.Release(t.Context()))
	})
}

func TestTheGuardUndoesOnlyADeadLabsChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := newCluster(t)
		cell := Object{Kind: NamespaceKind, Name: "cell"}
		state := func() string { return api.describe(shop) + api.describe(worker) + api.describe(cell) }
		before := state()
		go api.store(asWatcher).guard(t.Context())

		store, dead := mortal(api)
		claim := acquire(t, store)
		must(t, claim.Set(t.Context(), shop, Field{replicas, 1}, Field{annotation, "true"}))
		must(t, claim.Set(t.Context(), worker, Field{cordon, true}))
		must(t, claim.Creating(t.Context(), cell))
		must(t, api.apply("kubectl-lab", false, `{apiVersion: v1, kind: Namespace, metadata: {name: cell}}`))
		during := state()
		time.Sleep(time.Minute)
		if state() != during || during == before {
			t.Fatalf("while the lab lives:\n%s", state())
		}

		dead.Store(true)
		time.Sleep(expireAfter + 2*guardLooksEvery)
		if state() != before {
			t.Errorf("after the lab's death:\n%s", state())
		}
		if current, err := api.store(nil).readLease(t.Context()); err != nil || current.holder() != "" {
			t.Errorf("the cluster is not free: %v, %v", current, err)
		}
	})
}

func TestTheGuardRetriesWhatALabCouldNotUndo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := newCluster(t)
		before := api.describe(shop)
		go api.store(asWatcher).guard(t.Context())
		claim := acquire(t, api.store(nil))
		must(t, claim.Set(t.Context(), shop, Field{replicas, 1}))
		must(t, claim.Free(t.Context()))
		time.Sleep(guardRetriesAfter + 2*guardLooksEvery)
		if got := api.describe(shop); got != before {
			t.Error(got)
		}
	})
}
