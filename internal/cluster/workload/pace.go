package workload

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Pace says how long pods may need to do things that show only once they are done.
type Pace struct {
	// Start is the most that a new pod should take to be ready, and Restart the most that a liveness probe takes to fail.
	Start, Restart time.Duration
}

// PaceOf goes by the pods' probes, and by three times what the pods took to start.
func PaceOf(pods []corev1.Pod) (pace Pace) {
	for _, pod := range pods {
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			pace.Start = max(pace.Start, allowedBy(c.StartupProbe)+allowedBy(c.ReadinessProbe))
			pace.Restart = max(pace.Restart, allowedBy(c.LivenessProbe))
		}
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue && pod.Status.StartTime != nil {
				pace.Start = max(pace.Start, 3*condition.LastTransitionTime.Sub(pod.Status.StartTime.Time))
			}
		}
	}
	return pace
}

// allowedBy is the longest that a probe takes to change its verdict.
func allowedBy(probe *corev1.Probe) time.Duration {
	if probe == nil {
		return 0
	}
	tries := max(cmp.Or(probe.FailureThreshold, 3), probe.SuccessThreshold) + 1
	return time.Duration(probe.InitialDelaySeconds)*time.Second + time.Duration(tries)*time.Duration(max(cmp.Or(probe.PeriodSeconds, 10), probe.TimeoutSeconds))*time.Second
}
