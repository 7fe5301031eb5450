// Package workload finds a workload's pods, Service, port and container, and says why it cannot.
package workload

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// Kind is the type of a controller, as the API names it.
type Kind string

// The controllers that can be tested, and the Service by which one can be named.
const (
	Deployment            Kind = "Deployment"
	StatefulSet           Kind = "StatefulSet"
	DaemonSet             Kind = "DaemonSet"
	ReplicaSet            Kind = "ReplicaSet"
	ReplicationController Kind = "ReplicationController"
	service               Kind = "Service"
)

// aliases lists what kubectl accepts for each kind, the short form first.
var aliases = map[Kind][]string{
	Deployment:            {"deploy", "deployment", "deployments"},
	StatefulSet:           {"sts", "statefulset", "statefulsets"},
	DaemonSet:             {"ds", "daemonset", "daemonsets"},
	ReplicaSet:            {"rs", "replicaset", "replicasets"},
	ReplicationController: {"rc", "replicationcontroller", "replicationcontrollers"},
	service:               {"svc", "service", "services"},
}

// APIVersion is that of a controller of this kind.
func (k Kind) APIVersion() string {
	if k == ReplicationController {
		return "v1"
	}
	return "apps/v1"
}

// IsController reports whether the lab can test the pods of an object of this kind.
func (k Kind) IsController() bool { return k != service && aliases[k] != nil }

// RollsOut reports whether a change of the template replaces the pods.
func (k Kind) RollsOut() bool { return k != ReplicaSet && k != ReplicationController }

// Workload is a controller together with the way that clients reach it.
type Workload struct {
	Controller
	Service *corev1.Service
	Port    corev1.ServicePort
	// Container is the name of the container that faults hit.
	Container string
	// Linted is empty until Lint has been called.
	Linted Linted
}

// Resolve finds the workload that a cell names. The cell's namespace wins over the default one.
func Resolve(ctx context.Context, client kubernetes.Interface, namespace string, want cell.Workload) (*Workload, error) {
	return ResolveFor(ctx, client, namespace, want, cell.Clients{})
}

// ResolveFor is Resolve for clients that may pick pods for themselves, and so take other Services.
func ResolveFor(ctx context.Context, client kubernetes.Interface, namespace string, want cell.Workload, clients cell.Clients) (*Workload, error) {
	namespace = cmp.Or(want.Namespace, namespace)
	if _, _, err := ParseRef(want.Ref); err != nil {
		return nil, err
	}
	controllers, err := List(ctx, client, namespace)
	if err != nil {
		return nil, err
	}
	services, err := client.CoreV1().Services(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the Services of namespace %q: %w", namespace, err)
	}
	return resolveAmong(controllers, services.Items, namespace, want, clients)
}

func resolveAmong(controllers []*Controller, services []corev1.Service, namespace string, want cell.Workload, clients cell.Clients) (*Workload, error) {
	kind, name, err := ParseRef(want.Ref)
	if err != nil {
		return nil, err
	}
	var controller *Controller
	if kind == service {
		want.Service = name
		controller, err = controllerBehind(services, name, namespace, controllers)
	} else {
		controller, err = controllerNamed(kind, name, namespace, controllers)
	}
	if err != nil {
		return nil, err
	}
	if controller.Replicas == 0 && controller.Kind != DaemonSet {
		return nil, fmt.Errorf("%s has no replicas: scale it up first", controller.Ref())
	}
	found := &Workload{Controller: *controller}
	if clients.Route != nil {
		if want, err = poolOf(controller, services, want, clients.Route); err != nil {
			return nil, err
		}
	}
	if found.Service, found.Port, err = pickPort(controller, services, want, clients); err != nil && want.Via != "" {
		found.Service, found.Port, err = pickUndialled(controller, services, want, err)
	}
	if err != nil {
		return nil, err
	}
	if found.Container, err = pickContainer(controller, found.Port, want.Container); err != nil {
		return nil, err
	}
	return found, nil
}

// FirstBehind returns a controller with replicas whose pods a Service selects.
func FirstBehind(ctx context.Context, client kubernetes.Interface, namespace, name string) (*Controller, error) {
	controllers, err := List(ctx, client, namespace)
	if err != nil {
		return nil, err
	}
	entry, err := client.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(controllers, func(c *Controller) bool { return c.Replicas > 0 && selects(entry, c) }); i >= 0 {
		return controllers[i], nil
	}
	return nil, fmt.Errorf("svc/%s selects the pods of no Deployment, StatefulSet or DaemonSet that has any: check its selector", name)
}

