package perform

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

const second = faults.Duration(time.Second)

func inBubble(t *testing.T, test func(*testing.T, *stage), objects ...runtime.Object) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newStage(t, objects...)) })
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func strike(t *testing.T, run *Run) record.Acts {
	t.Helper()
	acts, err := run.Strike(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return acts
}

func TestEveryStepHasAPerformer(t *testing.T) {
	for _, kind := range faults.Kinds() {
		plan, err := faults.NewPlan(faults.Spec{Kind: kind.Name, BusyProxy: kind.Graceful}, faults.Subject{Replicas: 2, BuiltIn: true, Dependency: true, Kept: true})
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range plan.Steps() {
			if _, byAgent := harms[step.Op]; !byAgent && performers[step.Op] == nil && loadWaits[step.Op] == nil && step.Op != faults.OpWait {
				t.Errorf("%s: nothing carries out %s", kind.Name, step.Op)
			}
		}
	}
}

func TestAFlappingStallStampsEachCycle(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		acts := strike(t, s.cast(faults.Spec{Kind: "app-stall", Duration: 3 * second, Flaps: []faults.Flap{{Rest: 2 * second, Duration: second}}}))
		expect(t, "acts", acts, record.Acts{Fault: new(0.0), Heal: new(6000.0), Cycles: []record.Cycle{{Fault: 0, Heal: 3000}, {Fault: 5000, Heal: 6000}}})
		orders := s.orders["w1"]
		expect(t, "deadlines", []faults.Duration{orders[0].For, orders[1].For}, []faults.Duration{3 * second, second})
		if stopped := orders[0].Containers; len(stopped) != 1 || stopped[0].ID != "shop-a/app" {
			t.Errorf("stopped %+v, want only the serving container", stopped)
		}
		expect(t, "evidence", s.evidence(), map[string]bool{"process-state": true})
	})
}

func TestRulesOnSeveralNodesShareAnInstant(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		acts := strike(t, s.cast(faults.Spec{Kind: "rst", Of: "replicas"}))
		expect(t, "instants", []float64{s.orders["w1"][0].At, s.orders["w2"][0].At, *acts.Fault, *acts.Heal}, []float64{300, 300, 300, 8300})
		expect(t, "peers", s.orders["w2"][0].Peers, []string{"10.0.0.9", "10.0.1.9", "10.0.2.9"})
	})
}

func TestTheDependencyIsCutOffFromTheReplicasAlone(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		run := s.cast(faults.Spec{Kind: "blackhole"})
		strike(t, run)
		order := s.orders["w1"][0]
		if run.Target != nil || len(order.Containers) != 1 || order.Containers[0].Pod != "db-0" {
			t.Errorf("target %v, order %+v", run.Target, order)
		}
		expect(t, "peers", order.Peers, []string{"10.0.1.1", "10.0.2.1"})
	})
}

func TestEvidenceNeedsAnEffect(t *testing.T) {
	for _, c := range []struct {
		spec        faults.Spec
		ineffective []string
		want        map[string]bool
	}{
		{faults.Spec{Kind: "cpu-throttle"}, []string{"w1"}, map[string]bool{"throttled-time": false}},
		{faults.Spec{Kind: "rst", Of: "replicas"}, []string{"w1"}, map[string]bool{"rule-counters": true}},
		{faults.Spec{Kind: "rst", Of: "replicas"}, []string{"w1", "w2"}, map[string]bool{"rule-counters": false}},
		{faults.Spec{Kind: "blackhole", Of: "target", Quiet: true}, []string{"w1"}, map[string]bool{"clients-paused": true, "held-throughout": true}},
	} {
		inBubble(t, func(t *testing.T, s *stage) {
			s.ineffective = c.ineffective
			strike(t, s.cast(c.spec))
			expect(t, c.spec.Kind, s.evidence(), c.want)
		})
	}
}

func TestOnlyTheClientOfALostNodeRedialsBeforeItResumes(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		strike(t, s.cast(faults.Spec{Kind: "idle"}))
		lost := s.cast(faults.Spec{Kind: "zone-loss"})
		strike(t, lost)
		expect(t, "the clients that redialled", s.redialled, []string{lost.Paused})
	})
}

func TestACycleThatAnAgentForgotLeavesNoEvidence(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		time.AfterFunc(time.Second, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			clear(s.inForce)
		})
		strike(t, s.cast(faults.Spec{Kind: "app-stall", Flaps: []faults.Flap{{Rest: second, Duration: second}}}))
		expect(t, "evidence", s.evidence(), map[string]bool{"process-state": false})
	})
}

func TestRestoreEndsWhatAnInterruptLeft(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		run := s.cast(faults.Spec{Kind: "blackhole", Of: "replicas", Quiet: true})
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		acts, err := run.Strike(ctx)
		if !errors.Is(err, context.DeadlineExceeded) || len(s.inForce) != 2 || len(s.paused) != 3 {
			t.Fatalf("%v, with %v in force and %v paused", err, s.inForce, s.paused)
		}
		expect(t, "acts, which the pause is no part of", acts, record.Acts{Fault: new(1300.0)})
		if err := run.Restore(t.Context()); err != nil || len(s.inForce)+len(s.paused) > 0 {
			t.Errorf("%v, with %v in force and %v paused", err, s.inForce, s.paused)
		}
	})
}

