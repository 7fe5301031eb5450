package lint

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func (s *subject) autoscaler() *autoscaler {
	for _, a := range s.all.autoscalers {
		if target := a.Spec.ScaleTargetRef; target.Kind == s.Kind && target.Name == s.Name && sameNamespace(a.Namespace, s.Namespace) {
			return a
		}
	}
	return nil
}

// fewestReplicas returns the least that the workload runs with and where that is set, or 0 if the manifests do not say.
func (s *subject) fewestReplicas() (count int, field string, where Place) {
	if a := s.autoscaler(); a != nil {
		return int(*cmp.Or(a.Spec.MinReplicas, new(int32(1)))), "minReplicas", s.in(a.origin, "spec", "minReplicas")
	}
	if s.Spec.Replicas != nil {
		count = int(*s.Spec.Replicas)
	}
	return count, "replicas", s.at("spec", "replicas")
}

func singleReplica(s *subject) {
	if len(s.serving) == 0 || s.Kind == "DaemonSet" {
		return
	}
	count, field, where := s.fewestReplicas()
	if count == 0 && s.Spec.Replicas == nil {
		s.unchecked([]any{"spec"}, "it sets no replica count, which means 1 unless an autoscaler that is not in the input sets one")
	}
	if count == 1 {
		s.found(where, Finding{
			Problem:    "When the only pod is evicted or deleted, every request fails until its replacement is ready.",
			Arithmetic: fmt.Sprintf("%s 1 - 1 deleted = 0 serving", field),
			Fix:        fmt.Sprintf("Set %s to 2 or more.", field),
			Command:    "pod-deletion",
		})
	}
}

func rolloutEmptiesService(s *subject) {
	if len(s.serving) == 0 || s.Kind != "Deployment" {
		return
	}
	strategy := s.Spec.Strategy
	f := Finding{
		Problem: "An update stops every old pod before a new one is ready, and every request fails in between.",
		Fix:     "Use the strategy RollingUpdate with maxUnavailable: 0 and maxSurge: 1 or more.",
		Command: "rolling-update",
	}
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		f.Arithmetic = "Recreate: all replicas - all replicas = 0 serving"
		s.found(s.at("spec", "strategy", "type"), f)
		return
	}
	count, field, _ := s.fewestReplicas()
	if strategy.RollingUpdate == nil || count == 0 {
		return
	}
	limit := cmp.Or(strategy.RollingUpdate.MaxUnavailable, new(intstr.FromString("25%")))
	unavailable, err := intstr.GetScaledValueFromIntOrPercent(limit, count, false)
	if surge := strategy.RollingUpdate.MaxSurge; unavailable == 0 && surge != nil && (surge.String() == "0" || surge.String() == "0%") {
		unavailable = 1 // the controller's way out when both come to zero
	}
	if err == nil && unavailable >= count {
		f.Arithmetic = fmt.Sprintf("maxUnavailable %s (%d) >= %s %d", limit, unavailable, field, count)
		s.found(s.at("spec", "strategy", "rollingUpdate", "maxUnavailable"), f)
	}
}

func budgetAllowsOutage(s *subject) {
	count, field, _ := s.fewestReplicas()
	if len(s.serving) == 0 || count < 2 {
		return
	}
	for _, b := range s.all.budgets {
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		if err != nil || !sameNamespace(b.Namespace, s.Namespace) || !selector.Matches(labels.Set(s.Spec.Template.Labels)) {
			continue
		}
		f := Finding{
			Problem: fmt.Sprintf("The PodDisruptionBudget %s lets drains evict every pod at once.", b.Name),
			Fix:     "Set maxUnavailable to 1.",
			Command: "node-drain",
		}
		// The disruption controller rounds both percentages up.
		if most, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MaxUnavailable, count, true); err == nil && most >= count {
			f.Arithmetic = fmt.Sprintf("maxUnavailable %s (%d) >= %s %d", b.Spec.MaxUnavailable, most, field, count)
			s.found(s.in(b.origin, "spec", "maxUnavailable"), f)
		} else if least, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MinAvailable, count, true); err == nil && least == 0 {
			f.Arithmetic, f.Fix = fmt.Sprintf("minAvailable %s of %s %d = 0 serving", b.Spec.MinAvailable, field, count), "Set minAvailable to 1 or more."
			s.found(s.in(b.origin, "spec", "minAvailable"), f)
		}
	}
}

func replicasFightAutoscaler(s *subject) {
	a := s.autoscaler()
	// A live object always has a count, whoever set it.
	if a == nil || s.all.live || s.Spec.Replicas == nil || *s.Spec.Replicas >= a.Spec.MaxReplicas {
		return
	}
	s.found(s.at("spec", "replicas"), Finding{
		Problem:    fmt.Sprintf("Each apply sets the count back, and deletes at once the pods that the autoscaler %s had added for the load.", a.Name),
		Arithmetic: fmt.Sprintf("maxReplicas %d - replicas %d = up to %d deleted", a.Spec.MaxReplicas, *s.Spec.Replicas, a.Spec.MaxReplicas-*s.Spec.Replicas),
		Fix:        "Leave replicas out of the manifest.",
		Command:    "scale-in",
	})
}
