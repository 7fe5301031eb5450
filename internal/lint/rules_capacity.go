package lint

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// count returns the least that the workload runs with while it has work, and the object and field that set it.
func (w *workload) count() (replicas int, from origin, field string) {
	switch {
	case w.Kind == "DaemonSet":
		return 2, w.origin, "" // stands for any number of nodes
	case len(w.autoscalers) == 0:
		return int(ptr.Deref(w.Spec.Replicas, 1)), w.origin, "replicas"
	}
	a := w.autoscalers[0]
	if a.Kind == "ScaledObject" {
		return int(max(1, ptr.Deref(a.Spec.MinReplicaCount, 0))), a.origin, "minReplicaCount"
	}
	return int(max(1, ptr.Deref(a.Spec.MinReplicas, 1))), a.origin, "minReplicas"
}

func (w *workload) fewestReplicas() int {
	replicas, _, _ := w.count()
	return max(0, replicas)
}

// countUnset reports whether nothing in the input says how many pods it has.
func (w *workload) countUnset() bool {
	return w.Spec.Replicas == nil && len(w.autoscalers) == 0 && w.Kind != "DaemonSet"
}

// alone reports whether it serves, and has a Service that no other workload keeps going.
func (s *subject) alone() bool {
	return len(s.serving) > 0 && (len(s.fronts) == 0 || slices.ContainsFunc(s.fronts, func(f *service) bool { return f.replicas <= s.fewestReplicas() }))
}

// neverOverlaps reports whether its only pod must be gone before the next can start. No sleep saves a request then.
func (s *subject) neverOverlaps() bool {
	unknown := slices.ContainsFunc(s.open, func(p placeholder) bool { return p.path == ".spec.replicas" })
	return s.fewestReplicas() == 1 && !unknown && s.alone() && (s.state() != "" || s.Kind == "StatefulSet")
}

func singleReplica(s *subject) {
	count, from, field := s.count()
	if count != 1 || !s.alone() {
		return
	}
	f := Finding{
		Problem:    "When the only pod is evicted or deleted, every request fails until its replacement is ready.",
		Arithmetic: fmt.Sprintf("%s 1 - 1 deleted = 0 serving", field),
		Fix:        fmt.Sprintf("Set %s to 2 or more, unless only one of its pods may run at a time.", field),
		Command:    "pod-deletion",
	}
	switch state := s.state(); {
	case state != "":
		f.Fix = fmt.Sprintf("Do not just raise the count: %s. Have its callers retry, or use its own replication.", state)
	case s.countUnset():
		s.unchecked([]any{"spec"}, "it sets no replica count, which means 1 unless an autoscaler that is not in the input sets one")
		return
	case s.Kind == "StatefulSet":
		f.Fix = fmt.Sprintf("If its pods keep no data of their own, set %s to 2 or more. Otherwise have its callers retry.", field)
	case s.recreates():
		f.Fix = fmt.Sprintf("If two of its pods may run at once, which its strategy Recreate puts in doubt, set %s to 2 or more.", field)
	}
	s.found(s.in(from, "spec", field), f)
}

func (w *workload) recreates() bool {
	return w.Spec.Strategy.Type == string(appsv1.RecreateDeploymentStrategyType)
}

// limits returns a rolling update's limits with their defaults, and the path to them. It returns no path for a workload that has none.
func (w *workload) limits() (unavailable, surge intstr.IntOrString, path []any) {
	quarter, set := intstr.FromString("25%"), w.Spec.Strategy.RollingUpdate
	switch {
	case w.Kind == "Deployment":
		unavailable, surge, path = quarter, quarter, []any{"spec", "strategy", "rollingUpdate"}
	case w.Kind == "Rollout" && w.Spec.Strategy.Canary != nil:
		unavailable, surge, path, set = quarter, quarter, []any{"spec", "strategy", "canary"}, &w.Spec.Strategy.Canary.RollingUpdateDeployment
	case w.Kind == "DaemonSet", w.Kind == "StatefulSet":
		unavailable, path, set = intstr.FromInt32(1), []any{"spec", "updateStrategy", "rollingUpdate"}, w.Spec.UpdateStrategy.RollingUpdate
	}
	if set != nil {
		unavailable, surge = ptr.Deref(set.MaxUnavailable, unavailable), ptr.Deref(set.MaxSurge, surge)
	}
	return unavailable, surge, path
}

// rollsOut reports whether a new template replaces the pods.
func (w *workload) rollsOut() bool {
	_, _, path := w.limits()
	return path != nil && w.Spec.UpdateStrategy.Type != "OnDelete"
}

// rollout names the fault that updates the workload.
func (w *workload) rollout() string {
	if !w.rollsOut() {
		return "pod-deletion"
	}
	return "rolling-update"
}

func none(limit intstr.IntOrString) bool { return limit.String() == "0" || limit.String() == "0%" }

// foundStrategy reports a strategy that stops a pod before it starts the next. For some workloads that is the only safe order.
func (s *subject) foundStrategy(where Place, f Finding) {
	if state := s.state(); state != "" {
		f.Fix = fmt.Sprintf("Do not let an old and a new pod run at once: %s. Have its callers retry, or use its own replication.", state)
	} else if s.holdsNodePort() {
		f.Fix = "It holds a port of its node, so a new pod cannot start beside the old one. Give up hostPort and hostNetwork, or leave a node free. Then: " + f.Fix
	}
	s.found(where, f)
}

