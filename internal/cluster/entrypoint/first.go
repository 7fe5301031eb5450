package entrypoint

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// backend is a port of a Service, by its name or number.
type backend struct{ namespace, service, port string }

// First completes a workload that names only its entry, with the first workload that the entry leads to.
func (f Finder) First(ctx context.Context, want cell.Workload, clients cell.Clients) (cell.Workload, error) {
	ref, err := cell.ParseVia(want.Via)
	if err != nil {
		return want, err
	}
	ref.Namespace = cmp.Or(ref.Namespace, want.Namespace)
	to, err := f.backendOf(ctx, ref, clients)
	if err != nil {
		return want, fmt.Errorf("cannot go via %s: %w", want.Via, err)
	}
	controller, err := workload.FirstBehind(ctx, f.Client, to.namespace, to.service)
	if err != nil {
		return want, fmt.Errorf("cannot go via %s: %w", want.Via, err)
	}
	want.Ref, want.Namespace, want.Service, want.Port = controller.Ref(), to.namespace, to.service, to.port
	if to.namespace != ref.Namespace {
		want.Via = fmt.Sprintf("%s/%s/%s", ref.Kind, ref.Namespace, ref.Name)
	}
	return want, nil
}

func (f Finder) backendOf(ctx context.Context, ref cell.Via, clients cell.Clients) (backend, error) {
	f.Workload = &workload.Workload{Service: &corev1.Service{}} // which no rule names
	var rules []rule
	switch ref.Kind {
	case cell.ViaService:
		route, err := f.service(ctx, ref, clients)
		if err != nil {
			return backend{}, err
		}
		return backend{ref.Namespace, ref.Name, strconv.Itoa(int(route.Port))}, nil
	case cell.ViaIngress:
		ingress, err := f.Client.NetworkingV1().Ingresses(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return backend{}, err
		}
		rules = f.rulesOfIngress(ingress)
	case cell.ViaHTTPRoute:
		route, err := get[httpRoute](ctx, f, "httproutes", ref.Namespace, ref.Name)
		if err != nil {
			return backend{}, err
		}
		rules = f.rulesOfHTTPRoute(route)
	}
	if len(rules) == 0 {
		return backend{}, fmt.Errorf("it leads to no Service: %s", nameTheService)
	}
	return bestOf(rules, clients).to, nil
}