func TestRestoreEndsAFaultThatOnlyOneNodeTook(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		s.refuses = "w2"
		run := s.cast(faults.Spec{Kind: "rst", Of: "replicas"})
		if _, err := run.Strike(t.Context()); err == nil || !strings.Contains(err.Error(), "the agent on w2: no such container") {
			t.Errorf("got %v", err)
		}
		if err := run.Restore(t.Context()); err != nil || len(s.inForce) > 0 || len(s.orders["w1"]) == 0 {
			t.Errorf("%v, with %v in force", err, s.inForce)
		}
	})
}

func TestAPodThatNeverGoesIsNamed(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		_, err := s.cast(faults.Spec{Kind: "pod-deletion"}).Strike(t.Context())
		if err == nil || !strings.Contains(err.Error(), "gave up after 1m0s: still there: shop-a") {
			t.Errorf("got %v", err)
		}
	}, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "shop-a"}})
}

func TestZoneLossSparesTheDependencyAndTheControlPlane(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		s.View.Apply(pod("shop", "shop-0", "plane", "10.0.0.1"))
		expect(t, "the lost node", s.cast(faults.Spec{Kind: "zone-loss"}).Paused, "w2")
	})
}

func TestAStatefulSetLosesItsHighestOrdinals(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		s.Workload.Kind, s.Workload.Replicas, s.Workload.Selector = workload.StatefulSet, 3, map[string]string{"app": "web"}
		s.View.Apply(pod("web", "web-8", "w1", ""), pod("web", "web-9", "w1", ""), pod("web", "web-10", "w1", ""))
		run := s.cast(faults.Spec{Kind: "scale-in", To: 1})
		expect(t, "dying", namesOf(run.Dying), "web-10, web-9")
		expect(t, "replicas after", run.ReplicasAfter, 1)
	}, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "shop"}})
}

func TestAFaultThatCannotWorkSaysWhy(t *testing.T) {
	shop := metav1.ObjectMeta{Namespace: "prod", Name: "shop"}
	forgetful := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "db"}, Spec: appsv1.StatefulSetSpec{
		Template:                             corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "db"}}},
		VolumeClaimTemplates:                 []corev1.PersistentVolumeClaim{{}},
		PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete"},
	}}
	asIs := func(*stage) {}
	for _, c := range []struct {
		spec    faults.Spec
		object  runtime.Object
		arrange func(*stage)
		want    string
	}{
		{faults.Spec{Kind: "latency"}, nil, asIs, "neither netem nor NFQUEUE"},
		{faults.Spec{Kind: "freeze-process", Of: "kube-proxy"}, nil, asIs, "w1 runs no kube-proxy"},
		{faults.Spec{Kind: "rst"}, nil, func(s *stage) { s.Dependency.Selector = nil }, "svc/db has no selector"},
		{faults.Spec{Kind: "rst"}, nil, func(s *stage) { s.Dependency.Selector = s.Workload.Selector }, "deploy/shop itself"},
		{faults.Spec{Kind: "peer-gone-without-close"}, nil, asIs, "has 0 Deployments or StatefulSets"},
		{faults.Spec{Kind: "peer-gone-without-close"}, forgetful, asIs, "deletes its volume claims"},
		{faults.Spec{Kind: "rolling-update"}, &appsv1.Deployment{ObjectMeta: shop, Spec: appsv1.DeploymentSpec{Paused: true}}, asIs, "is paused"},
		{
			faults.Spec{Kind: "rolling-update"},
			&appsv1.DaemonSet{ObjectMeta: shop, Spec: appsv1.DaemonSetSpec{UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: "OnDelete"}}},
			func(s *stage) { s.Workload.Kind = workload.DaemonSet }, "only OnDelete",
		},
		{faults.Spec{Kind: "rolling-update"}, nil, func(s *stage) { s.Workload.Kind = workload.ReplicaSet }, "replaces no pod of rs/shop"},
		{
			faults.Spec{Kind: "autoscale"}, &appsv1.StatefulSet{ObjectMeta: shop, Spec: forgetful.Spec},
			func(s *stage) { s.Workload.Kind = workload.StatefulSet }, "deletes its volume claims",
		},
		{faults.Spec{Kind: "node-drain"}, nil, func(s *stage) {
			_ = s.Client.CoreV1().Nodes().Delete(s.t.Context(), "w2", metav1.DeleteOptions{})
		}, "--workers 2"},
	} {
		var objects []runtime.Object
		if c.object != nil {
			objects = append(objects, c.object)
		}
		inBubble(t, func(t *testing.T, s *stage) {
			c.arrange(s)
			if _, err := s.fault(c.spec); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: got %v, want an error with %q", c.spec.Kind, err, c.want)
			}
		}, objects...)
	}
}
