// Package entrypoint finds the way to a workload through an ingress controller, a
// gateway or any other proxy in the cluster. It has no code for a particular one.
package entrypoint

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// Route is what the clients need to go through a proxy.
type Route struct {
	Proxy *corev1.Service
	Port  int32
	// Host is empty if the proxy takes any.
	Host, Path string
	TLS        bool
	// Named says that an Ingress or an HTTPRoute names the workload's Service. Otherwise the workload may lie at any depth.
	Named bool
	// Own says that Proxy selects the workload's own pods, so that there is no proxy.
	Own bool
}

// Finder reads the routes to one workload.
type Finder struct {
	Client   kubernetes.Interface
	Dynamic  dynamic.Interface
	Workload *workload.Workload
}

// rule is one way in which an Ingress or an HTTPRoute leads to a Service.
type rule struct {
	host, path string
	tls        bool
	// named says that the Service is the workload's.
	named bool
	to    backend
}

func isNamed(r rule) bool { return r.named }

// Resolve finds the route that via names, for the request that the clients send.
func (f Finder) Resolve(ctx context.Context, via string, clients cell.Clients) (*Route, error) {
	ref, err := cell.ParseVia(via)
	if err != nil {
		return nil, err
	}
	ref.Namespace = cmp.Or(ref.Namespace, f.Workload.Namespace)
	route, err := map[cell.ViaKind]func(context.Context, cell.Via, cell.Clients) (*Route, error){
		cell.ViaIngress: f.ingress, cell.ViaHTTPRoute: f.httpRoute, cell.ViaService: f.service,
	}[ref.Kind](ctx, ref, clients)
	if err != nil {
		return nil, fmt.Errorf("cannot go via %s: %w", via, err)
	}
	return route, nil
}

// Bypassed names the Ingresses and HTTPRoutes that lead to the workload's Service, as --via takes them.
// It serves a warning, so what cannot be listed is left out.
func (f Finder) Bypassed(ctx context.Context) (refs []string) {
	if list, err := f.Client.NetworkingV1().Ingresses(f.Workload.Namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for i := range list.Items {
			if slices.ContainsFunc(f.rulesOfIngress(&list.Items[i]), isNamed) {
				refs = append(refs, "ingress/"+list.Items[i].Name)
			}
		}
	}
	for _, route := range f.listHTTPRoutes(ctx) {
		if slices.ContainsFunc(f.rulesOfHTTPRoute(route), isNamed) {
			refs = append(refs, "httproute/"+strings.TrimPrefix(route.Namespace+"/", f.Workload.Namespace+"/")+route.Name)
		}
	}
	return refs
}

// choose picks the rule that best fits the user's own Host and path, and completes the request from it.
func (f Finder) choose(rules []rule, clients cell.Clients) (*Route, error) {
	if len(rules) == 0 {
		return nil, fmt.Errorf("it has no rule for svc/%s port %d: name the Service and port that it leads to, with --service and --port",
			f.Workload.Service.Name, f.Workload.Port.Port)
	}
	if slices.ContainsFunc(rules, isNamed) {
		rules = slices.DeleteFunc(rules, func(r rule) bool { return !r.named })
	}
	best := bestOf(rules, clients)
	route := &Route{Host: concrete(best.host), Path: clients.Path, TLS: best.tls || clients.TLS, Named: best.named}
	// A pattern is no path to ask for, and a gRPC call's path is its method.
	if clients.Path == "/" && clients.Protocol != cell.GRPC && strings.HasPrefix(best.path, "/") && !strings.ContainsAny(best.path, `*([{$^|\ `) {
		route.Path = best.path
	}
	if host := hostHeader(clients.Headers); host != "" && covers(best.host, host) {
		route.Host = host
	}
	return route, nil
}

// bestOf prefers a rule for the user's Host, and then the longest that has their path.
func bestOf(rules []rule, clients cell.Clients) rule {
	host := hostHeader(clients.Headers)
	fit := func(r rule) []int {
		points := []int{0, -1}
		if host != "" && covers(r.host, host) {
			points[0] = 1
		}
		if strings.HasPrefix(clients.Path, r.path) {
			points[1] = len(r.path)
		}
		return points
	}
	return slices.MaxFunc(rules, func(a, b rule) int { return slices.Compare(fit(a), fit(b)) })
}

func hostHeader(headers []string) string {
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ":"); strings.EqualFold(name, "Host") {
			host, _, _ := strings.Cut(strings.TrimSpace(value), ":")
			return host
		}
	}
	return ""
}

// covers reports whether a host name, which may be a wildcard or empty for any, includes another.
func covers(pattern, host string) bool {
	suffix, wild := strings.CutPrefix(pattern, "*")
	return pattern == "" || pattern == host || wild && strings.HasSuffix(host, suffix)
}

// concrete turns a wildcard into a name that it covers.
func concrete(pattern string) string { return strings.Replace(pattern, "*", "kubectl-lab", 1) }
