package labparts

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// The roles of labd, which are also its first argument and the value of RoleLabel.
const (
	RoleAgent   = "agent"
	RoleWatcher = "watcher"
	RoleClient  = "client"
	RoleServer  = "server"
)

// The labels on what the lab creates.
const (
	RoleLabel      = "kubectl-lab/role"
	ManagedByLabel = "app.kubernetes.io/managed-by"
)

// WatcherRBAC names the watcher's roles and their bindings, the only objects of the lab outside its namespaces.
const WatcherRBAC = "kubectl-lab-watcher"

// watchRules let the watcher see what it stamps.
var watchRules = []rbacv1.PolicyRule{
	{APIGroups: []string{""}, Resources: []string{"pods", "events", "nodes"}, Verbs: []string{"list", "watch"}},
	{APIGroups: []string{"autoscaling"}, Resources: []string{"horizontalpodautoscalers"}, Verbs: []string{"list", "watch"}},
	WatchEndpoints,
}

// WatchEndpoints is all that a client needs to route by the endpoints.
var WatchEndpoints = rbacv1.PolicyRule{APIGroups: []string{"discovery.k8s.io"}, Resources: []string{"endpointslices"}, Verbs: []string{"list", "watch"}}

// Meta returns the metadata of an object of the lab.
func Meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{ManagedByLabel: kube.FieldManager}}
}

// NewNamespace returns a namespace of the lab. Its pods mount a folder of the node, which only the privileged level allows.
func NewNamespace(name string) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: Meta("", name)}
	namespace.Labels["pod-security.kubernetes.io/enforce"] = "privileged"
	namespace.Labels[mesh.InjectionLabel] = "disabled" // a mesh may inject into every namespace that does not say so
	return namespace
}

// cpuRequests are there for their weight: a pod with no request yields the CPU to
// every other, and would stamp and send late on a busy host.
var cpuRequests = map[string]string{RoleAgent: "100m", RoleWatcher: "100m", RoleClient: "150m", RoleServer: "50m"}

// PodSpec returns a pod that runs labd in a role, with no API token.
func PodSpec(image, role string) corev1.PodSpec {
	fromField := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
	}
	return corev1.PodSpec{
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(10)),
		Containers: []corev1.Container{{
			Name: role, Image: image, ImagePullPolicy: corev1.PullNever, Args: []string{role},
			Env:                      []corev1.EnvVar{fromField(wire.PodEnv, "metadata.name"), fromField(wire.NodeEnv, "spec.nodeName")},
			Resources:                corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpuRequests[role])}},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}},
	}
}

// TolerateEverything lets a pod run, and stay, on any node.
var TolerateEverything = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}

// MountNodeDir gives a pod's container the folder that it shares with the node's agent.
func MountNodeDir(spec *corev1.PodSpec) {
	spec.Volumes = []corev1.Volume{{Name: "node", VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: wire.NodeDir, Type: new(corev1.HostPathDirectoryOrCreate)},
	}}}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "node", MountPath: wire.NodeDir}}
}

func manifests(image string) []runtime.Object {
	account := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: RoleWatcher}}
	return []runtime.Object{
		&corev1.ServiceAccount{ObjectMeta: Meta(Namespace, RoleWatcher)},
		&rbacv1.ClusterRole{ObjectMeta: Meta("", WatcherRBAC), Rules: slices.Concat(watchRules, undo.ClusterRules)},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: Meta("", WatcherRBAC), Subjects: account,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: WatcherRBAC},
		},
		&rbacv1.Role{ObjectMeta: Meta(Namespace, WatcherRBAC), Rules: undo.NamespaceRules},
		&rbacv1.RoleBinding{
			ObjectMeta: Meta(Namespace, WatcherRBAC), Subjects: account,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: WatcherRBAC},
		},
		agent(image),
		watcher(image),
	}
}

func template(spec corev1.PodSpec) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	labels := map[string]string{RoleLabel: spec.Containers[0].Name}
	spec.Tolerations = TolerateEverything
	return &metav1.LabelSelector{MatchLabels: labels}, corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec}
}

func agent(image string) *appsv1.DaemonSet {
	spec := PodSpec(image, RoleAgent)
	spec.HostPID, spec.HostNetwork = true, true
	spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	MountNodeDir(&spec)
	daemonSet := &appsv1.DaemonSet{ObjectMeta: Meta(Namespace, RoleAgent)}
	daemonSet.Spec.Selector, daemonSet.Spec.Template = template(spec)
	daemonSet.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromString("100%"))}
	return daemonSet
}

// watcher runs on the control plane: no fault hits that node, and the API server is nearest.
func watcher(image string) *appsv1.Deployment {
	spec := PodSpec(image, RoleWatcher)
	spec.ServiceAccountName, spec.AutomountServiceAccountToken = RoleWatcher, new(true)
	spec.NodeSelector = map[string]string{kube.ControlPlaneLabel: ""}
	deployment := &appsv1.Deployment{ObjectMeta: Meta(Namespace, RoleWatcher)}
	deployment.Spec.Selector, deployment.Spec.Template = template(spec)
	deployment.Spec.Replicas, deployment.Spec.RevisionHistoryLimit = new(int32(1)), new(int32(0))
	return deployment
}
