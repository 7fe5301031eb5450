package entrypoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

const nameTheService = `name the proxy's Service, with --via svc/NAMESPACE/NAME:PORT and -H "Host: NAME"`

func (f Finder) service(ctx context.Context, ref cell.Via, clients cell.Clients) (*Route, error) {
	service, err := f.Client.CoreV1().Services(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w in namespace %q: write one of another as svc/NAMESPACE/NAME", err, ref.Namespace)
	case !dialable(service):
		return nil, errors.New("it has no IPv4 cluster IP, and the clients dial one")
	}
	route := &Route{Proxy: service, Path: clients.Path, TLS: clients.TLS, Own: f.leadsToThePods(service)}
	var choices []string
	for _, port := range service.Spec.Ports {
		choices = append(choices, strconv.Itoa(int(port.Port)))
		if ref.Port != "" && (ref.Port == port.Name || ref.Port == choices[len(choices)-1]) || ref.Port == "" && len(service.Spec.Ports) == 1 {
			route.Port = port.Port
		}
	}
	if ref.Port == "" {
		route.Port = cmp.Or(route.Port, route.portOf(service))
	}
	if route.Port == 0 {
		return nil, fmt.Errorf("add one of its ports (%s), as in svc/%s/%s:PORT", strings.Join(choices, ", "), ref.Namespace, ref.Name)
	}
	return route, nil
}

// clues point to a controller's Service, which neither API names.
type clues struct {
	// addresses are those that the controller has published.
	addresses []string
	labels    []map[string]string
}

// releaseOf returns the labels that a chart gives both to a class and to its controller's Service.
func releaseOf(all map[string]string) map[string]string {
	release := map[string]string{}
	for _, key := range []string{"app.kubernetes.io/name", "app.kubernetes.io/instance"} {
		if value, has := all[key]; has {
			release[key] = value
		}
	}
	return release
}

// findProxy narrows the cluster's Services by each clue that fits some. It never guesses between two.
func (f Finder) findProxy(ctx context.Context, route *Route, known clues) error {
	list, err := f.Client.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list the Services: %w", err)
	}
	left := slices.DeleteFunc(list.Items, func(s corev1.Service) bool { return !dialable(&s) || f.leadsToThePods(&s) || route.portOf(&s) == 0 })
	anyFit := false
	narrow := func(fits func(*corev1.Service) bool) {
		if fitting := slices.DeleteFunc(slices.Clone(left), func(s corev1.Service) bool { return !fits(&s) }); len(fitting) > 0 {
			left, anyFit = fitting, true
		}
	}
	narrow(func(s *corev1.Service) bool { return slices.ContainsFunc(known.addresses, answersTo(s)) })
	for _, wanted := range known.labels {
		narrow(func(s *corev1.Service) bool {
			return len(wanted) > 0 && labels.SelectorFromSet(wanted).Matches(labels.Set(s.Labels))
		})
	}
	narrow(func(s *corev1.Service) bool {
		return s.Spec.Type == corev1.ServiceTypeLoadBalancer || s.Spec.Type == corev1.ServiceTypeNodePort
	})
	if !anyFit {
		return errors.New("no Service looks like its controller's: install a controller, or " + nameTheService)
	}
	if len(left) > 1 {
		var names []string
		for _, s := range left {
			names = append(names, "svc/"+s.Namespace+"/"+s.Name)
		}
		return fmt.Errorf("its controller could be any of %s: %s", strings.Join(names, ", "), nameTheService)
	}
	route.Proxy, route.Port = &left[0], route.portOf(&left[0])
	return nil
}

func answersTo(s *corev1.Service) func(address string) bool {
	own := append([]string{s.Spec.ClusterIP}, s.Spec.ExternalIPs...)
	for _, published := range s.Status.LoadBalancer.Ingress {
		own = append(own, published.IP, published.Hostname)
	}
	return func(address string) bool {
		return address != "" && slices.Contains(own, address) || strings.HasPrefix(address, s.Name+"."+s.Namespace+".svc")
	}
}

// portOf returns the port of a Service that takes the route's requests, or 0.
// A listener's port may be the one on the proxy's pods.
func (r *Route) portOf(service *corev1.Service) int32 {
	number, name := int32(80), "http"
	if r.TLS {
		number, name = 443, "https"
	}
	for _, fits := range []func(corev1.ServicePort) bool{
		func(p corev1.ServicePort) bool { return p.Port == r.Port },
		func(p corev1.ServicePort) bool { return r.Port != 0 && p.TargetPort.IntVal == r.Port },
		func(p corev1.ServicePort) bool { return p.Port == number },
		func(p corev1.ServicePort) bool { return p.Name == name },
	} {
		if i := slices.IndexFunc(service.Spec.Ports, fits); i >= 0 {
			return service.Spec.Ports[i].Port
		}
	}
	return 0
}

func dialable(service *corev1.Service) bool { return strings.Contains(service.Spec.ClusterIP, ".") }

func (f Finder) leadsToThePods(s *corev1.Service) bool {
	return s.Namespace == f.Workload.Namespace && len(s.Spec.Selector) > 0 &&
		labels.SelectorFromSet(s.Spec.Selector).Matches(labels.Set(f.Workload.Template.Labels))
}
