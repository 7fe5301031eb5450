package workload

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/lint"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/servers"
)

// Subject describes the workload for a record, with the image digests that a running pod reports.
// It copies no environment, command or argument, since those can hold secrets.
func (w *Workload) Subject(pod *corev1.Pod) record.Subject {
	spec := &w.Template.Spec
	subject := record.Subject{
		Namespace: w.Namespace, Workload: w.Ref(), Selector: w.Selector,
		Service: w.Service.Name, ClusterIP: w.Service.Spec.ClusterIP, Port: int(w.Port.Port),
		Replicas: w.Replicas, Container: w.Container, MinReady: w.MinReady,
		Grace: cell.Duration(ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * cell.Second,
	}
	protocol, _ := w.Speaks()
	subject.Unheld = protocol == cell.TCP
	for i, container := range RunningContainers(spec) {
		described := record.Container{
			Name: container.Name, Image: container.Image, Sidecar: i >= len(spec.Containers),
			Readiness: probeOf(container.ReadinessProbe), ReadinessBy: handlerOf(container.ReadinessProbe),
			Liveness: probeOf(container.LivenessProbe), Startup: container.StartupProbe != nil, Server: servers.Of(lint.Describe(&container)),
		}
		described.PreStop, described.PreStopSleep = PreStopOf(&container)
		_, first := lint.SleepOf(&container)
		described.PreStopSleepsFirst = first > 0
		if pod != nil {
			for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
				if i := strings.Index(status.ImageID, "sha256:"); status.Name == container.Name && i >= 0 {
					described.Digest = status.ImageID[i:]
				}
			}
		}
		subject.Containers = append(subject.Containers, described)
	}
	subject.Spread = len(spec.TopologySpreadConstraints) > 0 || spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil
	subject.Stateful, subject.Findings = w.Linted.Stateful, w.Linted.Findings
	return subject
}

func probeOf(probe *corev1.Probe) *cell.Probe {
	if probe == nil {
		return nil
	}
	return &cell.Probe{
		Period:    cell.Duration(cmp.Or(probe.PeriodSeconds, 10)) * cell.Second,
		Threshold: int(cmp.Or(probe.FailureThreshold, 3)),
		Timeout:   cell.Duration(cmp.Or(probe.TimeoutSeconds, 1)) * cell.Second,
	}
}

func handlerOf(probe *corev1.Probe) string {
	switch {
	case probe == nil:
		return ""
	case probe.HTTPGet != nil:
		return "http"
	case probe.GRPC != nil:
		return "grpc"
	case probe.TCPSocket != nil:
		return "tcp"
	}
	return "exec"
}

// PreStopOf returns the type of a container's preStop hook, and how long it plainly sleeps.
func PreStopOf(container *corev1.Container) (hook string, sleep cell.Duration) {
	if container.Lifecycle == nil || container.Lifecycle.PreStop == nil {
		return "", 0
	}
	all, _ := lint.SleepOf(container)
	switch handler := container.Lifecycle.PreStop; {
	case handler.Sleep != nil:
		return "sleep", cell.Duration(all)
	case handler.Exec != nil:
		return "exec", cell.Duration(all)
	}
	return "http", 0
}
