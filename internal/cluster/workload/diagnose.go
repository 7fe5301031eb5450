package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
)

// obstacle is why a pod is not ready.
type obstacle struct {
	why string
	// lasting says that waiting is unlikely to help.
	lasting bool
}

// symptoms is what the API says of a pod that is not ready.
type symptoms struct {
	pod *corev1.Pod
	// warnings holds the latest message of each reason among the pod's events.
	warnings map[string]string
	// claims are the pod's volume claims that are not bound, and classes the cluster's storage classes.
	claims  []corev1.PersistentVolumeClaim
	classes []string
	// lastWords is the last line of the log of a container that has crashed.
	lastWords    string
	architecture string
}

func (s symptoms) diagnose() obstacle {
	for _, claim := range s.claims {
		if class := ptr.Deref(claim.Spec.StorageClassName, ""); !slices.Contains(s.classes, class) {
			missing := fmt.Sprintf("the cluster has no storage class %q", class)
			if class == "" {
				missing = "it has no storage class, and no volume matches it"
			}
			return obstacle{fmt.Sprintf("its claim %s is not bound: %s. Name a class from \"kubectl get storageclass\", or use an emptyDir for the test", claim.Name, missing), true}
		}
	}
	for _, condition := range s.pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			why, _, _ := strings.Cut(condition.Message, " preemption:")
			// A claim with a class is on its way, and so is room that a terminating pod holds.
			return obstacle{"no node can take it: " + why, len(s.claims) == 0 && !strings.Contains(why, "Insufficient")}
		}
	}
	spec, status := &s.pod.Spec, &s.pod.Status
	containers := slices.Concat(spec.InitContainers, spec.Containers)
	for _, state := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == state.Name }); i >= 0 && !state.Ready {
			if found := s.diagnoseContainer(&containers[i], state); found.why != "" {
				return found
			}
		}
	}
	if message := s.warnings["FailedMount"]; strings.Contains(message, "not found") {
		return obstacle{message + ": add it to the manifests, or create it first", true}
	}
	if message := s.warnings["Unhealthy"]; message != "" {
		return obstacle{why: message}
	}
	if message := s.warnings["FailedCreatePodSandBox"]; message != "" && status.PodIP == "" {
		return obstacle{why: message}
	}
	return obstacle{why: kube.PodState(s.pod)}
}

// WhyUnready says what keeps a pod from being ready.
func WhyUnready(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) string {
	return examine(ctx, client, pod).diagnose().why
}

func (s symptoms) diagnoseContainer(container *corev1.Container, state corev1.ContainerStatus) obstacle {
	waiting := ptr.Deref(state.State.Waiting, corev1.ContainerStateWaiting{})
	exit := crashOf(state)
	said := waiting.Message + s.lastWords
	if exit != nil {
		said += exit.Message
	}
	load := fmt.Sprintf("\"kubectl lab load %s\"", container.Image)
	switch {
	case strings.Contains(said, "exec format error") || strings.Contains(said, "no match for platform"):
		return obstacle{fmt.Sprintf("image %s is not for the nodes' architecture, %s: build it with --platform linux/%[2]s, and run %s", container.Image, s.architecture, load), true}
	case waiting.Reason == "ErrImageNeverPull":
		return obstacle{fmt.Sprintf("the node does not have image %s: run %s", container.Image, load), true}
	case waiting.Reason != "ErrImagePull" && waiting.Reason != "ImagePullBackOff":
	case container.ImagePullPolicy == corev1.PullAlways:
		return obstacle{fmt.Sprintf("image %s cannot be pulled, and its imagePullPolicy is Always (the default for :latest), so a loaded copy is not used: set it to IfNotPresent, and run %s",
			container.Image, load), true}
	default:
		return obstacle{fmt.Sprintf("image %s is not on the node and cannot be pulled: run %s", container.Image, load), true}
	}
	switch {
	case waiting.Reason == "CreateContainerConfigError" && strings.Contains(said, "not found"):
		return obstacle{waiting.Message + ": add it to the manifests, or create it first", true}
	case waiting.Reason == "CreateContainerConfigError" || waiting.Reason == "InvalidImageName" || waiting.Reason == "CreateContainerError":
		return obstacle{waiting.Message, true}
	case exit != nil && exit.Reason == "StartError":
		return obstacle{fmt.Sprintf("container %s cannot start: %s", container.Name, exit.Message), true}
	case state.RestartCount > 0 && s.warnings[failedLiveness] != "" && container.LivenessProbe != nil && (exit == nil || stoppedBySignal(exit)):
		remedy := "if it needs longer to start, add a startupProbe"
		if container.StartupProbe != nil {
			remedy = "its startupProbe may pass too soon"
		}
		return obstacle{why: fmt.Sprintf("container %s is restarted for its liveness probe before it is ready (%s): %s", container.Name, s.warnings[failedLiveness], remedy)}
	case exit != nil:
		// Many programs exit until their database is up.
		return obstacle{why: fmt.Sprintf("container %s ended with status %d (%s), and its log ends %q", container.Name, exit.ExitCode, exit.Reason, s.lastWords)}
	}
	return obstacle{}
}

// failedLiveness is the key of a liveness probe's warning, whose reason it shares with the other probes.
const failedLiveness = "Liveness"

// stoppedBySignal reports whether an exit is what the kubelet's stop brings about: a clean one, SIGKILL's or SIGTERM's.
func stoppedBySignal(exit *corev1.ContainerStateTerminated) bool {
	return exit.Reason != "OOMKilled" && slices.Contains([]int32{0, 128 + 9, 128 + 15}, exit.ExitCode)
}

// crashOf returns the failure of a container that is not running, or nil.
func crashOf(state corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	if exit := state.State.Terminated; exit != nil && exit.ExitCode != 0 {
		return exit
	}
	if state.State.Running != nil {
		return nil
	}
	return state.LastTerminationState.Terminated
}

// examine gathers a pod's symptoms. What cannot be read is left out, since it only sharpens a message.
func examine(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) symptoms {
	core := client.CoreV1()
	s := symptoms{pod: pod, warnings: warningsOf(ctx, client, pod.Namespace, "involvedObject.uid="+string(pod.UID), "")}
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := core.PersistentVolumeClaims(pod.Namespace).Get(ctx, volume.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		if err == nil && claim.Status.Phase != corev1.ClaimBound {
			s.claims = append(s.claims, *claim)
		}
	}
	if classes, err := client.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{}); err == nil {
		for _, class := range classes.Items {
			s.classes = append(s.classes, class.Name)
		}
	}
	if node, err := core.Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{}); err == nil {
		s.architecture = node.Status.NodeInfo.Architecture
	}
	for _, state := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if crashOf(state) != nil && s.lastWords == "" {
			log, _ := core.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: state.Name, TailLines: new(int64(1)), LimitBytes: new(int64(300))}).DoRaw(ctx)
			s.lastWords = strings.TrimSpace(string(log))
		}
	}
	return s
}

// warningsOf returns the latest warning of each reason about the objects whose names begin with prefix.
func warningsOf(ctx context.Context, client kubernetes.Interface, namespace, selector, prefix string) map[string]string {
	events, err := client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning," + selector})
	if err != nil {
		return nil
	}
	slices.SortFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	warnings := map[string]string{}
	for _, event := range events.Items {
		if strings.HasPrefix(event.InvolvedObject.Name, prefix) {
			if warnings[event.Reason] = event.Message; strings.HasPrefix(event.Message, "Liveness probe") {
				warnings[failedLiveness] = event.Message
			}
		}
	}
	return warnings
}
