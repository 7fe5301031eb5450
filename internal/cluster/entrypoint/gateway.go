package entrypoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

var gatewayAPI = schema.GroupVersion{Group: "gateway.networking.k8s.io", Version: "v1"}

// The fields of the Gateway API that matter here. Its Go module would tie ours to its version of Kubernetes.
type (
	httpRoute struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			ParentRefs []reference `json:"parentRefs"`
			Hostnames  []string    `json:"hostnames"`
			Rules      []struct {
				Matches []struct {
					Path struct {
						Value string `json:"value"`
					} `json:"path"`
				} `json:"matches"`
				BackendRefs []reference `json:"backendRefs"`
			} `json:"rules"`
		} `json:"spec"`
	}
	reference struct {
		Kind        string `json:"kind"`
		Namespace   string `json:"namespace"`
		Name        string `json:"name"`
		SectionName string `json:"sectionName"`
		Port        int32  `json:"port"`
	}
	gateway struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			Class     string     `json:"gatewayClassName"`
			Listeners []listener `json:"listeners"`
		} `json:"spec"`
		Status struct {
			Addresses []struct {
				Value string `json:"value"`
			} `json:"addresses"`
		} `json:"status"`
	}
	listener struct {
		Name     string `json:"name"`
		Hostname string `json:"hostname"`
		Port     int32  `json:"port"`
		Protocol string `json:"protocol"`
	}
)

func get[T any](ctx context.Context, f Finder, resource, namespace, name string) (found T, err error) {
	object, err := f.Dynamic.Resource(gatewayAPI.WithResource(resource)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return found, fmt.Errorf("read %s/%s: %w", resource, name, err)
	}
	return found, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &found)
}

func (f Finder) listHTTPRoutes(ctx context.Context) (routes []httpRoute) {
	list, err := f.Dynamic.Resource(gatewayAPI.WithResource("httproutes")).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil // most clusters have no Gateway API
	}
	for _, object := range list.Items {
		var route httpRoute
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &route) == nil {
			routes = append(routes, route)
		}
	}
	return routes
}

func (f Finder) httpRoute(ctx context.Context, ref cell.Via, clients cell.Clients) (*Route, error) {
	found, err := get[httpRoute](ctx, f, "httproutes", ref.Namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	route, err := f.choose(f.rulesOfHTTPRoute(found), clients)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(found.Spec.ParentRefs, func(parent reference) bool { return cmp.Or(parent.Kind, "Gateway") == "Gateway" })
	if i < 0 {
		return nil, errors.New("it has no Gateway among its parentRefs: " + nameTheService)
	}
	parent := found.Spec.ParentRefs[i]
	gw, err := get[gateway](ctx, f, "gateways", cmp.Or(parent.Namespace, found.Namespace), parent.Name)
	if err != nil {
		return nil, err
	}
	if err := gw.listen(route, parent); err != nil {
		return nil, err
	}
	known := clues{labels: []map[string]string{{"gateway.networking.k8s.io/gateway-name": gw.Name}}}
	for _, address := range gw.Status.Addresses {
		known.addresses = append(known.addresses, address.Value)
	}
	if class, err := get[metav1.PartialObjectMetadata](ctx, f, "gatewayclasses", "", gw.Spec.Class); err == nil {
		known.labels = append(known.labels, releaseOf(class.Labels))
	}
	return route, f.findProxy(ctx, route, known)
}

// listen completes a route from the first listener that takes it.
func (g gateway) listen(route *Route, parent reference) error {
	for _, l := range g.Spec.Listeners {
		named := cmp.Or(parent.SectionName, l.Name) == l.Name && cmp.Or(parent.Port, l.Port) == l.Port
		speaks := l.Protocol == "HTTPS" || l.Protocol == "HTTP" && !route.TLS
		if named && speaks && (covers(l.Hostname, route.Host) || covers(route.Host, l.Hostname)) {
			route.Host, route.Port, route.TLS = cmp.Or(route.Host, concrete(l.Hostname)), l.Port, l.Protocol == "HTTPS"
			return nil
		}
	}
	return fmt.Errorf("gateway %s has no HTTP or HTTPS listener for it: check its hostnames, its parentRefs and --tls", g.Name)
}

func (f Finder) rulesOfHTTPRoute(route httpRoute) (rules []rule) {
	w, hosts := f.Workload, route.Spec.Hostnames
	if len(hosts) == 0 {
		hosts = []string{""}
	}
	for _, r := range route.Spec.Rules {
		named := slices.ContainsFunc(r.BackendRefs, func(b reference) bool {
			return cmp.Or(b.Kind, "Service") == "Service" && cmp.Or(b.Namespace, route.Namespace) == w.Namespace && b.Name == w.Service.Name && b.Port == w.Port.Port
		})
		if len(r.BackendRefs) == 0 {
			continue
		}
		first := r.BackendRefs[0]
		to := backend{cmp.Or(first.Namespace, route.Namespace), first.Name, strconv.Itoa(int(first.Port))}
		for _, host := range hosts {
			for _, match := range r.Matches {
				rules = append(rules, rule{host: host, path: match.Path.Value, named: named, to: to})
			}
			if len(r.Matches) == 0 {
				rules = append(rules, rule{host: host, named: named, to: to})
			}
		}
	}
	return rules
}
