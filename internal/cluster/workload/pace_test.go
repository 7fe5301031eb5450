package workload

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPaceAllowsForProbesAndForSlowStarts(t *testing.T) {
	started := metav1.Now()
	pod := func(took time.Duration, c corev1.Container) corev1.Pod {
		return corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{c}}, Status: corev1.PodStatus{StartTime: &started, Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(started.Add(took))},
		}}}
	}
	for want, pods := range map[Pace][]corev1.Pod{
		{Start: 3 * time.Minute}:                           {pod(time.Second, corev1.Container{}), pod(time.Minute, corev1.Container{})},
		{Start: 310 * time.Second}:                         {pod(time.Second, corev1.Container{StartupProbe: &corev1.Probe{FailureThreshold: 30}})},
		{Start: 3 * time.Second, Restart: 2 * time.Minute}: {pod(time.Second, corev1.Container{LivenessProbe: &corev1.Probe{PeriodSeconds: 30}})},
	} {
		if got := PaceOf(pods); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
