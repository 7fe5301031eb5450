package perform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// readingLimit bounds the wait for an autoscaler's reading, beyond its window. It allows for metrics a minute apart.
const readingLimit = 4 * time.Minute

var behaviorPath = undo.Path{"spec", "behavior"}

func (f *Fault) findAutoscaler(ctx context.Context) error {
	if !f.does(faults.OpAwaitAutoscaler, faults.Replicas) {
		return nil
	}
	settings, own, err := f.scene.Workload.Autoscaler(ctx, f.scene.Client, f.plan.Spec)
	f.autoscaler, f.ownAutoscaler = &settings, own
	return err
}

func (f *Fault) autoscalerObject() undo.Object {
	w := f.scene.Workload
	return undo.Object{Kind: undo.Autoscaler, Namespace: w.Namespace, Name: cmp.Or(f.autoscaler.Own, "kubectl-lab")}
}

// Begin sets up what outlasts the runs. It returns the autoscaler, if the plan has one, once that has settled.
func (f *Fault) Begin(ctx context.Context) (_ *cell.Autoscaler, err error) {
	switch {
	case f.autoscaler == nil:
		return nil, nil
	case f.ownAutoscaler == nil:
		err = f.addAutoscaler(ctx)
	case f.plan.Spec.Stabilization != 0:
		err = f.scene.Claim.Set(ctx, f.autoscalerObject(), undo.Field{Path: behaviorPath, Value: f.stabilized(f.ownAutoscaler.Spec.Behavior)})
	}
	if err != nil {
		return nil, err
	}
	a := f.autoscaler
	f.scene.Say(fmt.Sprintf("waiting for hpa/%s to settle: it keeps %d to %d replicas, and scales in after %s", f.autoscalerObject().Name, a.Min, a.Max, a.Stabilization))
	if a.Stabilization > 60*cell.Second && f.plan.Spec.Stabilization == 0 {
		f.scene.Say("each run waits that out: --stabilization 15s shortens it until the lab ends")
	}
	return a, f.awaitSettled(ctx)
}

// stabilized returns a behavior with the fault's window.
func (f *Fault) stabilized(behavior *autoscalingv2.HorizontalPodAutoscalerBehavior) *autoscalingv2.HorizontalPodAutoscalerBehavior {
	changed := ptr.Deref(behavior, autoscalingv2.HorizontalPodAutoscalerBehavior{})
	changed.ScaleDown = new(ptr.Deref(changed.ScaleDown, autoscalingv2.HPAScalingRules{}))
	changed.ScaleDown.StabilizationWindowSeconds = new(int32(f.autoscaler.Stabilization / cell.Second))
	return &changed
}

func (f *Fault) addAutoscaler(ctx context.Context) error {
	w, a, object := f.scene.Workload, f.autoscaler, f.autoscalerObject()
	// Undos run from the newest, so the autoscaler is gone before the count is put back.
	if err := f.scene.Claim.Lend(ctx, f.workloadObject(), replicasPath); err != nil {
		return err
	}
	if err := f.scene.Claim.Creating(ctx, object); err != nil {
		return err
	}
	_, err := f.scene.Client.AutoscalingV2().HorizontalPodAutoscalers(w.Namespace).Create(ctx, &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: labparts.Meta(object.Namespace, object.Name),
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: w.Kind.APIVersion(), Kind: string(w.Kind), Name: w.Name},
			MinReplicas:    new(int32(a.Min)), MaxReplicas: int32(a.Max), Behavior: f.stabilized(nil),
			Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
				Name:   corev1.ResourceName(a.Resource),
				Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(a.Utilization))},
			}}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("create the autoscaler: %w", err)
	}
	return nil
}

func (f *Fault) removeAutoscaler(ctx context.Context) error {
	_, autoscalerErr := f.scene.Claim.Undo(ctx, f.autoscalerObject(), nil, behaviorPath)
	_, countErr := f.scene.Claim.Undo(ctx, f.workloadObject(), replicasPath)
	return errors.Join(autoscalerErr, countErr)
}

func (r *Run) awaitAutoscaler(ctx context.Context, _ faults.Step) (outcome, error) {
	return outcome{}, r.awaitSettled(ctx)
}

func (f *Fault) awaitSettled(ctx context.Context) error {
	limit, object := readingLimit+f.autoscaler.Stabilization.Std(), f.autoscalerObject()
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		fmt.Errorf(`hpa/%s did not settle in %s (see "kubectl describe -n %s hpa/%[1]s")`, object.Name, limit, object.Namespace))
	defer cancel()
	return f.await(ctx, func(state *observed.State) string { return unsettled(state.Autoscaler, f.autoscaler.Min) })
}

// unsettled says why an autoscaler may yet change the count with no change of the load.
func unsettled(hpa *lines.Autoscaler, least int) string {
	switch {
	case hpa == nil || hpa.Active == "":
		return "the autoscaler's controller has not looked at it"
	case hpa.Active != "ValidMetricFound":
		return "the autoscaler has no reading (" + hpa.Active + ")"
	case hpa.Desired != hpa.Current:
		return fmt.Sprintf("the autoscaler is scaling from %d to %d", hpa.Current, hpa.Desired)
	case hpa.Able == "ScaleUpStabilized" || hpa.Able == "ScaleDownStabilized" && hpa.Desired > least:
		return "the autoscaler is waiting out its stabilization window"
	}
	return ""
}
