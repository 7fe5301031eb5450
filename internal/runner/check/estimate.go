package check

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/amend"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

// The lab's own share of the time: once, for each disruption, and for each run.
const (
	setUpTakes = 8 * time.Second
	beginTakes = time.Second
	runTakes   = 3 * time.Second
)

// startOf is how long the slowest pod took to be ready. With no pods, it is what the probe asks for.
func startOf(c *workload.Controller, pods []corev1.Pod) time.Duration {
	var delay time.Duration
	for _, container := range c.Template.Spec.Containers {
		if probe := container.ReadinessProbe; probe != nil {
			delay = max(delay, time.Duration(probe.InitialDelaySeconds)*time.Second)
		}
	}
	start := delay + 2*time.Second
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			// A pod that was ready only much later has waited for an image or a dependency.
			if took := condition.LastTransitionTime.Sub(pod.CreationTimestamp.Time); condition.Type == corev1.PodReady && took < delay+time.Minute {
				start = max(start, took)
			}
		}
	}
	return start + c.MinReady.Std()
}

func (m *member) stops() time.Duration {
	var sleep int64
	for i := range m.controller.Template.Spec.Containers {
		sleep = max(sleep, amend.LeadingSleep(amend.PreStop(&m.controller.Template.Spec.Containers[i])))
	}
	return time.Duration(sleep+1) * time.Second
}

// replaces is how long one pod takes to be replaced. A StatefulSet's must go before its successor comes.
func (m *member) replaces() time.Duration {
	if m.controller.Kind == workload.StatefulSet {
		return m.stops() + m.starts
	}
	return max(m.stops(), m.starts)
}

// estimate is how long the runs of a disruption take, if pods exit as soon as they are told to.
func estimate(d record.Disruption, members []*member, runs int) time.Duration {
	var each time.Duration
	for _, m := range slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !d.Hits(m.Owned) }) {
		switch waves := time.Duration(m.controller.Replicas); {
		case d.Event == record.Drained:
			each = max(each, 2*m.replaces()) // the pods are moved back
		case d.Event == record.Restart:
			each = m.replaces()
		case m.controller.Kind == workload.Deployment: // a quarter of its pods at a time
			each = min(waves, 4)*m.starts + m.stops()
		default:
			each = waves * (m.stops() + m.starts)
		}
	}
	return beginTakes + time.Duration(runs)*(each+runTakes)
}
