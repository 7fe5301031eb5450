package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// frontend is one port of one Service.
type frontend struct {
	service *corev1.Service
	port    corev1.ServicePort
}

func (f frontend) String() string {
	text := fmt.Sprintf("--port %d", f.port.Port)
	if f.service.Name != "" {
		text = "--service " + f.service.Name + " " + text
	}
	if f.port.Name != "" {
		text += " (" + f.port.Name + ")"
	}
	return text
}

// pickPort chooses the Service and port that the clients dial. It asks only when the choice matters.
func pickPort(controller *Controller, services []corev1.Service, want cell.Workload, clients cell.Clients) (*corev1.Service, corev1.ServicePort, error) {
	all, err := frontendsOf(controller, services, want.Service, clients)
	if err != nil {
		return nil, corev1.ServicePort{}, err
	}
	matching := all
	if want.Port != "" {
		matching = withPort(all, want.Port)
	}
	if len(matching) == 0 {
		return nil, corev1.ServicePort{}, fmt.Errorf("no Service of %s has the TCP port %q: choose from %s", controller.Ref(), want.Port, list(all))
	}
	return onlyChoice(controller, matching)
}

// onlyChoice takes several Services that lead to the same port of the pods for one choice.
func onlyChoice(controller *Controller, matching []frontend) (*corev1.Service, corev1.ServicePort, error) {
	first := matching[0]
	if slices.ContainsFunc(matching, func(f frontend) bool { return targetOf(controller, f.port) != targetOf(controller, first.port) }) {
		return nil, corev1.ServicePort{}, fmt.Errorf("%s has more than one port: choose from %s", controller.Ref(), list(matching))
	}
	return first.service, first.port, nil
}

// pickUndialled serves a workload that the clients reach only through others, and that pickPort has refused. Its
// Service may be headless, take only UDP or have a port for metrics too. With none, its callers dial its pods.
func pickUndialled(controller *Controller, services []corev1.Service, want cell.Workload, refusal error) (*corev1.Service, corev1.ServicePort, error) {
	var all []frontend
	for i := range services {
		if service := &services[i]; selects(service, controller) && cmp.Or(want.Service, service.Name) == service.Name && !strings.Contains(service.Spec.ClusterIP, ":") {
			for _, port := range service.Spec.Ports {
				all = append(all, frontend{service, port})
			}
		}
	}
	if len(all) == 0 && want.Service == "" {
		none := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: controller.Namespace}}
		for _, container := range RunningContainers(&controller.Template.Spec) {
			for _, port := range container.Ports {
				all = append(all, frontend{none, corev1.ServicePort{Name: port.Name, Protocol: port.Protocol, Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort)}})
			}
		}
	}
	if want.Port != "" {
		all = withPort(all, want.Port)
	}
	for _, lesser := range []func(frontend) bool{
		func(f frontend) bool { return strings.Contains(f.port.Name, "metrics") },
		func(f frontend) bool { return !isTCP(f.port) },
		func(f frontend) bool { return f.service.Spec.ClusterIP == corev1.ClusterIPNone },
	} {
		if rest := slices.DeleteFunc(slices.Clone(all), lesser); len(rest) > 0 {
			all = rest
		}
	}
	if len(all) == 0 {
		return nil, corev1.ServicePort{}, refusal
	}
	return onlyChoice(controller, all)
}

func frontendsOf(controller *Controller, services []corev1.Service, name string, clients cell.Clients) ([]frontend, error) {
	var frontends []frontend
	var unusable error
	for i := range services {
		service := &services[i]
		if (name != "" && service.Name != name) || !selects(service, controller) {
			continue
		}
		if err := checkUsable(service, clients); err != nil {
			unusable = err
			continue
		}
		for _, port := range service.Spec.Ports {
			if isTCP(port) {
				frontends = append(frontends, frontend{service, port})
			}
		}
	}
	switch {
	case len(frontends) > 0:
		return frontends, nil
	case unusable != nil:
		return nil, unusable
	case name != "":
		return nil, fmt.Errorf("namespace %q has no Service %q that selects the pods of %s", controller.Namespace, name, controller.Ref())
	}
	return nil, fmt.Errorf("no Service selects the pods of %s, and the clients need one: create it, for example with \"kubectl expose -n %s %s --port PORT\"",
		controller.Ref(), controller.Namespace, controller.Ref())
}

