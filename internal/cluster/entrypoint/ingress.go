package entrypoint

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func (f Finder) ingress(ctx context.Context, ref cell.Via, clients cell.Clients) (*Route, error) {
	ingress, err := f.Client.NetworkingV1().Ingresses(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	route, err := f.choose(f.rulesOfIngress(ingress), clients)
	if err != nil {
		return nil, err
	}
	var known clues
	for _, published := range ingress.Status.LoadBalancer.Ingress {
		known.addresses = append(known.addresses, published.IP, published.Hostname)
	}
	classes, err := f.Client.NetworkingV1().IngressClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	wanted := ptr.Deref(ingress.Spec.IngressClassName, ingress.Annotations["kubernetes.io/ingress.class"])
	for _, class := range classes.Items {
		if class.Name == wanted || wanted == "" && class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" {
			known.labels = append(known.labels, releaseOf(class.Labels))
		}
	}
	return route, f.findProxy(ctx, route, known)
}

func (f Finder) rulesOfIngress(ingress *networkingv1.Ingress) (rules []rule) {
	w := f.Workload
	add := func(host, path string, to *networkingv1.IngressBackend) {
		if to == nil || to.Service == nil {
			return
		}
		port := to.Service.Port
		named := to.Service.Name == w.Service.Name && ingress.Namespace == w.Namespace
		if named && port.Number != w.Port.Port && (port.Name == "" || port.Name != w.Port.Name) {
			return
		}
		rules = append(rules, rule{host, path, slices.ContainsFunc(ingress.Spec.TLS, func(tls networkingv1.IngressTLS) bool {
			return len(tls.Hosts) == 0 || slices.ContainsFunc(tls.Hosts, func(pattern string) bool { return covers(pattern, host) })
		}), named, backend{ingress.Namespace, to.Service.Name, cmp.Or(port.Name, strconv.Itoa(int(port.Number)))}})
	}
	for _, r := range ingress.Spec.Rules {
		for _, path := range ptr.Deref(r.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			add(r.Host, path.Path, &path.Backend)
		}
	}
	add("", "/", ingress.Spec.DefaultBackend)
	return rules
}
