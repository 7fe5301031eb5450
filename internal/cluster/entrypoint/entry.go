package entrypoint

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
)

// Inventory is what a namespace has that tells where its requests come in.
type Inventory struct {
	Namespace string
	// Routes are its Ingresses and HTTPRoutes, as --via takes them.
	Routes      []string
	Services    []corev1.Service
	Controllers []*workload.Controller
	// Configurations has one for each of Controllers.
	Configurations []workload.Configuration
}

// Take reads the inventory of a namespace.
func Take(ctx context.Context, client kubernetes.Interface, custom dynamic.Interface, namespace string) (Inventory, error) {
	v := Inventory{Namespace: namespace}
	services, err := client.CoreV1().Services(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return v, fmt.Errorf("list the Services of namespace %q: %w", namespace, err)
	}
	ingresses, err := client.NetworkingV1().Ingresses(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return v, fmt.Errorf("list the Ingresses of namespace %q: %w", namespace, err)
	}
	v.Services = services.Items
	for _, ingress := range ingresses.Items {
		v.Routes = append(v.Routes, "ingress/"+ingress.Name)
	}
	for _, route := range (Finder{Dynamic: custom}).listHTTPRoutes(ctx) {
		if route.Namespace == namespace {
			v.Routes = append(v.Routes, "httproute/"+route.Name)
		}
	}
	v.Controllers, err = workload.List(ctx, client, namespace)
	for _, c := range v.Controllers {
		configuration := workload.ConfigurationOf(&c.Template.Spec)
		configuration.Load(ctx, client, namespace)
		v.Configurations = append(v.Configurations, configuration)
	}
	return v, err
}

// Entry returns the one route, or else the one Service that nothing else calls. If that is unclear, the error lists the choices.
func (v Inventory) Entry() (string, error) {
	if len(v.Routes) == 1 {
		return v.Routes[0], nil
	}
	var serving, uncalled, exposed []string
	for i := range v.Services {
		service, ref := &v.Services[i], "svc/"+v.Services[i].Name
		behind := slices.IndexFunc(v.Controllers, func(c *workload.Controller) bool { return c.SelectedBy(service) })
		if behind < 0 || service.Spec.ClusterIP == corev1.ClusterIPNone {
			continue
		}
		serving = append(serving, ref)
		if v.called(service) || v.Controllers[behind].IsStore() || strings.HasSuffix(service.Name, "-metrics") {
			continue
		}
		uncalled = append(uncalled, ref)
		if kind := service.Spec.Type; kind == corev1.ServiceTypeLoadBalancer || kind == corev1.ServiceTypeNodePort {
			exposed = append(exposed, ref)
		}
	}
	choices := slices.Concat(v.Routes, serving)
	switch {
	case len(choices) == 0:
		return "", fmt.Errorf("namespace %q has no Service with a cluster IP and pods behind it: apply the manifests with -f, or name the namespace with -n", v.Namespace)
	case len(v.Routes) > 1:
	case len(exposed) == 1:
		return exposed[0], nil
	case len(uncalled) == 1:
		return uncalled[0], nil
	case len(serving) == 1:
		return serving[0], nil
	}
	return "", fmt.Errorf("it is unclear where requests enter namespace %q: choose with --via, from %s", v.Namespace, strings.Join(choices, ", "))
}

// called reports whether the settings of any other workload name a Service.
func (v Inventory) called(service *corev1.Service) bool {
	for i, c := range v.Controllers {
		if !c.SelectedBy(service) && v.Configurations[i].Mentions(service, c.Namespace) {
			return true
		}
	}
	return false
}