func checkUsable(service *corev1.Service, clients cell.Clients) error {
	switch headless := service.Spec.ClusterIP == corev1.ClusterIPNone; {
	case clients.DNS && !headless:
		return fmt.Errorf("svc/%s is not headless, so DNS does not name its pods: add a Service with clusterIP: None", service.Name)
	case service.Spec.ClusterIP == "" || headless && !clients.Direct():
		return fmt.Errorf("svc/%s has no cluster IP, and the clients dial one: add a Service that is not headless, or let them pick the pods with --route or --dns", service.Name)
	case strings.Contains(service.Spec.ClusterIP, ":"):
		return fmt.Errorf("svc/%s has an IPv6 cluster IP, and the lab works over IPv4: add an IPv4 Service", service.Name)
	case !slices.ContainsFunc(service.Spec.Ports, isTCP):
		return fmt.Errorf("svc/%s has no TCP port, and the clients speak only TCP", service.Name)
	}
	return nil
}

func isTCP(port corev1.ServicePort) bool {
	return port.Protocol == corev1.ProtocolTCP || port.Protocol == ""
}

// withPort matches the Service's own port first, and else the pods' port that people often give.
func withPort(frontends []frontend, want string) []frontend {
	var own, target []frontend
	for _, f := range frontends {
		switch want {
		case f.port.Name, strconv.Itoa(int(f.port.Port)):
			own = append(own, f)
		case f.port.TargetPort.String():
			target = append(target, f)
		}
	}
	if len(own) > 0 {
		return own
	}
	return target
}

func list(frontends []frontend) string {
	var choices []string
	for _, f := range frontends {
		choices = append(choices, f.String())
	}
	return strings.Join(choices, ", ")
}

// TargetPort is the number that the template gives the port of the pods.
func (w *Workload) TargetPort() int { return int(targetOf(&w.Controller, w.Port)) }

// targetOf returns the number that the template gives a Service's target port, or 0 for an unknown name.
func targetOf(controller *Controller, port corev1.ServicePort) int32 {
	if port.TargetPort.Type == intstr.Int {
		return port.TargetPort.IntVal
	}
	for _, container := range RunningContainers(&controller.Template.Spec) {
		for _, declared := range container.Ports {
			if declared.Name == port.TargetPort.StrVal {
				return declared.ContainerPort
			}
		}
	}
	return 0
}

// pickContainer prefers the named container, then the one that declares the port, then kubectl's default.
func pickContainer(controller *Controller, port corev1.ServicePort, want string) (string, error) {
	target := targetOf(controller, port)
	if target == 0 {
		return "", fmt.Errorf("the Service targets the port named %q, which no container of %s declares", port.TargetPort.String(), controller.Ref())
	}
	var names []string
	serving := ""
	for _, container := range RunningContainers(&controller.Template.Spec) {
		names = append(names, container.Name)
		if slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == target }) {
			serving = container.Name
		}
	}
	if want != "" && !slices.Contains(names, want) {
		return "", fmt.Errorf("%s has no container %q: it has %s", controller.Ref(), want, strings.Join(names, ", "))
	}
	for _, name := range []string{want, serving, controller.Template.Annotations["kubectl.kubernetes.io/default-container"]} {
		if slices.Contains(names, name) {
			return name, nil
		}
	}
	return names[0], nil
}

// RunningContainers returns a pod's containers, and after them its native sidecars.
func RunningContainers(spec *corev1.PodSpec) []corev1.Container {
	containers := slices.Clone(spec.Containers)
	for _, container := range spec.InitContainers {
		if ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			containers = append(containers, container)
		}
	}
	return containers
}
