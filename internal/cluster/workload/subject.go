package workload

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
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
			Liveness: probeOf(container.LivenessProbe),
		}
		described.PreStop, described.PreStopSleep = PreStopOf(&container)
		if pod != nil {
			for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
				if i := strings.Index(status.ImageID, "sha256:"); status.Name == container.Name && i >= 0 {
					described.Digest = status.ImageID[i:]
				}
			}
		}
		subject.Containers = append(subject.Containers, described)
	}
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

// shellSleep finds a sleep that stands as a command of its own in a shell script.
var shellSleep = regexp.MustCompile(`(?:^|[;&\n])\s*(?:[/\w]*/)?sleep\s+(\d+(?:\.\d+)?)s?\s*(?:$|[;&\n])`)

// PreStopOf returns the type of a container's preStop hook, and how long it plainly sleeps.
func PreStopOf(container *corev1.Container) (hook string, sleep cell.Duration) {
	if container.Lifecycle == nil || container.Lifecycle.PreStop == nil {
		return "", 0
	}
	handler := container.Lifecycle.PreStop
	switch {
	case handler.Sleep != nil:
		return "sleep", cell.Duration(handler.Sleep.Seconds) * cell.Second
	case handler.Exec == nil:
		return "http", 0
	}
	command := handler.Exec.Command
	script := strings.Join(command, " ")
	if len(command) >= 3 && strings.HasSuffix(path.Base(command[0]), "sh") && strings.HasSuffix(command[1], "c") {
		script = command[2]
	}
	if match := shellSleep.FindStringSubmatch(script); match != nil {
		seconds, _ := strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
		sleep = cell.Seconds(seconds).Duration()
	}
	return "exec", sleep
}
