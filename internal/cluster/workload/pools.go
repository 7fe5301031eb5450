package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/endpoints"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/pools"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// poolOf gives the workload the Service and the port by which a rule reaches its pods.
func poolOf(controller *Controller, services []corev1.Service, want cell.Workload, rule *cell.Rule) (cell.Workload, error) {
	for _, pool := range rule.Pools() {
		if pool.Service == "" {
			return want, nil
		}
		namespace, name := pool.ServiceIn(controller.Namespace)
		i := slices.IndexFunc(services, func(s corev1.Service) bool { return s.Name == name })
		if namespace == controller.Namespace && i >= 0 && selects(&services[i], controller) && cmp.Or(want.Service, name) == name {
			want.Service, want.Port = name, cmp.Or(pool.Port, want.Port)
			return want, nil
		}
	}
	return want, fmt.Errorf("no pool of the route has the pods of %s, so no client would feel the fault: add its Service to the rule", controller.Ref())
}

// Scope is the workload's pods and Service, as the watcher takes them.
func (w *Workload) Scope() wire.Scope {
	return wire.Scope{Namespace: w.Namespace, Selector: w.Selector, Service: w.Service.Name, PortName: w.Port.Name}
}

// ResolveRule finds the Service and the port of each pool. A pool that names none is own's, which may be nil.
func ResolveRule(ctx context.Context, client kubernetes.Interface, namespace string, rule *cell.Rule, own *Workload) (*wire.Discovery, error) {
	found := &wire.Discovery{Rule: new(rule.Clone())}
	for _, pool := range found.Rule.Pools() {
		scope, err := resolvePool(ctx, client, namespace, pool, own)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(found.Pools, func(other wire.Scope) bool { return other.Pool() == scope.Pool() }) {
			return nil, fmt.Errorf("the pool of svc/%s is in the rule twice: give each pod one place", scope.Service)
		}
		pool.Service, found.Pools = scope.Pool(), append(found.Pools, scope)
	}
	return found, nil
}

func resolvePool(ctx context.Context, client kubernetes.Interface, namespace string, pool *cell.Rule, own *Workload) (wire.Scope, error) {
	namespace, name := pool.ServiceIn(namespace)
	switch {
	case own != nil && (name == "" || name == own.Service.Name && namespace == own.Namespace):
		return own.Scope(), nil
	case name == "":
		return wire.Scope{}, errors.New("a pool of the rule names no Service: give it one, as in {service: cache}")
	}
	service, err := client.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return wire.Scope{}, fmt.Errorf("namespace %q has no Service %q: create it, or name its namespace with -n or as NAMESPACE/NAME", namespace, name)
	} else if err != nil {
		return wire.Scope{}, fmt.Errorf("read svc/%s: %w", name, err)
	}
	if err := checkUsable(service, cell.Clients{Route: pool}); err != nil {
		return wire.Scope{}, err
	}
	var ports []frontend
	var choices []string
	for _, port := range service.Spec.Ports {
		if isTCP(port) {
			ports, choices = append(ports, frontend{service, port}), append(choices, cmp.Or(port.Name, strconv.Itoa(int(port.Port))))
		}
	}
	if pool.Port != "" {
		ports = withPort(ports, pool.Port)
	}
	switch {
	case len(ports) == 0:
		return wire.Scope{}, fmt.Errorf("svc/%s has no TCP port %q: choose from %s", name, pool.Port, strings.Join(choices, ", "))
	case len(ports) > 1:
		return wire.Scope{}, fmt.Errorf("svc/%s has more than one port: give its pool a port, from %s", name, strings.Join(choices, ", "))
	}
	return wire.Scope{Namespace: namespace, Service: name, PortName: ports[0].port.Name}, nil
}

// ReadPools returns the ready pods of each pool, as they are now.
func ReadPools(ctx context.Context, client kubernetes.Interface, scopes []wire.Scope) (pools.View, error) {
	view := pools.View{}
	for _, scope := range scopes {
		list, err := client.DiscoveryV1().EndpointSlices(scope.Namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + scope.Service})
		if err != nil {
			return nil, fmt.Errorf("list the EndpointSlices of svc/%s: %w", scope.Service, err)
		}
		bySlice := map[string][]lines.Endpoint{}
		for i := range list.Items {
			bySlice[list.Items[i].Name] = endpoints.Of(&list.Items[i], scope.PortName)
		}
		view[scope.Pool()] = pools.Ready(endpoints.Merge(bySlice))
	}
	return view, nil
}