// ResolveDependency finds the workload behind a Service given as NAME or NAMESPACE/NAME.
// No client dials it, so a headless one will do, and any of its ports.
func ResolveDependency(ctx context.Context, client kubernetes.Interface, namespace, name string) (*Workload, error) {
	if before, after, found := strings.Cut(name, "/"); found {
		if name = after; !slices.Contains(aliases[service], before) {
			namespace = before
		}
	}
	controllers, err := List(ctx, client, namespace)
	if err != nil {
		return nil, err
	}
	dependency, err := client.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("find the dependency in namespace %q: %w: name its Service as NAME or NAMESPACE/NAME", namespace, err)
	}
	controller, err := controllerBehind([]corev1.Service{*dependency}, name, namespace, controllers)
	if err != nil {
		return nil, fmt.Errorf("find the dependency: %w", err)
	}
	if len(dependency.Spec.Ports) == 0 {
		return nil, fmt.Errorf("svc/%s, the dependency, has no port: name a Service that has one", name)
	}
	return &Workload{Controller: *controller, Service: dependency, Port: dependency.Spec.Ports[0]}, nil
}

// ParseRef reads TYPE/NAME.
func ParseRef(ref string) (Kind, string, error) {
	typeName, name, _ := strings.Cut(ref, "/")
	if name == "" {
		return "", "", fmt.Errorf("%q is not TYPE/NAME: write it like deploy/%s", ref, cmp.Or(typeName, "shop"))
	}
	resource, _, _ := strings.Cut(strings.ToLower(typeName), ".")
	for kind, names := range aliases {
		if slices.Contains(names, resource) {
			return kind, name, nil
		}
	}
	return "", "", fmt.Errorf("the lab cannot test a %q: name a Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController or Service, such as deploy/shop", typeName)
}

// Flatten turns a selector into plain labels. An expression becomes the value that the template gives its key.
func Flatten(selector *metav1.LabelSelector, template map[string]string) map[string]string {
	flat := map[string]string{}
	selector = cmp.Or(selector, &metav1.LabelSelector{})
	maps.Copy(flat, selector.MatchLabels)
	for _, expression := range selector.MatchExpressions {
		if value, has := template[expression.Key]; has {
			flat[expression.Key] = value
		}
	}
	return flat
}

func controllerNamed(kind Kind, name, namespace string, controllers []*Controller) (*Controller, error) {
	for _, controller := range controllers {
		if controller.Kind == kind && controller.Name == name {
			return controller, nil
		}
	}
	remedy := "apply it with -f, or name its namespace with -n"
	if len(controllers) > 0 {
		remedy = "it has " + refsOf(controllers)
	}
	if kind == ReplicaSet {
		return nil, fmt.Errorf("namespace %q has no ReplicaSet %q that stands without a Deployment: %s", namespace, name, remedy)
	}
	return nil, fmt.Errorf("namespace %q has no %s %q: %s", namespace, kind, name, remedy)
}

func controllerBehind(services []corev1.Service, name, namespace string, controllers []*Controller) (*Controller, error) {
	i := slices.IndexFunc(services, func(s corev1.Service) bool { return s.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("namespace %q has no Service %q: apply it with -f, or name its namespace with -n", namespace, name)
	}
	behind := slices.DeleteFunc(slices.Clone(controllers), func(c *Controller) bool { return !selects(&services[i], c) })
	switch len(behind) {
	case 0:
		return nil, fmt.Errorf("svc/%s selects the pods of no Deployment, StatefulSet or DaemonSet: check its selector", name)
	case 1:
		return behind[0], nil
	}
	return nil, fmt.Errorf("svc/%s selects the pods of %s: name one of them, with --service %s", name, refsOf(behind), name)
}

func selects(service *corev1.Service, controller *Controller) bool {
	return len(service.Spec.Selector) > 0 &&
		labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(controller.Template.Labels))
}

func refsOf(controllers []*Controller) string {
	var refs []string
	for _, controller := range controllers {
		refs = append(refs, controller.Ref())
	}
	return strings.Join(refs, ", ")
}
