package lint

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

// origin is where an object was read. A live object has no node.
type origin struct {
	file, template string
	node           *yaml.Node
	// rendered says that the node's lines are those of Kustomize's output, which nobody sees.
	rendered bool
	// open are the fields whose values have yet to be filled in.
	open []placeholder
}

// line follows a path of keys and indexes as far as the object has it, and returns the line where it ends.
func (o origin) line(path ...any) int {
	if o.node == nil || o.rendered {
		return 0
	}
	node, line := o.node, o.node.Line
	for _, step := range path {
		var next *yaml.Node
		if i, isIndex := step.(int); isIndex && i < len(node.Content) {
			next, line = yamlfile.Resolve(node.Content[i]), node.Content[i].Line
		}
		for _, entry := range yamlfile.Entries(node) {
			if entry.Key.Value == step {
				next, line = entry.Value, entry.Key.Line
			}
		}
		if next == nil {
			break
		}
		node = next
	}
	return line
}

// object is what all that lint reads have in common.
type object struct {
	origin            `json:"-"`
	Kind              string `json:"kind"`
	metav1.ObjectMeta `json:"metadata"`
}

func (o *object) base() *object { return o }

func (o *object) folder() string { return filepath.Dir(o.file) }

var shortKinds = map[string]string{
	"Deployment": "deploy", "StatefulSet": "sts", "DaemonSet": "ds", "ReplicaSet": "rs", "ReplicationController": "rc",
	"Service": "svc", "PodDisruptionBudget": "pdb", "HorizontalPodAutoscaler": "hpa", "PersistentVolumeClaim": "pvc",
}

// ref is the object's name as kubectl takes it.
func (o *object) ref() string {
	return cmp.Or(shortKinds[o.Kind], strings.ToLower(o.Kind)) + "/" + o.Name
}

func (o *object) place(line int) Place {
	if o.rendered {
		line = 0
	}
	return Place{File: o.file, Line: line, Template: o.template, Namespace: o.Namespace, Workload: o.ref()}
}

// workload has what all that make pods share.
type workload struct {
	object
	Spec struct {
		Replicas *int32 `json:"replicas"`
		// Selector has its matchLabels, if it is of the kind that has such.
		Selector struct {
			MatchLabels map[string]string `json:"matchLabels"`
		} `json:"selector"`
		Strategy       strategy                       `json:"strategy"`
		UpdateStrategy strategy                       `json:"updateStrategy"`
		Template       corev1.PodTemplateSpec         `json:"template"`
		Claims         []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
		// WorkloadRef names the Deployment whose template an Argo Rollout takes.
		WorkloadRef reference `json:"workloadRef"`
	} `json:"spec"`

	// podsFrom is where the template is written.
	podsFrom origin
	// These are set by link.
	services    []*service
	budgets     []*budget
	autoscalers []*autoscaler
	claims      []*claim
	// borrowed says that a Rollout runs its pods in its place.
	borrowed bool
}

type strategy struct {
	Type          string                          `json:"type"`
	RollingUpdate *appsv1.RollingUpdateDeployment `json:"rollingUpdate"`
	// Canary is an Argo Rollout's. It has the same two limits, among fields that the rules do not need.
	Canary *struct {
		appsv1.RollingUpdateDeployment
	} `json:"canary"`
}

type reference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// runsOnce reports whether its pods are meant to end.
func (w *workload) runsOnce() bool { return w.Kind == "Job" || w.Kind == "CronJob" }

// replicated reports whether the rules are for it. The others matter only if a Service selects their pods.
func (w *workload) replicated() bool { return !w.runsOnce() && w.Kind != "Pod" }

// labelsPath leads to the labels of its pods.
func (w *workload) labelsPath() []any {
	switch w.Kind {
	case "Pod":
		return []any{"metadata", "labels"}
	case "CronJob":
		return []any{"spec", "jobTemplate", "spec", "template", "metadata", "labels"}
	}
	return []any{"spec", "template", "metadata", "labels"}
}

// partial reports whether it lacks what the API server asks of a whole object.
func (w *workload) partial() bool {
	containers := w.Spec.Template.Spec.Containers
	return len(containers) == 0 || slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Image == "" })
}

type service struct {
	object
	Spec corev1.ServiceSpec `json:"spec"`

	// These are set by link. backends are the workloads that it selects and that are meant to take its
	// requests, and strays those that take them by accident.
	backends []*workload
	strays   []stray
	// replicas is the sum of its backends' fewest pods.
	replicas int
	// answered says that a backend has one of the ports that it names.
	answered bool
	// scraped are the ports that a ServiceMonitor names.
	scraped []string
}

func (s *service) headless() bool { return s.Spec.ClusterIP == corev1.ClusterIPNone }

type budget struct {
	object
	Spec policyv1.PodDisruptionBudgetSpec `json:"spec"`
	// replicas is the sum of the fewest pods of the workloads that it covers.
	replicas int
}

// autoscaler is a HorizontalPodAutoscaler of any version, or KEDA's ScaledObject.
type autoscaler struct {
	object
	Spec struct {
		Target          reference `json:"scaleTargetRef"`
		MinReplicas     *int32    `json:"minReplicas"`
		MaxReplicas     int32     `json:"maxReplicas"`
		MinReplicaCount *int32    `json:"minReplicaCount"`
		MaxReplicaCount int32     `json:"maxReplicaCount"`
	} `json:"spec"`
}

type claim struct {
	object
	Spec corev1.PersistentVolumeClaimSpec `json:"spec"`
}

// monitor is the Prometheus Operator's ServiceMonitor.
type monitor struct {
	object
	Spec struct {
		Selector  metav1.LabelSelector `json:"selector"`
		Endpoints []struct {
			Port string `json:"port"`
		} `json:"endpoints"`
	} `json:"spec"`
}