func rolloutEmptiesService(s *subject) {
	// For the only pod of a store this order is the right one, and single-replica tells of the gap.
	if !s.alone() || s.Kind != "Deployment" && s.Kind != "Rollout" || s.neverOverlaps() {
		return
	}
	f := Finding{Problem: "An update stops every old pod before a new one is ready, and every request fails in between.", Command: "rolling-update"}
	if s.recreates() {
		f.Arithmetic = "Recreate: all replicas - all replicas = 0 serving"
		f.Fix = "If two versions may run at once, use the strategy RollingUpdate with maxUnavailable: 0 and maxSurge: 1 or more."
		s.foundStrategy(s.at("spec", "strategy", "type"), f)
		return
	}
	count, _, field := s.count()
	limit, surge, path := s.limits()
	unavailable, err := intstr.GetScaledValueFromIntOrPercent(&limit, count, false)
	if unavailable == 0 && none(surge) {
		unavailable = 1 // the controller's way out when both come to zero
	}
	if err != nil || path == nil || count <= 0 || unavailable < count || limit.String() != "100%" && s.awaits(counts...) {
		return
	}
	f.Arithmetic = fmt.Sprintf("maxUnavailable %s (%d) >= %s %d", &limit, unavailable, field, count)
	if s.countUnset() {
		f.Arithmetic += ", the default"
	}
	f.Fix = "Set maxUnavailable to 0, and maxSurge to 1 or more."
	s.foundStrategy(s.at(append(path, "maxUnavailable")...), f)
}

func localWithoutSurge(s *subject) {
	_, surge, path := s.limits()
	if len(s.serving) == 0 || !s.rollsOut() || !none(surge) && !s.recreates() {
		return
	}
	for _, service := range s.fronts {
		policy := "internalTrafficPolicy"
		switch {
		case service.headless():
			continue
		case ptr.Deref(service.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal:
		case service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal || s.Kind != "DaemonSet":
			continue
		case service.Spec.Type == corev1.ServiceTypeLoadBalancer && hookOf(s.serving[0]).least > 0:
			s.unchecked(nil, "with externalTrafficPolicy Local and no surge, the preStop hook must outlast the load balancer's health check")
			continue
		default:
			policy = "externalTrafficPolicy"
		}
		f := Finding{
			Service:    service.Name,
			Problem:    fmt.Sprintf("With the Service %s, a node routes only to its own pod. An update stops that pod before it starts the next.", service.Name),
			Arithmetic: policy + " Local: 1 pod on the node - 1 stopped + maxSurge 0 = 0 serving",
			Fix:        "Set maxSurge to 1, and maxUnavailable to 0.",
		}
		if s.Kind != "DaemonSet" {
			f.Fix = fmt.Sprintf("Remove %s, or make it a DaemonSet with maxSurge: 1 and maxUnavailable: 0.", policy)
		}
		if policy == "internalTrafficPolicy" { // the clients are inside the cluster
			f.Command = "rolling-update"
		}
		s.foundStrategy(s.at(path...), f)
		return
	}
}

func budgetAllowsOutage(s *subject) {
	_, _, field := s.count()
	for _, b := range s.budgets {
		count := b.replicas
		if !s.alone() || s.Kind == "DaemonSet" || s.fewestReplicas() < 2 {
			return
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
		} else if i := slices.IndexFunc(b.open, func(p placeholder) bool { return p.path == ".spec.maxUnavailable" || p.path == ".spec.minAvailable" }); i >= 0 {
			s.unchecked(nil, "%s of %s is %s, which leaves out %s", b.open[i].path[1:], b.ref(), b.open[i].text, s.rule)
		}
	}
}

func noDisruptionBudget(s *subject) {
	if count, from, field := s.count(); len(s.serving) > 0 && count > 1 && s.Kind != "DaemonSet" && len(s.budgets) == 0 && !s.all.budgetsHidden {
		s.noted(s.in(from, "spec", field), Finding{
			Problem: "No PodDisruptionBudget covers its pods, so drains may evict them all at once.",
			Fix:     "Add one with maxUnavailable: 1.",
		})
	}
}

func replicasFightAutoscaler(s *subject) {
	// A live object always has a count, whoever set it, and so has one that was read from a cluster.
	if len(s.autoscalers) == 0 || s.all.live || s.UID != "" || s.Spec.Replicas == nil {
		return
	}
	a, replicas := s.autoscalers[0], *s.Spec.Replicas
	field, most := "maxReplicas", a.Spec.MaxReplicas
	if a.Kind == "ScaledObject" {
		field, most = "maxReplicaCount", cmp.Or(a.Spec.MaxReplicaCount, 100)
	}
	if replicas >= most {
		return
	}
	s.found(s.at("spec", "replicas"), Finding{
		Problem:    fmt.Sprintf("Each apply sets the count back, and deletes at once the pods that the autoscaler %s had added for the load.", a.Name),
		Arithmetic: fmt.Sprintf("%s %d - replicas %d = up to %d deleted", field, most, replicas, most-replicas),
		Fix:        "Leave replicas out of the manifest. Remove it from the last applied state first, or that apply drops to 1 pod.",
		Command:    "scale-in",
	})
}
